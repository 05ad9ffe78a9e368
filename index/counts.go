package index

import (
	"cmp"
	"crypto/sha256"
	"math"
	"slices"
	"time"

	"github.com/trawl/trawl/index/internal/count"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/source/spec"
	"github.com/trawl/trawl/internal/table"
)

// In a table with counts, a row or entry holds the state of each count in fields that requests cannot name
// (table.CountFields). An event is merged into them. The _id of each recent event is kept as a tombstone of its key,
// with its arrival as the version, since such a table has no versions of its own.

// eventIDLife is how long after its arrival an event's _id keeps a repeat from counting.
const eventIDLife = time.Hour

// messageIDLife outlasts the retries of a write to a topic. A MessageID is noted as an _id that has so long to go.
const messageIDLife = 3 * time.Minute

// counting is the resolved counts of a table.
type counting struct {
	table.CountFields
	schema *table.Schema
	counts []count.Count
	sums   []int // the field that each adds up, or -1
	order  int   // the count that orders a list, or -1
	shape  eventShape
}

// newCounting returns nil for a table with no counts.
func newCounting(s *table.Schema) *counting {
	if s.Counting == nil {
		return nil
	}
	c := &counting{CountFields: s.CountFields(), schema: s, order: -1}
	for i, settings := range s.Counting.Counts {
		c.counts = append(c.counts, count.New(settings))
		c.sums = append(c.sums, s.Field(settings.Sum))
		if settings.Name == s.Counting.Order {
			c.order = i
		}
	}
	c.shape = newEventShape(s.Counting.Counts, c.sums)
	return c
}

// aggregate is a row or entry while events are added to it. It owns its states, and borrows its fields.
type aggregate struct {
	score  float64
	fields []value.Value
	states [][]float64
	newest int64

	pending pendingEvents // which the overlay may hold in the place of the states
}

// newAggregate starts from a stored row's fields, which it takes over, or from nothing if they are all null.
func (c *counting) newAggregate(score float64, fields []value.Value) *aggregate {
	t := new(aggregate)
	c.start(t, score, fields)
	return t
}

// start is newAggregate in the memory of an earlier one. It leaves the pending events as they are.
func (c *counting) start(t *aggregate, score float64, fields []value.Value) {
	t.score, t.fields, t.newest = score, fields, math.MinInt64
	if t.states == nil {
		t.states = make([][]float64, len(c.counts))
	}
	if !fields[c.Time].IsNull() {
		t.newest = fields[c.Time].Int()
	}
	for i := range t.states {
		state := fields[c.States+i].Floats()
		t.states[i] = append(slices.Grow(t.states[i][:0], len(state)+2), state...)
	}
}

// add merges an event, or another row's states, and takes its fields if it is the newest. The row has a time.
func (c *counting) add(t *aggregate, row *table.Row) {
	for i, one := range c.counts {
		t.states[i] = one.Merge(t.states[i], row.Fields[c.States+i].Floats(), 1)
	}
	if at := row.Fields[c.Time].Int(); at >= t.newest {
		t.newest, t.score = at, row.Score
		copy(t.fields, row.Fields[:c.Counts])
	}
	if t.pending.open = t.pending.open && row.Fields[c.Until].IsNull(); t.pending.open {
		c.addPending(&t.pending, row)
	}
}

// seal completes the aggregate's fields and score, without what drop says had run out by a time.
func (c *counting) seal(t *aggregate, now int64, drop func(count.Count, []float64, int64) []float64) {
	until := int64(math.MinInt64)
	for i, one := range c.counts {
		until = max(until, one.Until(t.states[i]))
		c.setState(t.fields, i, drop(one, t.states[i], now))
	}
	t.pending.sealed = now
	t.fields[c.Time] = value.OfTime(t.newest)
	t.fields[c.ID] = value.Value{}
	t.fields[c.Until] = value.OfTime(max(until, t.newest-1))
	if c.order >= 0 {
		t.score = t.fields[c.Counts+c.order].Float()
	} else if c.schema.Score == "" {
		t.score = 1
	}
}

func (c *counting) setState(fields []value.Value, i int, state []float64) {
	fields[c.States+i] = value.OfFloats(state)
	fields[c.Counts+i] = value.OfFloat(c.counts[i].Rank(state))
}

// eventID returns the value of an event's tombstone, or "" if it has no _id.
func (c *counting) eventID(event *table.Row) string {
	return eventID(event.Value, event.Fields[c.ID].Str())
}

func eventID(entry, id string) string {
	if id == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(entry + "\x00" + id))
	return string(sum[:12])
}

// eventReader says what each event adds. It is for one goroutine.
type eventReader struct {
	*counting
	filters []*spec.Filter // by count; nil for none
	columns []value.Value  // as the filters read them
	row     table.Row
	clock   int64 // when the batch at hand began
	pairs   []float64
	held    []value.Value // see withPending
	packed  []byte
	entry   aggregate   // of a list
	arena   arena.Arena // for the entry, or in a kv table for the batch

	// For the batch at hand, in a kv table.
	byKey map[string]int // into keys
	keys  []countedKey
	risen []rankNode
}

func (c *counting) newEventReader() (*eventReader, error) {
	columns := spec.ColumnsOf(c.schema)
	r := &eventReader{counting: c, columns: make([]value.Value, len(columns)), pairs: make([]float64, 2*len(c.counts))}
	r.byKey = map[string]int{}
	for _, settings := range c.schema.Counting.Counts {
		filter, err := spec.NewFilter(settings.Where, columns, limits.Default())
		if err != nil {
			return nil, err
		}
		r.filters = append(r.filters, filter)
	}
	return r, nil
}

// read returns an event as a row with a time and states, valid until the next call, or nil if it adds to no count.
// A row that has states already, as in an export, keeps them.
func (r *eventReader) read(event *table.Row, arrival int64) *table.Row {
	r.row = table.Row{Key: event.Key, Value: event.Value, Score: event.Score, Fields: append(r.row.Fields[:0], event.Fields...)}
	fields := r.row.Fields
	if !fields[r.Until].IsNull() {
		r.dateByStates(fields)
		return &r.row
	}
	if fields[r.Time].IsNull() {
		fields[r.Time] = value.OfTime(arrival)
	}
	at, adds := fields[r.Time].Int(), false
	for i := range r.counts {
		pair := r.pairs[2*i:][:0]
		if amount := r.amount(i, at); amount != 0 {
			pair, adds = append(pair, float64(at), amount), true
		}
		fields[r.States+i] = value.OfFloats(pair)
	}
	if !adds {
		return nil
	}
	return &r.row
}

// dateByStates gives a row with states a time, if it has none.
func (r *eventReader) dateByStates(fields []value.Value) {
	if !fields[r.Time].IsNull() {
		return
	}
	newest := 0.0
	for _, v := range fields[r.States:r.Time] {
		if state := v.Floats(); len(state) > 1 {
			newest = max(newest, state[len(state)-2])
		}
	}
	fields[r.Time] = value.OfTime(int64(newest))
}

// amount returns what the row at hand adds to a count.
func (r *eventReader) amount(i int, at int64) float64 {
	amount := 1.0
	if field := r.sums[i]; field >= 0 {
		amount = 0
		if v := r.row.Fields[field]; !v.IsNull() {
			amount = v.Float()
		}
	}
	filter := r.filters[i]
	if filter == nil || amount == 0 {
		return amount
	}
	ids := [...]value.Value{value.OfString(r.row.Key), value.OfString(r.row.Value), value.OfFloat(r.row.Score)}
	firstField := len(r.columns) - len(r.row.Fields)
	copy(r.columns, ids[:firstField])
	copy(r.columns[firstField:], r.row.Fields[:r.Counts])
	filter.SetNow(at)
	if passes, _ := filter.Test(r.columns); !passes { // as in a table's where, what cannot be judged fails
		return 0
	}
	return amount
}

// CountsBetween returns the row that, applied to a table with counts, adds what one of its stored rows has over
// another, which may be nil. It returns nil if they count the same from a time on.
func CountsBetween(s *table.Schema, from, to *table.Row, now time.Time) *table.Row {
	c := newCounting(s)
	from = cmp.Or(from, &table.Row{Fields: make([]value.Value, len(s.Fields))})
	difference, differs := *to, false
	difference.Fields = slices.Clone(to.Fields)
	for i, one := range c.counts {
		before, after := from.Fields[c.States+i].Floats(), to.Fields[c.States+i].Floats()
		differs = differs || one.Differ(after, before, now.UnixMicro())
		state := one.Merge(slices.Clone(after), before, -1)
		difference.Fields[c.States+i] = value.OfFloats(one.Forget(state, now.UnixMicro()))
	}
	if !differs {
		return nil
	}
	return &difference
}
