package node

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/trawl/trawl/engine/build"
	"github.com/trawl/trawl/internal/base/fault"
)

func TestABatchIsWholeOrRefused(t *testing.T) {
	t.Parallel()
	f := newFixture(t, pricesConfig, "id,price\na,1")
	_, err := f.Update(t.Context(), "t", []byte(`{"id": "b"}`+"\n\n"+`{"id": "c", "price": "cheap"}`))
	if err == nil || fault.From(err).Code != fault.BadRequest || !strings.HasPrefix(err.Error(), "line 3: ") {
		t.Fatal(err)
	}
	if applied := must(f.Update(t.Context(), "t", []byte("\uFEFF"+`{"id": "d", "price": 4}`+"\r\n\r\n"))); applied != 1 {
		t.Fatalf("applied %d", applied)
	}
	f.restart()
	f.expectRows("t", "a price:1, d price:4")
}

func TestRacingFirstVectorsAgreeOnALength(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "tables: {v: {kind: dense, key: id, vector: v}}", "")
	var writers sync.WaitGroup
	var accepted atomic.Int64
	for i := range 8 {
		writers.Go(func() {
			applied, _ := f.Update(t.Context(), "v", fmt.Appendf(nil, `{"id": %d, "v": [1%s]}`, i, strings.Repeat(",1", i)))
			accepted.Add(int64(applied))
		})
	}
	writers.Wait()
	if s := f.status("v"); accepted.Load() != 1 || s.Rows != 1 || s.DeadLetters != 0 {
		t.Fatalf("%d were accepted, and the status is %+v", accepted.Load(), s)
	}
}

func (f *fixture) deadLettersOf(name string) (letters []letter) {
	for line := range bytes.Lines(must(os.ReadFile(f.path("data/dead-letters/" + name + ".jsonl")))) {
		letters = append(letters, letter{})
		f.check(json.Unmarshal(line, &letters[len(letters)-1]))
	}
	return letters
}

func TestReplayUnderANewSchema(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "tables: {t: {kind: kv, source: t.csv, key: id, fields: {price: string, gone: int}}}", "id,price,gone\na,1,1")
	f.update("t", `{"id": "b", "price": "cheap"}`, `{"id": "c", "price": "3", "gone": 7}`)
	f.write("trawl.yaml", pricesConfig)
	f.build(build.Options{})
	for _, load := range []func(){f.reload, f.restart} {
		load()
		f.expectRows("t", "a price:1, c price:3")
		if kept := f.deadLettersOf("t"); len(kept) != 1 || f.status("t").DeadLetters != 1 ||
			kept[0].Value != `{"id": "b", "price": "cheap"}` || !strings.Contains(kept[0].Cause, "cheap") {
			t.Fatalf("the dead letters are %+v", kept)
		}
	}
}

func TestACheckpointIsUsedUnlessDamaged(t *testing.T) {
	t.Parallel()
	f := newFixture(t, pricesConfig, "id,price\na,1")
	f.update("t", `{"id": "b", "price": 2}`, `{"id": "a", "_op": "delete"}`)
	for _, c := range []struct {
		damaged  string
		replayed int64
	}{{"none", 0}, {"*.json", 2}, {"*.trawl", 2}} {
		f.fold("t")
		f.shut()
		for _, path := range must(filepath.Glob(f.path("data/checkpoints/t/" + c.damaged))) {
			data := must(os.ReadFile(path))
			data[len(data)/2] ^= 1
			f.check(os.Remove(path))
			f.check(os.WriteFile(path, data, 0o666))
		}
		f.restart()
		f.expectRows("t", "b price:2")
		if got := f.status("t").Unfolded; got != c.replayed {
			t.Errorf("with %s damaged, %d updates were replayed, want %d", c.damaged, got, c.replayed)
		}
	}
}

func TestAFoldDropsExpiredRows(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "tables: {t: {kind: kv, key: id, fields: {at: time}, ttl: {field: at, after: 1h}}}", "")
	f.update("t", fmt.Sprintf(`{"id": "old", "at": %d}`, time.Now().Add(-2*time.Hour).Unix()), `{"id": "new", "at": "2999-01-01T00:00:00Z"}`)
	f.table("t").checkpointedAt.Store(time.Now().Add(-foldAfter).UnixNano())
	f.eventually("a fold in the background", func() bool { return f.status("t").Unfolded == 0 })
	f.expectRows("t", "new at:2999-01-01T00:00:00Z")
}

func TestDeletingOldDeadLettersIsReported(t *testing.T) {
	t.Parallel()
	f := newStreamFixture(t, 1)
	for _, warning := range []string{"", "", "oldest dead letters were deleted"} {
		f.produce("k", []byte("not JSON"))
		f.check(f.table("t").reader.CatchUp(t.Context(), time.Minute))
		f.expectWarning("t", warning)
		f.check(os.Truncate(f.path("data/dead-letters/t.jsonl"), deadLetterBytes))
	}
}
