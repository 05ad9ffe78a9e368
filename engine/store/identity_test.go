package store

import (
	"errors"
	"os"
	"testing"
	"time"
)

func TestAReleaseIsNotPublishedIntoAnotherStore(t *testing.T) {
	dir := t.TempDir()
	s := must(Open(t.Context(), dir, ""))
	base := publishTable(t, s, "t", "first")
	if second := publishTable(t, s, "t", "second"); base.Store == "" || second.Store != base.Store {
		t.Fatalf("the releases are of the stores %q and %q", base.Store, second.Store)
	}
	if err := os.RemoveAll(dir); err != nil {
		t.Fatal(err)
	}
	publishTable(t, s, "t", "another")
	if _, err := s.Publish(t.Context(), base, base.Clone(), nil); !errors.Is(err, ErrConflict) {
		t.Errorf("publishing gave %v", err)
	}
}

func TestGCKeepsTheObjectsOfAReleaseThatIsYetToBeRestored(t *testing.T) {
	s, ctx := must(Open(t.Context(), t.TempDir(), "")), t.Context()
	first := publishTable(t, s, "t", "first")
	object := publishTable(t, s, "t", "second").Objects()[0]
	err := errors.Join(os.Chtimes(s.local.path(object.Name()), time.Time{}, first.Created.Add(time.Minute)),
		s.files.remove(ctx, manifestName(2)))
	if done := must(s.GC(ctx, tomorrow().Add(time.Hour))); err != nil || done.Objects != 0 {
		t.Errorf("gc removed %d objects (%v)", done.Objects, err)
	}
}
