package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/trawl/trawl/internal/table"
)

// opener opens one store again and again, as separate machines would.
type opener func() *Store

var behaviours = map[string]func(*testing.T, opener){
	"life cycle":                         testLifeCycle,
	"a second create is refused":         testConditionalCreate,
	"racing publishers all land":         testRacingPublishers,
	"one of racing replacements wins":    testRacingReplacements,
	"gc keeps five and the last day":     testGC,
	"gc spares an object that is reused": testReuseDuringGC,
	"what gc has taken is not published": testPublishAfterGC,
	"gc and publishers keep apart":       testHold,
	"damage is found, and mended by Put": testDamage,
	"a large part comes back as it went": testLargePart,
}

func runBehaviours(t *testing.T, location func(*testing.T) string) {
	for name, behaviour := range behaviours {
		t.Run(name, func(t *testing.T) {
			at := location(t)
			behaviour(t, func() *Store {
				s := must(Open(t.Context(), at, t.TempDir()))
				t.Cleanup(func() { s.Close() })
				return s
			})
		})
	}
}

func TestFolder(t *testing.T) {
	runBehaviours(t, func(t *testing.T) string { return filepath.Join(t.TempDir(), "new", "store") })
}

func must[V any](v V, err error) V {
	if err != nil {
		panic(err)
	}
	return v
}

func wantError(t *testing.T, err error, word string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), word) {
		t.Fatalf("got error %v, want one with %q", err, word)
	}
}

// withTable returns base with a table whose one part holds content.
func withTable(t *testing.T, s *Store, base *Manifest, name, content string) *Manifest {
	object := must(s.PutBytes(t.Context(), []byte(content)))
	want := base.Clone()
	want.Tables[name] = Table{
		Schema: table.Schema{Kind: table.KV}, Parts: []table.Part{{Checksum: object.SHA256, Bytes: object.Bytes}},
	}
	return want
}

func publishTable(t *testing.T, s *Store, name, content string) *Manifest {
	base := must(s.Current(t.Context()))
	return must(s.Publish(t.Context(), base, withTable(t, s, base, name, content), nil))
}

func contentOf(t *testing.T, s *Store, m *Manifest, name string) string {
	return string(must(os.ReadFile(must(s.Fetch(t.Context(), m.Tables[name].Parts))[0].Path)))
}

func testLifeCycle(t *testing.T, open opener) {
	writer := open()
	reader := open()
	ctx := t.Context()
	for release := range 3 {
		if latest := must(reader.Latest(ctx)); latest != release {
			t.Fatalf("the latest release is %d, want %d", latest, release)
		}
		publishTable(t, writer, "t", fmt.Sprint("content ", release+1))
	}
	if got := contentOf(t, reader, must(reader.Current(ctx)), "t"); got != "content 3" {
		t.Errorf("the current release holds %q", got)
	}
	if got := contentOf(t, reader, must(reader.Read(ctx, 1)), "t"); got != "content 1" {
		t.Errorf("release 1 holds %q", got)
	}
	base := must(writer.Current(ctx))
	_, err := writer.Publish(ctx, base, base.Clone(), func(_, _ *Manifest) error { return errors.New("vetoed") })
	wantError(t, err, "vetoed")
	_, err = reader.Read(ctx, 4)
	wantError(t, err, "no release 4")
}

func testConditionalCreate(t *testing.T, open opener) {
	s := open()
	var wg sync.WaitGroup
	errs := make([]error, 8)
	for i := range errs {
		wg.Go(func() { errs[i] = s.files.create(t.Context(), "releases/x", fmt.Append(nil, i)) })
	}
	wg.Wait()
	errs = append(errs, s.files.create(t.Context(), "releases/x", []byte("late")))
	winner := string(must(readFile(t.Context(), s.files, "releases/x")))
	for i, err := range errs {
		if won := winner == fmt.Sprint(i); won && err != nil || !won && !errors.Is(err, fs.ErrExist) {
			t.Errorf("the file holds %q, and writer %d got %v", winner, i, err)
		}
	}
}

// race has publishers that all start from the empty store, and returns their errors.
func race(t *testing.T, open opener, publishers int, name func(int) string) []error {
	var wg sync.WaitGroup
	errs, start := make([]error, publishers), make(chan struct{})
	for i := range errs {
		s := open()
		want := withTable(t, s, new(Manifest), name(i), fmt.Sprint(i))
		wg.Go(func() {
			<-start
			_, errs[i] = s.Publish(t.Context(), new(Manifest), want, nil)
		})
	}
	close(start)
	wg.Wait()
	return errs
}

func testRacingPublishers(t *testing.T, open opener) {
	if err := errors.Join(race(t, open, 6, func(i int) string { return fmt.Sprint("t", i) })...); err != nil {
		t.Fatal(err)
	}
	for s, release := open(), 1; release <= 6; release++ {
		if m := must(s.Read(t.Context(), release)); len(m.Tables) != release {
			t.Errorf("release %d has %d tables", release, len(m.Tables))
		}
	}
}

func testRacingReplacements(t *testing.T, open opener) {
	errs := race(t, open, 6, func(int) string { return "t" })
	s := open()
	current := must(s.Current(t.Context()))
	winner := contentOf(t, s, current, "t")
	for i, err := range errs {
		if won := winner == fmt.Sprint(i); won && err != nil || !won && !errors.Is(err, ErrConflict) ||
			current.Release != 1 {
			t.Errorf("release %d holds %q, and publisher %d got %v", current.Release, winner, i, err)
		}
	}
}

// Numbering may take longer than others leave between their releases, so to start over could never end.
func TestAPublisherThatLosesARaceKeepsItsNumbering(t *testing.T) {
	s, base := must(Open(t.Context(), t.TempDir(), "")), new(Manifest)
	numberings := 0
	published := must(s.Publish(t.Context(), base, withPart(t, s, base, "t"), func(current, next *Manifest) error {
		if next.Numbering == nil {
			numberings++
		}
		if current.Release < 2 {
			must(s.Publish(t.Context(), current, current.Clone(), nil))
		}
		return s.NumberIDs(t.Context(), current, next)
	}))
	if published.Release != 3 || published.Numbering.Len() != 3 || numberings != 1 {
		t.Errorf("release %d has %d ids, which were numbered %d times", published.Release, published.Numbering.Len(), numberings)
	}
}

func tomorrow() time.Time { return time.Now().Add(KeepFor + time.Minute) }

func testGC(t *testing.T, open opener) {
	s := open()
	poller := open()
	ctx := t.Context()
	publishTable(t, s, "shared", "in every release")
	must(poller.Latest(ctx))
	must(s.PutBytes(ctx, []byte("of a build that failed")))
	for i := range 7 {
		publishTable(t, s, "t", fmt.Sprint(i))
	}
	if done := must(s.GC(ctx, time.Now())); len(done.Releases) != 0 || done.Objects != 0 || len(done.Kept) != 8 {
		t.Fatalf("on the same day, gc did %+v", done)
	}
	done := must(s.GC(ctx, tomorrow()))
	if !slices.Equal(done.Releases, []int{1, 2, 3}) || done.Objects != 3 ||
		!slices.Equal(must(s.Releases(ctx)), []int{4, 5, 6, 7, 8}) {
		t.Fatalf("a day later, gc did %+v", done)
	}
	for _, m := range done.Kept {
		for _, object := range m.Objects() {
			if err := s.Verify(ctx, object, io.Discard); err != nil {
				t.Error(err)
			}
		}
	}
	if latest := must(poller.Latest(ctx)); latest != 8 {
		t.Errorf("a node that last saw release 1 finds %d", latest)
	}
	if late := must(s.Publish(ctx, new(Manifest), withTable(t, s, new(Manifest), "late", "x"),
		nil)); late.Release != 9 {
		t.Errorf("a slow publisher made release %d", late.Release)
	}
}

// hooked calls afterPut after each put.
type hooked struct {
	backend
	afterPut func()
}

func (h hooked) put(ctx context.Context, name, path string) error {
	defer h.afterPut()
	return h.backend.put(ctx, name, path)
}

// The worst order: gc judges the old copy, the build writes it again, gc removes it.
func testReuseDuringGC(t *testing.T, open opener) {
	collecting := open()
	building := open()
	ctx := t.Context()
	object := must(collecting.PutBytes(ctx, []byte("old")))
	holding, written := make(chan struct{}), make(chan struct{})
	building.files = hooked{building.files, sync.OnceFunc(func() { close(written) })}
	var wg sync.WaitGroup
	wg.Go(func() {
		err := collecting.files.hold(ctx, collector, func(ctx context.Context) error {
			close(holding)
			<-written
			return collecting.files.remove(ctx, object.Name())
		})
		if err != nil {
			t.Error(err)
		}
	})
	<-holding
	m := publishTable(t, building, "t", "old")
	wg.Wait()
	if got := contentOf(t, building, m, "t"); got != "old" {
		t.Errorf("the part holds %q", got)
	}
}

func testPublishAfterGC(t *testing.T, open opener) {
	s, ctx := open(), t.Context()
	var base *Manifest
	for range KeepReleases + 1 {
		base = publishTable(t, s, "t", "the same")
	}
	slow, rollback := withTable(t, s, base, "t", "built for over a day"), base.Clone()
	rollback.Restores = 1
	publishTable(t, s, "other", "published meanwhile")
	must(s.GC(ctx, tomorrow()))
	for _, want := range []*Manifest{slow, rollback} {
		_, err := s.Publish(ctx, base, want, nil)
		wantError(t, err, "no longer in the store")
	}
}

func testHold(t *testing.T, open opener) {
	var wg sync.WaitGroup
	inside := map[role]*atomic.Int32{publisher: {}, collector: {}}
	for _, roles := range [][2]role{{publisher, collector}, {publisher, collector}, {collector, publisher}} {
		s := open()
		wg.Go(func() {
			for range 5 {
				err := s.files.hold(t.Context(), roles[0], func(context.Context) error {
					inside[roles[0]].Add(1)
					defer inside[roles[0]].Add(-1)
					time.Sleep(3 * time.Millisecond)
					if inside[roles[1]].Load() > 0 {
						return errors.New("gc and a publisher overlap")
					}
					return nil
				})
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()
}

func overwrite(t *testing.T, s *Store, name, content string) {
	if err := s.files.put(t.Context(), name, must(s.local.stage(writing([]byte(content))))); err != nil {
		t.Fatal(err)
	}
}

func testDamage(t *testing.T, open opener) {
	s, ctx := open(), t.Context()
	object := publishTable(t, s, "t", "sound").Objects()[0]
	for content, word := range map[string]string{"round": "checksum", "sou": "3 bytes, not 5"} {
		overwrite(t, s, object.Name(), content)
		wantError(t, s.Verify(ctx, object, io.Discard), word)
	}
	wantError(t, s.Verify(ctx, Object{SHA256: strings.Repeat("0", 64)}, io.Discard), "missing")
	publishTable(t, s, "t", "sound")
	if got := string(must(s.Bytes(ctx, object))); got != "sound" {
		t.Errorf("after a rebuild the object holds %q", got)
	}
	overwrite(t, s, manifestName(2), string(must(readFile(ctx, s.files, manifestName(1)))))
	_, err := s.GC(ctx, tomorrow())
	wantError(t, err, "it holds release 1")
}

// Past 16 MiB an upload to S3 goes in pieces.
func testLargePart(t *testing.T, open opener) {
	content := strings.Repeat("0123456789abcdefg", 1<<20)
	if m := publishTable(t, open(), "t", content); contentOf(t, open(), m, "t") != content {
		t.Error("the part differs")
	}
}

func TestGCCountsAReusedObjectAsYoung(t *testing.T) {
	s, ctx := must(Open(t.Context(), t.TempDir(), "")), t.Context()
	reused, abandoned := must(s.PutBytes(ctx, []byte("reused"))), must(s.PutBytes(ctx, []byte("abandoned")))
	for _, path := range []string{s.local.path(reused.Name()), s.local.path(abandoned.Name()), must(s.Scratch())} {
		if err := os.Chtimes(path, time.Time{}, time.Now().Add(-2*KeepFor)); err != nil {
			t.Fatal(err)
		}
	}
	if err := s.PutParts(ctx,
		must(s.Fetch(ctx, []table.Part{{Checksum: reused.SHA256, Bytes: reused.Bytes}}))); err != nil {
		t.Fatal(err)
	}
	must(s.Publish(ctx, new(Manifest), new(Manifest), nil))
	must(s.GC(ctx, time.Now()))
	if left := slices.Concat(must(s.local.list(ctx, objectsDir)),
		must(s.local.list(ctx, scratchDir))); len(left) != 1 || left[0].name != reused.SHA256 {
		t.Errorf("gc left %v", left)
	}
}
