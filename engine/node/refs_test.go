package node

import (
	"fmt"
	"strings"
	"testing"

	"github.com/trawl/trawl/engine/internal/invariants"
)

func panicOf(do func()) (text string) {
	defer func() { text = fmt.Sprint(recover()) }()
	do()
	return ""
}

func TestReferencesAreCounted(t *testing.T) {
	t.Parallel()
	f := newFixture(t, pricesConfig, "id,price\na,1")
	view := must(f.Pin())
	state, _, err := f.table("t").retain()
	f.check(err)
	f.check(f.Close())
	if left := f.views.refs.Load(); left != 2 {
		t.Errorf("%d references outlive the node, want the view and the state", left)
	}
	for want, release := range map[string]func(){"unpinned more often": view.Unpin, "released twice": state.release} {
		release()
		if got := panicOf(release); !strings.Contains(got, want) {
			t.Errorf("a second release gave %q, want %q", got, want)
		}
	}
}

func TestNoLoadStartsUnderATablesLock(t *testing.T) {
	if !invariants.Enabled {
		t.Skip("this test needs -race or -tags invariants")
	}
	t.Parallel()
	f := newFixture(t, pricesConfig, "id,price\na,1")
	live := f.table("t")
	live.mu.Lock()
	defer live.mu.Unlock()
	if got := panicOf(func() { f.check(f.loader.loadCurrent(t.Context())) }); !strings.Contains(got, "is taken under") {
		t.Errorf("got %q", got)
	}
}
