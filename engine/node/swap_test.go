package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/trawl/trawl/engine/build"
	"github.com/trawl/trawl/engine/store"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/table"
)

const twoTables = pricesConfig + "  other: {kind: kv, key: id, fields: {price: int}}\n"

func (f *fixture) rebuildWith(csv string) {
	f.t.Helper()
	f.write("t.csv", "id,price\n"+csv)
	f.build(build.Options{})
}

func TestANodeWaitsForItsFirstReleaseAndNoticesIt(t *testing.T) {
	t.Parallel()
	f := &fixture{t: t, dir: t.TempDir()}
	f.write("trawl.yaml", pricesConfig)
	f.Node = must(Open(t.Context(), Options{Config: f.config()}))
	defer f.shut()
	if err := f.Reload(t.Context()); !errors.Is(err, ErrNoRelease) || !strings.Contains(f.Ready().Error(), "trawl build") {
		t.Fatalf("Reload: %v; Ready: %v", err, f.Ready())
	}
	if _, err := Open(t.Context(), Options{Config: f.config()}); err == nil || !strings.Contains(err.Error(), "another node") {
		t.Fatalf("a second node on the data_dir: %v", err)
	}
	f.rebuildWith("a,1")
	f.eventually("the release", func() bool { return f.Ready() == nil })
	f.expectRows("t", "a price:1")
}

func TestASwapKeepsWhatIsUnchangedAndWhatIsPinned(t *testing.T) {
	t.Parallel()
	f := newFixture(t, twoTables, "id,price\na,1")
	pinned, other := must(f.Pin()), f.table("other")
	defer pinned.Unpin()
	f.rebuildWith("b,2")
	f.reload()
	f.expectRows("t", "b price:2")
	if f.table("other") != other || f.views.current.Load().Catalog() != pinned.Catalog() {
		t.Error("an unchanged table or catalog was loaded again")
	}
	var keys []string
	f.check(pinned.states[slices.Index(pinned.Catalog().Names, "t")].Each(t.Context(), func(r *table.Row) error {
		keys = append(keys, strings.Clone(r.Key))
		return nil
	}))
	if pinned.Release() != "000001" || fmt.Sprint(keys) != "[a]" {
		t.Errorf("the pinned view is of release %s and holds %v", pinned.Release(), keys)
	}
}

func TestADamagedReleaseLeavesTheOldOneServing(t *testing.T) {
	t.Parallel()
	f := newFixture(t, pricesConfig, "id,price\na,1")
	f.loader.mu.Lock() // so that the node does not see the release while it is sound
	f.rebuildWith("b,2")
	path := filepath.Join(f.Config.Store, store.ObjectOf(must(f.store.Current(t.Context())).Tables["t"].Parts[0]).Name())
	sound := must(os.ReadFile(path))
	f.check(errors.Join(os.Remove(path), os.WriteFile(path, sound[:len(sound)-1], 0o666)))
	f.loader.mu.Unlock()

	err := f.Reload(t.Context())
	if s := f.Status(); err == nil || s.Release != "000001" || s.Failure == nil || s.Failure.Release != "000002" || !strings.Contains(s.Failure.Error, "table t") {
		t.Fatalf("Reload: %v; the status is %+v", err, s)
	}
	f.update("t", `{"id": "c", "price": 3}`)
	f.expectRows("t", "a price:1, c price:3")

	f.check(os.WriteFile(path, sound, 0o666))
	f.eventually("the mended release", func() bool { s := f.Status(); return s.Release == "000002" && s.Failure == nil })
	f.expectRows("t", "b price:2, c price:3")
}

// underChurn runs work over and over on several goroutines, while the node swaps,
// folds and compacts its dictionary.
func (f *fixture) underChurn(work func(worker, round int) error) {
	ctx, stop := context.WithCancel(f.t.Context())
	var workers sync.WaitGroup
	defer workers.Wait()
	defer stop()
	for worker := range 3 {
		workers.Go(func() {
			for round := 0; ctx.Err() == nil; round++ {
				if err := work(worker, round); err != nil {
					f.t.Error(err)
					return
				}
			}
		})
	}
	for i := range 10 {
		f.rebuildWith(fmt.Sprint("a,", i))
		f.reload()
		f.fold("t")
		f.check(f.compactor.compactDictionary(ctx))
	}
}

func (f *fixture) price(id any) (float64, error) {
	found, err := f.ask(fmt.Sprintf(`{"nodes": [{"id": "out", "op": "get", "table": "t", "keys": "%v"}], "fields": ["t.price"]}`, id))
	if len(found) == 0 {
		return -1, err
	}
	return found[0].Fields["t.price"].(float64), nil
}

func TestAnAcknowledgedUpdateIsVisibleThroughSwapsAndFolds(t *testing.T) {
	t.Parallel()
	f := newFixture(t, twoTables, "id,price\na,1")
	f.underChurn(func(worker, round int) error {
		key := func(round int) string { return fmt.Sprint(worker, "-", round) }
		batch := fmt.Sprintf(`{"id": %q, "price": %d}`+"\n"+`{"id": %q, "_op": "delete"}`, key(round), round, key(round-1))
		if _, err := f.Update(t.Context(), "t", []byte(batch)); err != nil {
			return err
		}
		added, errAdded := f.price(key(round))
		deleted, errDeleted := f.price(key(round - 1))
		if added != float64(round) || deleted != -1 {
			return fmt.Errorf("after round %d the new row reads %v and the deleted one %v", round, added, deleted)
		}
		return errors.Join(errAdded, errDeleted)
	})
	if rows := f.status("t").Rows; rows != 4 {
		t.Errorf("%d rows are left, want the source's and one for each worker", rows)
	}
}

func TestSwapsLeakNothing(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("this test reads /proc")
	}
	f := newFixture(t, twoTables, "id,price\na,1")
	levels := func() [3]int {
		mappings := strings.Count(string(must(os.ReadFile("/proc/self/maps"))), f.dir)
		return [3]int{mappings, len(must(os.ReadDir("/proc/self/fd"))), runtime.NumGoroutine()}
	}
	first := levels()
	for i := range 100 {
		f.update("t", fmt.Sprintf(`{"id": "b", "price": %d}`, i))
		f.rebuildWith(fmt.Sprint("a,", i))
		f.reload()
		if i%10 == 0 {
			f.fold("t")
		}
		if price := must(f.price("a")); price != float64(i) {
			t.Fatalf("swap %d serves the price %v", i, price)
		}
	}
	t.Log("mappings, descriptors and goroutines:", first, "at first, and now", levels())
	f.eventually("the first levels", func() bool {
		now := levels()
		// The scheduler keeps a spare goroutine once one has given way. A leak would leave one for each of the ten folds.
		return now[0] == first[0] && now[1] <= first[1] && now[2] <= first[2]+5
	})
	if files := must(os.ReadDir(f.path("data/checkpoints/t"))); len(files) != 4 {
		t.Errorf("the checkpoints take %d files, want two of two each", len(files))
	}
}

func TestTheDictionaryStaysBoundedUnderChurn(t *testing.T) {
	t.Parallel()
	const live = 3000
	f := newFixture(t, pricesConfig, "id,price\na,1")
	var seen liveCount
	for generation := range 10 {
		var batch []string
		for i := range live {
			batch = append(batch, fmt.Sprintf(`{"id": "%d-%d", "price": 1}`, generation, i), fmt.Sprintf(`{"id": "%d-%d", "_op": "delete"}`, generation-1, i))
		}
		f.update("t", batch...)
		f.fold("t")
		if f.compactor.dictionaryIsDue(&seen) {
			f.check(f.compactor.compactDictionary(t.Context()))
		}
		if s := f.Status(); s.IDs > live+1+fewestDead || s.Tables[0].Rows != live+1 {
			t.Fatalf("generation %d has %d ids for %d rows", generation, s.IDs, s.Tables[0].Rows)
		}
	}
}

func TestQueryAllocatesOnlyItsTraceID(t *testing.T) {
	f := newFixture(t, pricesConfig, "id,price\na,1")
	request, emit := &query.Request{DAG: `{"nodes": [{"id": "out", "op": "get", "table": "t", "keys": "a"}]}`}, func(*query.Result) error { return nil }
	least := func(run func()) float64 { // the race detector empties pools at random
		fewest := testing.AllocsPerRun(1, run)
		for range 50 {
			fewest = min(fewest, testing.AllocsPerRun(1, run))
		}
		return fewest
	}
	bare := least(func() { f.check(f.runner.Run(t.Context(), request, must(f.Pin()), emit)) })
	if whole := least(func() { f.check(f.Query(t.Context(), request, emit)) }); whole > bare+1 {
		t.Errorf("a query allocates %v times, and its DAG alone %v", whole, bare)
	}
}
