package node

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const wideRows = 5000

// newWideFixture has a table in which the price is a small share of a row.
func newWideFixture(t *testing.T) *fixture {
	var csv strings.Builder
	csv.WriteString("id,price,title\n")
	for i := range wideRows {
		fmt.Fprintf(&csv, "%d,%d,a title of some length for row %[1]d\n", i, i%100)
	}
	return newFixture(t, "tables: {t: {kind: kv, source: t.csv, key: id, fields: {price: int, title: string}}}", csv.String())
}

// delta checkpoints a table by a delta, however much of it has changed.
func (f *fixture) delta(name string) {
	f.t.Helper()
	t, r := f.table(name), new(rewrite)
	t.folding.Lock()
	defer t.folding.Unlock()
	defer r.close()
	f.check(f.compactor.saveDelta(f.t.Context(), must(r.add(t))))
}

func (f *fixture) checkpointFiles() []string {
	return must(filepath.Glob(f.path("data/checkpoints/t/*.trawl")))
}

// expectCheckpoint lets ten minutes pass. The checkpoint's files must then take a share of the table's size within two
// bounds, and give a restart the same rows with nothing to replay.
func (f *fixture) expectCheckpoint(least, most float64) {
	f.t.Helper()
	f.table("t").checkpointedAt.Store(time.Now().Add(-foldAfter).UnixNano())
	f.eventually("a checkpoint", func() bool { return f.status("t").Unfolded == 0 })
	written := int64(0)
	for _, path := range f.checkpointFiles() {
		written += must(os.Stat(path)).Size()
	}
	_, _, bytes := f.table("t").entry.Size()
	if share := float64(written) / float64(bytes); share < least || share > most {
		f.t.Fatalf("the checkpoint has %d bytes, for a table of %d", written, bytes)
	}
	f.expectRestart(0)
}

func (f *fixture) expectRestart(replayed int64) {
	f.t.Helper()
	want := f.rows("t")
	f.restart()
	if got := f.status("t").Unfolded; f.rows("t") != want || got != replayed {
		f.t.Fatalf("a restart gave other rows, or replayed %d updates in place of %d", got, replayed)
	}
}

func (f *fixture) patchPrices(rows, price int) {
	patches := make([]string, rows)
	for i := range patches {
		patches[i] = fmt.Sprintf(`{"id": %d, "_op": "patch", "price": %d}`, i, price+i%7)
	}
	f.update("t", patches...)
}

func TestACheckpointWritesOnlyWhatChanged(t *testing.T) {
	t.Parallel()
	f := newWideFixture(t)
	f.update("t", `{"id": "new", "price": 1}`, `{"id": 7, "_op": "delete"}`, `{"id": 8, "_op": "patch", "price": 500}`)
	f.expectCheckpoint(0.001, 0.01)
	f.update("t", `{"id": 7, "title": "a title of some length for row 7"}`, `{"id": "new", "_op": "delete"}`)
	f.expectCheckpoint(0.001, 0.01)

	for _, price := range []int{1000, 2000} { // too many rows for a delta, but few columns
		f.patchPrices(wideRows/2, price)
		f.expectCheckpoint(0.01, 0.1)
	}
	f.update("t", `{"id": 9, "_op": "delete"}`)
	f.expectCheckpoint(0.01, 0.1)
	f.patchPrices(wideRows/2, 3000) // and a key has gone
	f.expectCheckpoint(0.9, 1.1)
	f.patchPrices(wideRows/2, 4000) // now over the checkpoint's own part
	f.expectCheckpoint(0.9, 1.2)
	if files := f.checkpointFiles(); len(files) != 2 {
		t.Fatalf("the checkpoint's files are %q", files)
	}
}

func TestASnapshotStoresWholePartsAfterAFoldThatSharedSections(t *testing.T) {
	t.Parallel()
	f := newWideFixture(t)
	f.patchPrices(wideRows/2, 1000)
	f.expectCheckpoint(0.01, 0.1)
	must(f.Snapshot(t.Context()))
	f.reload()
	f.check(os.RemoveAll(f.path("data/checkpoints")))
	if part := f.table("t").entry.Parts[0]; part.Base != nil {
		t.Fatalf("the release has the part %+v", part)
	}
	f.expectRestart(0)
}

func TestADamagedDeltaIsPassedOver(t *testing.T) {
	t.Parallel()
	f := newWideFixture(t)
	f.patchPrices(3, 1000)
	f.expectCheckpoint(0.001, 0.01)
	path := f.checkpointFiles()[0]
	data := must(os.ReadFile(path))
	data[len(data)/2] ^= 1
	f.check(os.WriteFile(path, data, 0o666))
	if err := VerifyDataDir(t.Context(), f.path("data")); err == nil {
		t.Error("verify finds no damage")
	}
	f.expectRestart(3)
}

func TestATableWhoseCheckpointWasRemovedIsWrittenWhole(t *testing.T) {
	t.Parallel()
	f := newWideFixture(t)
	f.update("t", `{"id": "new"}`)
	f.fold("t")
	f.check(os.RemoveAll(f.path("data/checkpoints")))
	f.patchPrices(3, 1000)
	f.expectCheckpoint(0.9, 1.1)
}

func TestIDsThatPassedThroughAListAreReclaimedWithNoFold(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "tables: {t: {kind: kvv, source: t.csv, key: id, value: item, score: n, keep: 1}}", "id,item,n\na,b,0")
	var last liveCount
	if f.compactor.dictionaryIsDue(&last) {
		t.Fatal("a compaction is due at the start")
	}
	entries := make([]string, 2*fewestDead)
	for i := range entries {
		entries[i] = fmt.Sprintf(`{"id": "a", "item": %d, "n": %[1]d}`, i+1)
	}
	f.update("t", entries...)
	f.delta("t")
	if !f.compactor.dictionaryIsDue(&last) && f.views.current.Load().ids.Len() > fewestDead { // the node's own may have run
		t.Error("no compaction is due")
	}
}
