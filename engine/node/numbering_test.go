package node

import (
	"context"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/trawl/trawl/engine/build"
	"github.com/trawl/trawl/engine/store"
	"github.com/trawl/trawl/internal/base/ids"
)

type firstShard struct{ loneMember }

func (firstShard) Shard(context.Context) (int, error) { return 0, nil }

// numbered returns the ids that the current release numbers, in order.
func (f *fixture) numbered() (all []string) {
	view := must(f.Pin())
	defer view.Unpin()
	for number := range uint32(view.release.ids.Len()) {
		all = append(all, strings.Clone(view.ids.ID(view.release.ids.Handle(number))))
	}
	return all
}

func TestAReleaseKeepsItsNumbersThroughFoldsRestartsAndCompaction(t *testing.T) {
	t.Parallel()
	f := newStreamFixture(t, 1)
	f.shut()
	f.write("trawl.yaml", strings.Replace(fmt.Sprintf(streamConfig, f.broker.ListenAddrs()[0]), "key: id,", "key: id, shard: none,", 1)+
		"  split: {kind: kv, key: id, shard: key}\nparts: 2\ncluster: {zookeeper: ['127.0.0.1:1'], shards: 2}\n")
	var keys, deletes []string
	for i := range 2 * fewestDead {
		keys, deletes = append(keys, fmt.Sprint(i)), append(deletes, fmt.Sprintf(`{"id": %d, "_op": "delete"}`, i))
	}
	f.write("t.csv", "id,price\n"+strings.Join(keys, ",1\n")+",1")
	f.build(build.Options{Force: true})
	expect := func(after string) {
		t.Helper()
		if got := f.numbered(); !slices.Equal(got, keys) || !slices.IsSortedFunc(got, ids.Compare) {
			t.Fatalf("after %s, %d ids are numbered in place of %d, or in another order", after, len(got), len(keys))
		}
	}
	start := func() {
		f.Node = must(Open(t.Context(), Options{Config: f.config(), Cluster: firstShard{}}))
		f.eventually("a start", func() bool { return f.Ready() == nil })
	}
	start()
	expect("a start")

	f.update("t", append(deletes, `{"id": "new", "price": 2}`)...)
	f.awaitRows("new price:2")
	f.fold("t")
	f.shut()
	start()
	expect("a start from a checkpoint that has none of them")
	if f.compactor.dictionaryIsDue(new(liveCount)) {
		t.Error("a compaction is due that would free nothing")
	}
	f.check(f.compactor.compactDictionary(t.Context()))
	expect("a compaction")
}

const numberedConfig = `
tables:
  t: {kind: kv, source: t.csv, key: id, fields: {price: int}}
  lists: {kind: kvv, source: lists.csv, key: id, value: item}
  later: {kind: kvv, source: later.csv, key: id, value: item}
`

func newNumberedFixture(t *testing.T, more string) *fixture {
	f := &fixture{t: t, dir: t.TempDir()}
	t.Cleanup(f.shut)
	f.write("trawl.yaml", numberedConfig+more)
	f.write("t.csv", "id,price\nb,2\na,1\nc,3")
	f.write("lists.csv", "id,item\nu,a\nu,b\nv,x")
	f.write("later.csv", "id,item\na,c\na,y")
	f.build(build.Options{})
	return f
}

func (f *fixture) expectNumbered(want string) {
	f.t.Helper()
	if got := strings.Join(f.numbered(), " "); got != want {
		f.t.Fatalf("the numbered ids are %q, want %q", got, want)
	}
}

func TestASwapJoinsNewNumbersToTheIDsThatUpdatesBrought(t *testing.T) {
	t.Parallel()
	f := newNumberedFixture(t, "")
	f.restart()
	f.expectNumbered("a b c y u v x")
	f.update("lists", `{"id": "u", "item": "d"}`)
	for _, c := range []struct{ csv, numbered, prices string }{
		{"id,price\nd,4\nb,5\nx,6", "b d x a c y u v", "b:5 d:4"},
		{"id,price\nd,7\nb,8\nx,9", "b d x a c y u v", "b:8 d:7"},
	} {
		f.write("t.csv", c.csv)
		f.build(build.Options{Names: []string{"t"}})
		f.reload()
		f.expectNumbered(c.numbered)
		var prices []string
		for _, found := range must(f.ask(`{"nodes": [{"id": "out", "op": "list", "table": "lists", "key": "u"}], "fields": ["t.price"]}`)) {
			if price := found.Fields["t.price"]; price != nil {
				prices = append(prices, fmt.Sprint(found.ID, ":", price))
			}
		}
		if slices.Sort(prices); strings.Join(prices, " ") != c.prices {
			t.Fatalf("the list joins to %q, want %q", prices, c.prices)
		}
		f.check(f.compactor.compactDictionary(t.Context()))
	}
}

func TestASwapReadsNoIDsThatItHasLoaded(t *testing.T) {
	t.Parallel()
	f := newNumberedFixture(t, "")
	f.restart()
	f.write("later.csv", "id,item\na,z\na,y")
	f.build(build.Options{Names: []string{"later"}})
	numbering := must(f.store.Current(t.Context())).Numbering
	for _, unchanged := range []store.NumberedTable{numbering[0], numbering[2]} {
		f.check(os.Remove(f.path("store/" + unchanged.IDs.Name())))
	}
	f.reload()
	f.expectNumbered("a b c y z u v x")
	found := must(f.ask(`{"nodes": [{"id": "out", "op": "list", "table": "later", "key": "a"}]}`))
	if len(found) != 2 || found[0].ID != "y" || found[1].ID != "z" {
		t.Fatalf("the list is %+v", found)
	}
}

func TestAShardLoadsTheIDsOfAShardedTableOnlyIfListsNameMostOfThem(t *testing.T) {
	t.Parallel()
	f := newNumberedFixture(t, "parts: 2\ncluster: {zookeeper: ['127.0.0.1:1'], shards: 2}\n")
	f.write("trawl.yaml", strings.ReplaceAll(string(must(os.ReadFile(f.path("trawl.yaml")))), "key: id,", "key: id, shard: key,"))
	f.write("later.csv", "id,item\na,c")
	f.build(build.Options{})
	f.Node = must(Open(t.Context(), Options{Config: f.config(), Cluster: firstShard{}}))
	f.eventually("a start", func() bool { return f.Ready() == nil })
	f.expectNumbered("a b c")
}

func TestABuildNumbersFromTheLastReleaseAsItWouldFromTheParts(t *testing.T) {
	t.Parallel()
	f := newNumberedFixture(t, "")
	f.restart()
	f.write("t.csv", "id,price\nd,4\nu,5")
	f.build(build.Options{Names: []string{"t"}})
	before, current := must(f.store.Read(t.Context(), 1)), must(f.store.Current(t.Context()))
	fromParts, fromLast := current.Clone(), current.Clone()
	fromParts.Numbering, fromLast.Numbering = nil, nil
	f.check(f.store.NumberIDs(t.Context(), new(store.Manifest), fromParts))
	f.shut()
	for _, name := range []string{"lists", "later"} {
		f.check(os.Remove(f.path("store/" + store.ObjectOf(current.Tables[name].Parts[0]).Name())))
	}
	f.check(must(store.Open(t.Context(), f.path("store"), "")).NumberIDs(t.Context(), before, fromLast))
	if !reflect.DeepEqual(fromLast.Numbering, fromParts.Numbering) || !reflect.DeepEqual(current.Numbering, fromParts.Numbering) {
		t.Fatalf("the numberings differ:\n%+v\n%+v\n%+v", current.Numbering, fromParts.Numbering, fromLast.Numbering)
	}
}

func TestADamagedNumberingIsNamedAndABuildMendsIt(t *testing.T) {
	t.Parallel()
	f := newNumberedFixture(t, "")
	s := must(store.Open(t.Context(), f.path("store"), ""))
	for _, numbered := range must(s.Current(t.Context())).Numbering {
		for _, object := range numbered.Objects() {
			f.shut()
			path := f.path("store/" + object.Name())
			data := must(os.ReadFile(path))
			data[len(data)/2] ^= 1
			f.check(os.Remove(path))
			f.check(os.WriteFile(path, data, 0o666))
			_, err := build.Verify(t.Context(), s, nil, func(string, int64, int64) {})
			f.expectFailure("verify", err, "the numbering of table")
			f.Node = must(Open(t.Context(), Options{Config: f.config()}))
			f.expectFailure("the load", f.Reload(t.Context()), object.SHA256)
			f.build(build.Options{Names: []string{"t"}})
			f.reload()
			f.expectNumbered("a b c y u v x")
		}
	}
}

func TestADAGIsPublishedOnAnUnnumberedReleaseWithoutReadingItsParts(t *testing.T) {
	t.Parallel()
	f := newFixture(t, pricesConfig, "id,price\na,1")
	base := must(f.store.Current(t.Context()))
	base.Numbering = nil // as in an earlier format
	part := f.path("store/" + store.ObjectOf(base.Tables["t"].Parts[0]).Name())
	must(f.store.Publish(t.Context(), base, base.Clone(), nil))
	f.check(os.Rename(part, f.path("aside")))
	f.publishDAG()
	f.check(os.Rename(f.path("aside"), part))
	f.build(build.Options{})
	if ids := must(f.store.Current(t.Context())).Numbering.Len(); ids != 1 {
		t.Fatalf("a build of the tables numbered %d ids", ids)
	}
}

func (f *fixture) publishDAG() {
	f.t.Helper()
	f.write("dags/one.json", `{"nodes": [{"id": "out", "op": "items", "ids": ["a"]}]}`)
	f.build(build.Options{Names: []string{"dags/one"}})
}

func TestASwapThatLoadsNoTableBringsBackNoReclaimedIDs(t *testing.T) {
	t.Parallel()
	f := newFixture(t, pricesConfig, "id,price\na,1\nb,2")
	f.update("t", `{"id": "b", "_op": "delete"}`)
	f.fold("t")
	f.check(f.compactor.compactDictionary(t.Context()))
	f.publishDAG()
	f.reload()
	if ids := f.views.current.Load().ids.Len(); ids != 1 {
		t.Fatalf("the dictionary has %d ids", ids)
	}
}
