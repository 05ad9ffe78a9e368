package node

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/trawl/trawl/engine/build"
	"github.com/trawl/trawl/engine/store"
)

// restartAtGap expects a node that stays unready, and says why and what to do.
func (f *fixture) restartAtGap(words string) {
	f.t.Helper()
	f.shut()
	f.Node = must(Open(f.t.Context(), Options{Config: f.config()}))
	if err := f.Reload(f.t.Context()); !errors.Is(err, errGap) {
		f.t.Fatalf("the load gave %v", err)
	}
	s := f.Status()
	if s.Ready || !strings.Contains(s.Failure.Error, words) || !strings.Contains(s.Failure.Error, "trawl accept-loss t") {
		f.t.Fatalf("ready is %v, with the failure %+v; want %q", s.Ready, s.Failure, words)
	}
	if _, err := Open(f.t.Context(), Options{Config: f.config(), Role: OneShot}); !errors.Is(err, errGap) {
		f.t.Fatalf("a command such as snapshot got %v", err)
	}
}

func (f *fixture) acceptLoss(names ...string) map[string][]string {
	f.t.Helper()
	n := must(Open(f.t.Context(), Options{Config: f.config(), Role: OneShot, AcceptLoss: true}))
	defer n.Close()
	outcome, err := n.PublishLoss(f.t.Context(), names)
	f.check(err)
	f.reload()
	return outcome.Gaps
}

func TestALostOrOlderLogIsNotServedUntilTheLossIsAccepted(t *testing.T) {
	t.Parallel()
	f := newFixture(t, pricesConfig, "id,price\na,1")
	f.update("t", `{"id": "b", "price": 2}`)
	backup := must(os.ReadFile(f.path("data/updates.log")))
	f.update("t", `{"id": "c", "price": 3}`)
	f.snapshot()
	f.reload()
	f.update("t", `{"id": "lost", "price": 0}`)
	if gaps := f.acceptLoss("t"); len(gaps) > 0 {
		t.Fatalf("a whole log has the gaps %q", gaps)
	}

	f.shut()
	f.write("data/updates.log", string(backup))
	f.restartAtGap("older backup")
	f.acceptLoss()
	f.update("t", `{"id": "d", "price": 4}`)
	f.restart()
	f.expectRows("t", "a price:1, b price:2, c price:3, d price:4")

	f.fold("t") // what the checkpoint holds outlives the log
	f.shut()
	f.check(os.Remove(f.path("data/updates.log")))
	f.restartAtGap("not in this data_dir")
	f.acceptLoss("t")
	f.update("t", `{"id": "e", "price": 5}`)
	f.restart()
	f.expectRows("t", "a price:1, b price:2, c price:3, d price:4, e price:5")
}

func TestALogThatNoSnapshotNamesIsMissedToo(t *testing.T) {
	t.Parallel()
	f := newFixture(t, pricesConfig, "id,price\na,1")
	loseDataDir := func() {
		f.shut()
		f.check(os.RemoveAll(f.path("data")))
	}
	loseDataDir() // whose log had no update
	f.restart()
	f.shut()
	empty := must(os.ReadFile(f.path("data/updates.log")))
	f.restart()
	f.update("t", `{"id": "lost", "price": 0}`)
	f.shut()
	f.write("data/updates.log", string(empty))
	f.restartAtGap("older backup")
	loseDataDir()
	f.restartAtGap("not in this data_dir")

	f.build(build.Options{AsOf: time.Now()})
	f.reload()
	asOf := time.Now()
	f.update("t", `{"id": "after the export", "price": 0}`)
	f.build(build.Options{AsOf: asOf})
	f.reload()
	loseDataDir()
	f.restartAtGap("not in this data_dir")

	f.acceptLoss()
	f.build(build.Options{})
	f.restart()
	f.update("t", `{"id": "b", "price": 2}`)
	f.expectRows("t", "a price:1, b price:2")
	if marks := must(f.store.LogMarks(t.Context(), "t")); len(marks) != 3 {
		t.Errorf("three logs have left the marks %v", marks)
	}
}

func TestAnOlderLogThatHasSomeOfTheUpdatesIsAGap(t *testing.T) {
	t.Parallel()
	f := newFixture(t, pricesConfig, "id,price\na,1")
	f.update("t", `{"id": "b", "price": 2}`)
	backup := must(os.ReadFile(f.path("data/updates.log")))
	f.update("t", `{"id": "lost", "price": 0}`)
	f.shut()
	f.write("data/updates.log", string(backup))
	f.restartAtGap("older backup")
	f.acceptLoss()
	f.restart()
	f.expectRows("t", "a price:1, b price:2")
}

func TestAStoreThatTakesNoMarkIsAWarning(t *testing.T) {
	t.Parallel()
	f := newFixture(t, pricesConfig, "id,price\na,1")
	f.check(os.WriteFile(filepath.Join(f.config().Store, "logs"), nil, 0o666))
	f.update("t", `{"id": "b", "price": 2}`)
	f.expectWarning("t", "its loss would not be noticed")
}

func TestATopicThatLostRecordsIsNotServedUntilTheLossIsAccepted(t *testing.T) {
	t.Parallel()
	f := newStreamFixture(t, 1)
	f.shut()
	f.produce("a", nil)
	f.produce(`{"id": "b"}`, nil)
	f.check(f.broker.DeleteRecords("t", 0, 1))
	f.restartAtGap("offsets 0 to 0 were deleted")
	if gaps := f.acceptLoss(); len(gaps["t"]) != 1 {
		t.Fatalf("the gaps are %q", gaps)
	}
	f.expectRows("t", "a price:1")
	f.restart()
	f.expectRows("t", "a price:1")
}

func TestAServingNodeWhoseTopicIsRecreatedKeepsItsRowsAndTurnsUnready(t *testing.T) {
	t.Parallel()
	f := newStreamFixture(t, 1)
	f.produce("a", []byte(`{"id": "a", "price": 7}`))
	f.awaitRows("a price:7, b price:2")
	f.check(f.broker.DeleteTopic("t"))
	f.check(f.broker.CreateTopic("t", 1, nil))
	f.eventually("an unready node", func() bool { return f.Ready() != nil })
	f.expectFailure("readiness", f.Ready(), "trawl accept-loss t")
	f.expectRows("t", "a price:7, b price:2")
	const get = `{"nodes": [{"id": "out", "op": "get", "table": "t", "keys": "a"}]}`
	_, err := f.ask(get)
	f.expectFailure("a query", err, "trawl accept-loss t")
	if _, err := f.Snapshot(t.Context()); !errors.Is(err, errGap) {
		t.Fatalf("a snapshot gave %v", err)
	}
	f.acceptLoss("t")
	f.check(f.Ready())
	must(f.ask(get))
	f.update("t", `{"id": "c", "price": 3}`)
	f.awaitRows("a price:1, b price:2, c price:3")
}

func TestABuildAsOfATimeBeforeTheRetentionIsRefused(t *testing.T) {
	t.Parallel()
	f := newStreamFixture(t, 1)
	now := time.Now()
	for _, age := range []time.Duration{3 * time.Hour, time.Hour} {
		record := &kgo.Record{Key: []byte("gone"), Timestamp: now.Add(-age)}
		f.check(f.producer.ProduceSync(t.Context(), record).FirstErr())
	}
	f.check(f.broker.DeleteRecords("t", 0, 1))
	_, err := build.Run(t.Context(), f.config(), build.Options{AsOf: now.Add(-4 * time.Hour)})
	f.expectFailure("the build", err, "does not reach back")
}

func TestAClusterDoesNotServeWithoutASingleNodesUpdates(t *testing.T) {
	t.Parallel()
	f := newFixture(t, pricesConfig, "id,price\na,1")
	const member = "cluster: {zookeeper: ['127.0.0.1:1']}\ndata_dir: member" // never called
	join := func(want string) {
		t.Helper()
		f.write("trawl.yaml", pricesConfig+member)
		n := &fixture{Node: must(Open(t.Context(), Options{Config: f.config(), Cluster: loneMember{}})), t: t}
		defer n.shut()
		if err := n.Reload(t.Context()); want != "" {
			n.check(err)
			n.expectRows("t", want)
		} else if !errors.Is(err, errGap) || !strings.Contains(err.Error(), "trawl snapshot") {
			t.Fatalf("the load gave %v", err)
		}
		f.write("trawl.yaml", pricesConfig)
	}
	f.update("t", `{"id": "b", "price": 2}`)
	join("")
	f.snapshot()
	f.reload()
	join("a price:1, b price:2")
	f.update("t", `{"id": "c", "price": 3}`)
	join("")
	f.snapshot()
	f.shut()

	f.write("trawl.yaml", pricesConfig+member)
	f.write("t.csv", "id,price\na,4")
	must(build.Run(t.Context(), f.config(), build.Options{}))
	join("a price:4, b price:2, c price:3")

	f.restart()
	f.update("t", `{"id": "lost", "price": 0}`)
	join("")
	f.write("trawl.yaml", pricesConfig+member)
	accepting := must(Open(t.Context(), Options{Config: f.config(), Role: OneShot, AcceptLoss: true}))
	must(accepting.PublishLoss(t.Context(), nil))
	f.check(accepting.Close())
	join("a price:4, b price:2, c price:3")
}

// killAfter stops the node, and undoes what it has done to its log's marks since the call.
func (f *fixture) killAfter(last func()) {
	logs, kept := filepath.Join(f.config().Store, "logs"), filepath.Join(f.t.TempDir(), "logs")
	f.check(os.CopyFS(kept, os.DirFS(logs)))
	last()
	f.shut()
	f.check(os.RemoveAll(logs))
	f.check(os.CopyFS(logs, os.DirFS(kept)))
}

// join loads the release as a node of a new cluster does.
func (f *fixture) join() error {
	f.write("trawl.yaml", pricesConfig+"\ncluster: {zookeeper: ['127.0.0.1:1']}\ndata_dir: member") // never called
	defer f.write("trawl.yaml", pricesConfig)
	n := must(Open(f.t.Context(), Options{Config: f.config(), Cluster: loneMember{}}))
	defer n.Close()
	return n.Reload(f.t.Context())
}

func TestAClusterMissesNoLoggedUpdateThatFollowsASnapshot(t *testing.T) {
	for _, killed := range []string{"during the snapshot", "after it"} {
		t.Run(killed, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, pricesConfig, "id,price\na,1")
			f.update("t", `{"id": "b", "price": 2}`)
			f.asOneShot(func(snapshot *fixture) {
				f.update("t", `{"id": "c", "price": 3}`)
				if killed == "after it" {
					f.killAfter(func() { must(snapshot.Snapshot(t.Context())) })
				} else {
					f.killAfter(func() {})
					must(snapshot.Snapshot(t.Context()))
				}
			})
			f.expectFailure("a cluster", f.join(), "trawl snapshot")
			f.snapshot()
			f.check(f.join())
		})
	}
}

func TestAKilledNodesLastMinuteIsMissedWithItsDataDir(t *testing.T) {
	t.Parallel()
	f := newFixture(t, pricesConfig, "id,price\na,1")
	f.update("t", `{"id": "b", "price": 2}`)
	asOf := time.Now()
	f.write("t.csv", "id,price\na,1\nb,2")
	f.update("t", `{"id": "lost", "price": 0}`)
	f.killAfter(func() {})
	f.check(os.RemoveAll(f.path("data")))
	f.build(build.Options{AsOf: asOf})
	f.restartAtGap("may have taken")
	f.acceptLoss()
	f.check(f.join())
}

func TestAStoppedNodesTablesMoveToAClusterAtOnce(t *testing.T) {
	t.Parallel()
	f := newFixture(t, pricesConfig, "id,price\na,1")
	f.update("t", `{"id": "b", "price": 2}`)
	f.shut()
	asOf := time.Now()
	f.write("t.csv", "id,price\na,1\nb,2")
	f.write("trawl.yaml", pricesConfig+"\ncluster: {zookeeper: ['127.0.0.1:1']}\ndata_dir: builder")
	f.build(build.Options{AsOf: asOf})
	f.check(f.join())
}

func TestAClusterMissesNoLoggedUpdateThatFollowsAsOf(t *testing.T) {
	const member = "\ncluster: {zookeeper: ['127.0.0.1:1']}\ndata_dir: member" // never called
	kill := func(f *fixture) { f.killAfter(func() {}) }
	for name, c := range map[string]struct {
		stop             func(*fixture)
		aged, streams    bool
		builder, refusal string
	}{
		"stopped, and built elsewhere":          {stop: (*fixture).shut, builder: "\ndata_dir: builder"},
		"killed, and built beside its log":      {stop: kill},
		"killed, and built with a stream":       {stop: kill, streams: true},
		"killed, and built elsewhere":           {stop: kill, builder: "\ndata_dir: builder"},
		"killed a minute after its mark":        {stop: kill, aged: true, builder: "\ndata_dir: builder"},
		"killed, and built from the new config": {stop: kill, builder: member, refusal: "may have taken later ones"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f, yaml := newFixture(t, pricesConfig, "id,price\na,1"), pricesConfig
			if c.streams {
				yaml = fmt.Sprintf(streamConfig, newStreamFixture(t, 1).broker.ListenAddrs()[0])
			}
			f.update("t", `{"id": "b", "price": 2}`)
			asOf := time.Now()
			f.write("t.csv", "id,price\na,1\nb,2")
			if c.aged {
				f.table("t").markAgainAt.Add(-int64(store.MarkEvery))
			}
			f.update("t", `{"id": "c", "price": 3}`)
			c.stop(f)

			f.write("trawl.yaml", yaml+c.builder)
			_, err := build.Run(t.Context(), f.config(), build.Options{AsOf: asOf})
			if c.refusal != "" {
				f.expectFailure("the build", err, c.refusal)
				return
			}
			f.check(err)
			f.write("trawl.yaml", yaml+member)
			n := &fixture{Node: must(Open(t.Context(), Options{Config: f.config(), Cluster: loneMember{}})), t: t}
			defer n.shut()
			if err := n.Reload(t.Context()); !errors.Is(err, errGap) {
				t.Fatalf("a node of the cluster loaded with the error %v", err)
			}

			if !c.streams {
				f.write("trawl.yaml", yaml)
				f.snapshot()
				n.reload()
				n.expectRows("t", "a price:1, b price:2, c price:3")
				return
			}
			n.shut()
			accepting := must(Open(t.Context(), Options{Config: f.config(), Role: OneShot, AcceptLoss: true}))
			must(accepting.PublishLoss(t.Context(), nil))
			f.check(accepting.Close())
			f.write("trawl.yaml", yaml+member+"2")
			f.asOneShot(func(other *fixture) { other.expectRows("t", "a price:1, b price:2") })
		})
	}
}
