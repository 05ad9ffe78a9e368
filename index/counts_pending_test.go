package index

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

// countedSchema has more wheres than a byte has bits, and counts that share the fields that they sum.
func countedSchema(kind table.Kind, counts int) *table.Schema {
	s := &table.Schema{Kind: kind, Key: "k", Duplicates: keepLast, Fields: []table.Field{
		{Name: "n", Type: value.Int}, {Name: "x", Type: value.Float},
	}}
	c := new(table.Counting)
	for i := range counts {
		one := table.Count{Name: fmt.Sprint("c", i), Sum: []string{"", "x", "n"}[i%3]}
		if span := time.Duration(1+i*i) * 10 * time.Minute; i%4 == 1 {
			one.HalfLife = span / 4 // so that late events come for what has run out
		} else {
			one.Window = span
		}
		if i%5 != 0 {
			one.Where = fmt.Sprint("n != ", i%4)
		}
		c.Counts = append(c.Counts, one)
	}
	if kind == table.KVV {
		s.Value, c.Order = "v", "c1"
	}
	s.SetCounting(c)
	return s
}

// readCounts returns all that an export and requests can read of a table with counts.
func readCounts(t *testing.T, s *Snapshot, keys int, now time.Time) []string {
	read, fields, c := contents(t, s), everyField(s.schema.Schema)[:s.counting.States], newCall(s.dictionary)
	c.Time = now.UnixMicro()
	handles := counted(keys, func(key int) ids.Handle { return c.IDs.Handle(strconv.Itoa(key)) })
	if s.schema.Kind == table.KVV {
		for _, l := range must(s.Lists().Fetch(c, handles, 5, fields)) {
			for i, h := range l.Values {
				read = append(read, show(table.Row{Value: c.IDs.ID(h), Score: l.Score(i), Fields: across(l.Fields, i)}))
			}
		}
		return read
	}
	_, columns, err := s.Rows().Fetch(c, handles, fields)
	check(err)
	for i := range handles {
		read = append(read, show(table.Row{Fields: across(columns, i)}))
	}
	for field := s.counting.Counts; field < s.counting.States; field++ {
		judge := func(block table.Block, scores []float64) error {
			copy(scores, block.Field(c, field).Floats)
			return nil
		}
		search := &table.Search{K: mostLeaders + 20, Rescores: true, ByCount: true, CountField: field, Judge: judge}
		read = append(read, fmt.Sprint(positions(c, must(s.Rows().Search(c, search)))))
	}
	return read
}

// liveThroughEvents returns what a table reads as after each of some seeded steps.
func liveThroughEvents(t *testing.T, kind table.Kind, seed uint64, restarts bool) (reads [][]string, overlayBytes int64) {
	random, schema, now := rand.New(rand.NewPCG(seed, 13)), countedSchema(kind, 13), epoch
	keys := map[table.Kind]int{table.KV: 3 * mostLeaders, table.KVV: 30}[kind]
	events := func() []table.Update {
		now = now.Add(time.Duration(random.IntN(90)) * time.Minute)
		return fill(make([]table.Update, 1+random.IntN(900)), func() table.Update {
			u := table.Update{Row: table.Row{Fields: make([]value.Value, len(schema.Fields))}, Time: now.UnixMicro()}
			u.Key = strconv.Itoa(int(math.Pow(float64(keys), math.Sqrt(random.Float64()))) - 1)
			if kind == table.KVV {
				u.Value = strconv.Itoa(random.IntN(1 + random.IntN(40)))
			}
			if random.IntN(8) > 0 {
				u.Fields[0], u.Fields[1] = value.OfInt(random.Int64N(6)-1), value.OfFloat(random.NormFloat64())
			}
			ago := time.Duration(random.Int64N(1+random.Int64N(int64(9*time.Hour)))) - 4*time.Minute
			u.Fields[schema.CountFields().Time] = value.OfTime(now.Add(-ago).UnixMicro())
			if random.IntN(40) == 0 {
				u.Op = table.Delete
			}
			return u
		})
	}
	s := openBuilt(t, schema, buildRows(t, BuildOptions{Output: Output{Now: epoch}, Schema: schema, Parts: 2}, nil), new(ids.Dictionary))
	for step := range 12 {
		s = applied(t, s, events()...)
		overlayBytes += s.Stats().OverlayBytes
		switch {
		case step%3 == 2:
			built := must(s.Fold(t.Context(), FoldOptions{Output: Output{Dir: t.TempDir()}}))
			s = openBuilt(t, schema, built, s.dictionary)
		case step%6 == 1 && restarts:
			s = throughDelta(t, s, OpenOptions{Schema: schema, Parts: 2, Dictionary: new(ids.Dictionary)})
			t.Cleanup(s.Release)
		case step%6 == 4:
			s = must(s.Rewarm(t.Context(), new(ids.Dictionary)))
			t.Cleanup(s.Release)
		}
		reads = append(reads, readCounts(t, s, keys, now))
	}
	return reads, overlayBytes
}

func TestPendingEventsReadAsTheirStatesDo(t *testing.T) {
	perEvent, entries := stateBytesPerEvent, longEntries
	t.Cleanup(func() { stateBytesPerEvent, longEntries = perEvent, entries })
	longEntries = 20
	for seed := range uint64(2) {
		kind := []table.Kind{table.KV, table.KVV}[seed%2]
		stateBytesPerEvent = 1 << 20 // so that no event is pending
		want, stateBytes := liveThroughEvents(t, kind, seed, false)
		stateBytesPerEvent = perEvent
		got, pendingBytes := liveThroughEvents(t, kind, seed, false)
		for step := range want {
			expect(t, fmt.Sprintf("with seed %d, after step %d, the table", seed, step), got[step], want[step])
		}
		if pendingBytes >= stateBytes {
			t.Errorf("with seed %d, pending events take %d bytes, and states %d", seed, pendingBytes, stateBytes)
		}
	}
}

func TestARebaseLeavesEventsPending(t *testing.T) {
	const keys = 2000
	random, schema, now := rand.New(rand.NewPCG(1, 1)), countedSchema(table.KV, 30), epoch
	events := func() []table.Update {
		return fill(make([]table.Update, keys/2), func() table.Update {
			now = now.Add(time.Millisecond)
			u := table.Update{Row: table.Row{Fields: make([]value.Value, len(schema.Fields))}, Time: now.UnixMicro()}
			u.Key, u.Fields[0] = strconv.Itoa(random.IntN(keys)), value.OfInt(random.Int64N(5))
			if random.IntN(20) == 0 {
				u.Op = table.Delete
			}
			return u
		})
	}
	live := openBuilt(t, schema, buildRows(t, BuildOptions{Output: Output{Now: epoch}, Schema: schema, Parts: 2}, nil), new(ids.Dictionary))
	for range 3 {
		from := applied(t, live, events()...)
		live = applied(t, from, events()...)
		rebased := foldAndRebase(t, from, live, epoch)
		from, live = live, applied(t, live, events()...)
		rebased = must(rebased.Rebase(from, live, func() {}))
		t.Cleanup(rebased.Release)
		expect(t, "the table", readCounts(t, rebased, keys, now), readCounts(t, live, keys, now))
		if got, most := rebased.Stats().OverlayBytes, live.Stats().OverlayBytes; got > most {
			t.Errorf("the overlay has grown from %d bytes to %d", most, got)
		}
		live = rebased
	}
}

// oneEventEach returns an event for each of some keys, which has its time of arrival.
func oneEventEach(schema *table.Schema, keys int, arrival time.Time) []table.Update {
	return counted(keys, func(key int) table.Update {
		row := table.Row{Key: strconv.Itoa(key), Fields: make([]value.Value, len(schema.Fields))}
		return table.Update{Row: row, Time: arrival.UnixMicro()}
	})
}

func TestAnArrivalAheadOfTheClockForgetsNothingThatCounts(t *testing.T) {
	now := time.Now()
	for _, counts := range []int{1, 30} { // whose row holds its states, or its events
		schema := countedSchema(table.KV, counts)
		s := openBuilt(t, schema, buildRows(t, BuildOptions{Output: Output{Now: now}, Schema: schema, Parts: 2}, nil), new(ids.Dictionary))
		for _, arrival := range []time.Time{now, now.Add(24 * time.Hour), now} {
			s = applied(t, s, oneEventEach(schema, 1, arrival)...)
		}
		c := newCall(s.dictionary)
		c.Time = now.UnixMicro()
		_, columns, err := s.Rows().Fetch(c, []ids.Handle{c.IDs.Handle("0")}, []int{schema.Field("c0")})
		if check(err); columns[0].Floats[0] != 2 {
			t.Errorf("with %d counts, the window has %v of its 2 events", counts, columns[0].Floats[0])
		}
	}
}

// storedWithOneEventMore returns a table whose part has a full window for each key, and its overlay one event.
func storedWithOneEventMore(t *testing.T, keys int) *Snapshot {
	schema := countedSchema(table.KV, 1)
	var pairs []float64
	for bucket := range 60 {
		pairs = append(pairs, float64(epoch.Add(time.Duration(bucket-60)*10*time.Second).UnixMicro()), 1)
	}
	rows := counted(keys, func(key int) table.Row {
		fields, at := make([]value.Value, len(schema.Fields)), schema.CountFields()
		fields[at.States], fields[at.Until] = value.OfFloats(pairs), value.OfTime(epoch.UnixMicro())
		return table.Row{Key: strconv.Itoa(key), Fields: fields}
	})
	s := openBuilt(t, schema, buildRows(t, BuildOptions{Output: Output{Now: epoch}, Schema: schema, Parts: 2}, rows), new(ids.Dictionary))
	return applied(t, s, oneEventEach(schema, keys, epoch)...)
}

func TestASearchByACountDoesNotKeepTheStatesThatItMerges(t *testing.T) {
	const keys = 5000
	s := storedWithOneEventMore(t, keys)
	c, judged := newCall(s.dictionary), 0
	c.Time = epoch.UnixMicro()
	refuse := func(_ table.Block, scores []float64) error {
		judged += copy(scores, slices.Repeat([]float64{math.NaN()}, len(scores)))
		return nil
	}
	must(s.Rows().Search(c, &table.Search{K: 1, Rescores: true, ByCount: true, CountField: s.counting.Counts, Judge: refuse}))
	if judged != keys || c.Arena.Grown() > 100*keys {
		t.Errorf("a search that judged %d of %d rows took %d bytes", judged, keys, c.Arena.Grown())
	}
}

func TestStoredRowsWithTheSameEventsShareTheirChange(t *testing.T) {
	s, changes := storedWithOneEventMore(t, 100), map[*change]bool{}
	for _, c := range s.changes.All {
		changes[c] = true
	}
	if len(changes) != 1 {
		t.Errorf("the rows have %d changes", len(changes))
	}
}
