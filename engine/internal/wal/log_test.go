package wal

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/trawl/trawl/engine/internal/position"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func own(t testing.TB, dir string) *Owner {
	t.Helper()
	o := must(Own(dir))
	t.Cleanup(func() { _ = o.Close() }) // some tests have closed it already
	return o
}

func add(log Log, table, data string) Record {
	return must(log.Append(Batch{Table: table, Data: []byte(data)}))
}

func readAll(log Log, table string, from position.Position) (all []string, err error) {
	for more := true; more; {
		page, err := log.Read(table, from)
		if err != nil {
			return nil, err
		}
		for _, r := range page.Records {
			all, from.Log, from.Stamp = append(all, string(r.Data)), page.Log, r.Stamp
		}
		more = page.More
	}
	return all, nil
}

func expect(t *testing.T, log Log, table string, from position.Position, want ...string) {
	t.Helper()
	if got, err := readAll(log, table, from); err != nil || !slices.Equal(got, want) {
		t.Fatalf("got %.80q, %v; want %.80q", got, err, want)
	}
}

func TestConcurrentAppendsAreReadInTheOrderOfTheirStamps(t *testing.T) {
	o := own(t, t.TempDir())
	records := make([]Record, 64)
	var writers sync.WaitGroup
	for i := range records {
		writers.Go(func() { records[i] = add(o, "t", fmt.Sprint(i, strings.Repeat("x", 50_000))) })
	}
	writers.Wait()
	add(o, "other", "not of t")
	expect(t, o, "other", position.Position{}, "not of t")
	slices.SortFunc(records, func(a, b Record) int { return int(a.Stamp - b.Stamp) })
	var want []string
	for _, r := range records {
		want = append(want, string(r.Data))
	}
	expect(t, o, "t", position.Position{}, want...)
	expect(t, o, "t", position.Position{Log: o.file.name, Stamp: records[9].Stamp}, want[10:]...)
	expect(t, o, "t", position.Position{AsOf: time.UnixMicro(records[9].Stamp)}, want[10:]...)
	expect(t, o, "t", position.Position{Log: "foreign", Stamp: records[9].Stamp}, want...)
}

func TestARecordFollowsItsTablesPlaceThoughTheClockIsBehind(t *testing.T) {
	o := own(t, t.TempDir())
	ahead := position.Position{AsOf: time.Now().Add(time.Hour)}
	must(o.Append(Batch{Table: "t", Data: []byte("a"), After: ahead}))
	expect(t, o, "t", ahead, "a")
}

func TestAPlaceThatTheLogNeverHadIsNoticed(t *testing.T) {
	o := own(t, t.TempDir())
	r := add(o, "t", "a")
	for stamp, want := range map[int64]bool{r.Stamp: false, r.Stamp + 1: true} {
		if page := must(o.Read("t", position.Position{Log: o.file.name, Stamp: stamp})); page.Missing != want {
			t.Errorf("stamp %d: Missing = %v", stamp-r.Stamp, page.Missing)
		}
	}
}

type recordingHost struct{ heard chan string }

func (h recordingHost) Appended(_ string, r Record) error { h.heard <- string(r.Data); return nil }
func (recordingHost) AppendAll([]Batch) ([]Record, error) { return nil, nil }
func (recordingHost) Describe() ([]byte, error)           { return []byte("fine"), nil }

func TestAnUnlockedLogWorksWithAndWithoutAnOwner(t *testing.T) {
	dir := filepath.Join(t.TempDir(), strings.Repeat("deep", 30)) // too long for a socket's path
	unlocked := Unlocked(dir)
	expect(t, unlocked, "t", position.Position{})
	if _, err := os.Stat(dir); err == nil {
		t.Fatal("reading created the data_dir")
	}
	first := add(unlocked, "t", "a")
	if text := must(unlocked.DescribeOwner()); text != nil {
		t.Fatalf("no owner said %q", text)
	}

	o, host := own(t, dir), recordingHost{make(chan string, 1)}
	if err := o.Share(host); err != nil {
		t.Fatal(err)
	}
	if _, err := Own(dir); err == nil || !strings.Contains(err.Error(), "another node") {
		t.Fatalf("a second owner: %v", err)
	}
	second := add(unlocked, "t", "b")
	if heard, said := <-host.heard, string(must(unlocked.DescribeOwner())); heard != "b" || said != "fine" {
		t.Fatalf("the owner heard %q and said %q", heard, said)
	}
	add(o, "t", "c")
	expect(t, unlocked, "t", position.Position{}, "a", "b", "c")

	at := func(r Record) position.Position { return position.Position{Log: o.file.name, Stamp: r.Stamp} }
	trim := func(want int, positions ...position.Position) {
		t.Helper()
		if got := must(Trim(t.Context(), dir, map[string][]position.Position{"t": positions})); got != want {
			t.Fatalf("trimmed %d records, want %d", got, want)
		}
	}
	trim(0, at(second), position.Position{Log: "foreign", Stamp: second.Stamp})
	trim(1, at(second), at(first))
	if err := o.Close(); err != nil {
		t.Fatal(err)
	}
	trim(1, at(second))
	expect(t, unlocked, "t", at(second), "c")
	if page := must(unlocked.Read("t", at(first))); page.Trimmed != second.Stamp || page.Missing {
		t.Fatalf("a trimmed position reads as %+v", page)
	}
}

func TestABatchOfSeveralTablesIsStoredOnceUntilAllHaveTrimmedIt(t *testing.T) {
	dir, tables := t.TempDir(), []string{"a", "b", "c"}
	o, want := own(t, dir), []string{strings.Repeat("x", pageBytes), "short", strings.Repeat("y", leastSharedBytes)}
	ends := map[string][]position.Position{}
	for _, data := range want {
		var batches []Batch
		for _, table := range tables {
			batches = append(batches, Batch{Table: table, Schema: "of " + table, Data: []byte(data)})
		}
		for i, r := range must(o.AppendAll(batches)) {
			ends[tables[i]] = []position.Position{{Log: o.file.name, Stamp: r.Stamp}}
		}
	}
	expectStored := func(least, most int) {
		t.Helper()
		size := 0
		err := o.file.view(func(tx *bolt.Tx) error {
			return tx.ForEach(func(_ []byte, b *bolt.Bucket) error {
				return b.ForEach(func(_, value []byte) error { size += len(value); return nil })
			})
		})
		if err != nil || size < least || size > most {
			t.Fatalf("the log holds %d bytes, want %d to %d: %v", size, least, most, err)
		}
	}
	for _, table := range tables {
		expectStored(pageBytes+leastSharedBytes, pageBytes+2*leastSharedBytes)
		expect(t, o, table, position.Position{}, want...)
		if page := must(o.Read(table, position.Position{})); len(page.Records) != 1 || page.Records[0].Schema != "of "+table {
			t.Fatalf("the first page of table %s has %d records, of the schema %q", table, len(page.Records), page.Records[0].Schema)
		}
		must(o.file.trim(table, ends[table]))
		must(o.file.trim(table, ends[table]))
	}
	expectStored(0, leastSharedBytes)
}

// change edits the closed log in dir.
func change(t *testing.T, dir string, edit func(*bolt.Tx) error) {
	t.Helper()
	db := must(bolt.Open(filepath.Join(dir, fileName), 0, nil))
	defer db.Close()
	if err := db.Update(edit); err != nil {
		t.Fatal(err)
	}
}

func TestDamageIsAnError(t *testing.T) {
	for i, name := range []string{"first lost", "middle lost", "last lost", "flipped", "newer"} {
		t.Run(name, func(t *testing.T) {
			unlocked := Unlocked(t.TempDir())
			records := []Record{add(unlocked, "t", "aaaa"), add(unlocked, "t", "bbbb"), add(unlocked, "t", "cccc")}
			want := "damaged"
			change(t, string(unlocked), func(tx *bolt.Tx) error {
				bucket, key := tx.Bucket(recordsBucket("t")), stampKey(records[i%3].Stamp)
				switch name {
				case "flipped":
					return bucket.Put(key, bytes.Replace(bucket.Get(key), []byte("aaaa"), []byte("aaab"), 1))
				case "newer":
					want = "format version 4"
					return tx.Bucket(metaBucket).Put(identityKey, seal(identityKey, 4, []byte("name")))
				}
				return bucket.Delete(key)
			})
			if got, err := readAll(unlocked, "t", position.Position{}); err == nil || !strings.Contains(err.Error(), want) {
				t.Fatalf("got %q, %v", got, err)
			}
		})
	}
}

func FuzzUnseal(f *testing.F) {
	f.Add([]byte("key"), seal([]byte("key"), 7, []byte("data")))
	f.Fuzz(func(t *testing.T, key, value []byte) {
		if stamp, data, ok := unseal(key, value); ok && !bytes.Equal(seal(key, stamp, data), value) {
			t.Fatal("a value that unseals does not seal again")
		}
	})
}

func TestALogOfVersion2RisesWithItsFirstSharedBatch(t *testing.T) {
	dir, events := t.TempDir(), strings.Repeat("e", leastSharedBytes)
	o := own(t, dir)
	add(o, "a", "old")
	must(0, o.Close())
	change(t, dir, func(tx *bolt.Tx) error { // version 2 differs only in having no shared batches
		return tx.Bucket(metaBucket).Put(identityKey, seal(identityKey, 2, []byte(o.file.name)))
	})
	expectVersion := func(want int64) {
		t.Helper()
		change(t, dir, func(tx *bolt.Tx) error {
			if got, _, _ := unseal(identityKey, tx.Bucket(metaBucket).Get(identityKey)); got != want {
				t.Errorf("the log has version %d, want %d", got, want)
			}
			return nil
		})
	}
	log := Unlocked(dir)
	add(log, "a", events)
	expectVersion(2)
	must(log.AppendAll([]Batch{{Table: "a", Data: []byte(events)}, {Table: "b", Data: []byte(events)}}))
	expectVersion(3)
	expect(t, log, "a", position.Position{}, "old", events, events)
	expect(t, log, "b", position.Position{}, events)
	must(0, Verify(t.Context(), dir))
}

func TestAProbeAsksRoomForOneCopyOfASharedBatch(t *testing.T) {
	o, events := own(t, t.TempDir()), bytes.Repeat([]byte("e"), leastSharedBytes)
	o.file.unsure = os.ErrInvalid // so that the write fails
	_, err := o.AppendAll([]Batch{{Table: "a", Data: events}, {Table: "b", Data: events}, {Table: "c", Data: []byte("x")}})
	if got := o.failed.Load().bytes; err == nil || got != len(events)+1 {
		t.Errorf("it asks for %d bytes, after %v", got, err)
	}
}
