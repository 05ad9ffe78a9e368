package node

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/trawl/trawl/engine/build"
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
