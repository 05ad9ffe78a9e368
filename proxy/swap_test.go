package proxy

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/trawl/trawl/engine/build"
	"github.com/trawl/trawl/engine/node"
	"github.com/trawl/trawl/engine/store"
	"github.com/trawl/trawl/internal/config"
	"github.com/trawl/trawl/internal/discovery"
)

// publishBroken publishes an edition that lacks a part of one shard. It is built out of the nodes' sight, and then moved in.
func (d *deployment) publishBroken(edition, shard int) (mend func()) {
	cfg := d.config()
	live := cfg.Store
	cfg.Store = filepath.Join(d.t.TempDir(), "store")
	if err := os.CopyFS(cfg.Store, os.DirFS(live)); err != nil {
		d.t.Fatal(err)
	}
	for name, content := range shopFiles(edition) {
		d.Write(name, content)
	}
	must(build.Run(d.t.Context(), cfg, build.Options{KeepUpdates: true}))
	staging := must(store.Open(d.t.Context(), cfg.Store, cfg.DataDir))
	defer staging.Close()
	missing := must(staging.Fetch(d.t.Context(), must(staging.Current(d.t.Context())).Tables["items"].Parts))[shard].Path
	linkNew(d.t, cfg.Store, live, missing)
	return func() { linkNew(d.t, cfg.Store, live, "") }
}

// linkNew links into a store the objects, and then the releases, that it lacks.
func linkNew(t testing.TB, from, to, except string) {
	for _, folder := range []string{"objects", "releases"} {
		err := filepath.WalkDir(filepath.Join(from, folder), func(path string, entry os.DirEntry, err error) error {
			if err != nil || path == except {
				return err
			}
			twin := filepath.Join(to, strings.TrimPrefix(path, from))
			if entry.IsDir() {
				return os.MkdirAll(twin, 0o777)
			}
			if err := os.Link(path, twin); !os.IsExist(err) {
				return err
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}

func allServe(t *testing.T, nodes []running, release string) {
	t.Helper()
	eventually(t, "every node ready on release "+release, func() bool {
		return !slices.ContainsFunc(nodes, func(n running) bool { s := n.Status(); return !s.Ready || s.Release != release })
	})
}

func TestNoNodeIsStrandedByAReleaseThatAShardCannotLoad(t *testing.T) {
	for _, swap := range []string{"rolling", "beside"} {
		t.Run(swap, func(t *testing.T) {
			t.Parallel()
			yaml, _ := streamedShop(t)
			d := newDeployment(t, 2, yaml+"\nswap: "+swap)
			nodes := d.startReady(0, 1, 0, 1)
			deleteItems(t, nodes[0].node, 0, 10)
			mend := d.publishBroken(2, 1)
			eventually(t, "the failure", func() bool { return nodes[1].Status().Failure != nil && nodes[3].Status().Failure != nil })

			// The newcomer to shard 0 can load release 2, and the one to shard 1 cannot.
			nodes = append(nodes, d.start(0), d.start(1))
			allServe(t, nodes, "000001")
			if swap == "rolling" {
				eventually(t, "the reason for the wait", func() bool {
					failure := nodes[4].Status().Failure
					return failure != nil && strings.Contains(failure.Error, "shard 1 cannot load release 000002")
				})
			}
			deleteItems(t, nodes[0].node, 10, 20)
			for _, n := range nodes {
				eventually(t, "the deletes", func() bool {
					a, err := ask(n, dagOf(byPrice))
					return err == nil && len(a.Results.Out) == 40
				})
			}

			mend()
			eventually(t, "a mended shard", func() bool {
				return !slices.ContainsFunc([]int{1, 3, 5}, func(i int) bool { return nodes[i].node.Reload(t.Context()) != nil })
			})
			allServe(t, nodes, "000002")
		})
	}
}

func TestARollingSwapKeepsTheTablesThatDidNotChange(t *testing.T) {
	t.Parallel()
	yaml, _ := streamedShop(t)
	d := newDeployment(t, 1, yaml+"\nswap: rolling")
	nodes := d.startReady(0, 0)
	rows := func(n running) any {
		view := must(n.node.Pin())
		defer view.Unpin()
		return view.Rows(must(view.Find("brands")))
	}
	before := rows(nodes[0])
	d.Write("similar.csv", shopFiles(2)["similar.csv"])
	must(build.Run(t.Context(), d.config(), build.Options{Names: []string{"similar"}}))
	allServe(t, nodes, "000002")
	if rows(nodes[0]) != before {
		t.Error("brands was loaded again")
	}
	deleteItems(t, nodes[0].node, 0, 20)
	for _, n := range nodes {
		eventually(t, "the deletes in a table that was kept", func() bool { return countItems(n) == 40 })
	}
}

func TestTheReleaseToFallBackOn(t *testing.T) {
	// Each word is a member: its shard, the releases that it holds, and ! if it cannot load release 9. The first asks.
	for members, want := range map[string]string{
		"01 11":         "",
		"09 01 11! 11":  "1 wait",
		"09 01 11! 19":  "",
		"11! 01 019":    "1",
		"1 11! 09 02":   "2",
		"01 012 112!":   "1 wait",
		"0 012 112!":    "2 wait",
		"09 1!":         " wait",
		"01! 11! 01 11": "1",
	} {
		var all []node.Member
		for i, word := range strings.Fields(members) {
			held, failed := strings.CutSuffix(word[1:], "!")
			m := discovery.Member{Name: string(rune('a' + i)), Shard: int(word[0] - '0'), Shards: 2, Releases: strings.Split(held, "")}
			if failed {
				m.CannotLoad = "9"
			}
			all = append(all, node.Member{Member: m})
		}
		f := fallback("a", all, "9")
		got := f.Release
		if f.Wait != nil {
			got += " wait"
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", members, got, want)
		}
	}
}

func TestAClusterThatStartsOnReleasesThatAShardCannotLoadServesAnEarlierOne(t *testing.T) {
	t.Parallel()
	d := newDeployment(t, 2, shopTables)
	mend := d.publishBroken(2, 1)
	d.Write("brands.csv", "id,rating\nb0,1\nb1,1\nb2,1\n")
	must(build.Run(t.Context(), d.config(), build.Options{Names: []string{"brands"}})) // it lacks the same part
	nodes := []running{d.start(0), d.start(1)}
	allServe(t, nodes, "000001")
	if failure := nodes[1].Status().Failure; failure == nil || failure.Release != "000003" {
		t.Errorf("the shard's failure is %+v", failure)
	}
	mend()
	if err := nodes[1].node.Reload(t.Context()); err != nil {
		t.Fatal(err)
	}
	allServe(t, nodes, "000003")
}

func TestTheOthersGoBackWhenAShardCannotReadAManifest(t *testing.T) {
	t.Parallel()
	d := newDeployment(t, 2, shopTables+"swap: rolling")
	live, mirror := d.config().Store, t.TempDir()
	linkNew(t, live, mirror, "")
	mirrored := func(cfg *config.Config) { cfg.Store = mirror }
	d.publish(2)
	if err := os.WriteFile(filepath.Join(mirror, "releases", "0000000002.json"), []byte("{"), 0o666); err != nil {
		t.Fatal(err)
	}
	nodes := []running{d.start(0), d.start(0)}
	eventually(t, "shard 0 on the new release", func() bool { return len(nodes[0].node.Held())+len(nodes[1].node.Held()) == 2 })
	nodes = append(nodes, d.start(1, mirrored))
	allServe(t, nodes, "000001")
}

func TestAClusterDoesNotFallBackOnAReleaseThatARollbackUndid(t *testing.T) {
	t.Parallel()
	d := newDeployment(t, 2, shopTables)
	d.publish(2)
	d.publish(3)
	undone := must(build.Rollback(t.Context(), d.config(), nil, 2, false))
	s := must(store.Open(t.Context(), d.config().Store, t.TempDir()))
	defer s.Close()
	restored := must(s.Read(t.Context(), int(undone.Release))).Tables["items"].Parts
	if err := os.Remove(must(s.Fetch(t.Context(), restored))[1].Path); err != nil {
		t.Fatal(err)
	}
	allServe(t, []running{d.start(0), d.start(1)}, "000001")
}
