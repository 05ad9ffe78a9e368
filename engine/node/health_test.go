package node

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/trawl/trawl/engine/build"
	"github.com/trawl/trawl/engine/store"
)

func (f *fixture) awaitDamage() {
	f.t.Helper()
	f.eventually("an unready node", func() bool { return f.Ready() != nil })
	s := f.Status()
	if s.Ready || !s.Tables[0].Damaged || len(s.Unready) != 1 || !strings.Contains(s.Unready[0], "cut short") {
		f.t.Fatalf("the status is %+v", s)
	}
}

func TestANodeWithAPartCutShortIsUnreadyUntilItIsBuiltAgain(t *testing.T) {
	t.Parallel()
	for name, size := range map[string]func(int64) int64{
		"to nothing": func(int64) int64 { return 0 },
		"by a few bytes, which no read faults on": func(whole int64) int64 { return whole - 5 },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f, path := mappedFixture(t)
			f.update("t", `{"id": "new", "name": "n"}`)
			want := f.rows("t")
			f.check(os.Truncate(path, size(must(os.Stat(path)).Size())))
			f.awaitDamage()
			f.build(build.Options{}) // the same bytes, so the table seems unchanged
			f.eventually("a ready node", func() bool { return f.Ready() == nil })
			f.expectRows("t", want)
		})
	}
}

// loneMember is a cluster of one node.
type loneMember struct{ Cluster }

func (loneMember) Identify(store.Identity)  {}
func (loneMember) Announce(context.Context) {}
func (loneMember) CannotLoad(string)        {}
func (loneMember) Fallback(string) Fallback { return Fallback{} }

// In a cluster the tables that are replaced must be closed too, which shut checks.
func TestANodeMendsACheckpointThatWasCutShort(t *testing.T) {
	t.Parallel()
	f := newFixture(t, pricesConfig, "id,price\na,1")
	f.update("t", `{"id": "b", "price": 2}`)
	f.fold("t")
	f.shut()
	f.write("trawl.yaml", pricesConfig+"cluster: {zookeeper: ['127.0.0.1:1']}") // never called
	f.Node = must(Open(t.Context(), Options{Config: f.config(), Cluster: loneMember{}}))
	f.reload()
	f.check(os.Truncate(must(filepath.Glob(f.path("data/checkpoints/t/*.trawl")))[0], 0))
	f.eventually("the table loaded again", func() bool { return f.Status().Swaps == 2 })
	f.expectRows("t", "a price:1, b price:2")
	if held := f.Held(); f.Ready() != nil || len(held) != 1 {
		t.Errorf("it holds %v, and says %v", held, f.Ready())
	}
}
