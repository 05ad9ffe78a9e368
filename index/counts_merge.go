package index

import (
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/value"
)

// catchUp adds the pending events to an aggregate that has started from the part's row, and takes their record's fields.
func (c *counting) catchUp(t *aggregate, r *value.Record) {
	if t.pending.count == 0 {
		return
	}
	r.Read(nil, t.fields[:c.Counts])
	c.shape.each(&t.pending, func(at int64, event []byte) {
		for i := range t.states {
			t.states[i] = c.addToState(t.states[i], i, at, event)
		}
		t.newest = max(t.newest, at)
	})
}

// addToState rounds as the event did when it came. It reuses state.
func (c *counting) addToState(state []float64, i int, at int64, event []byte) []float64 {
	if amount := c.shape.amount(event, i); amount != 0 {
		return c.counts[i].Add(state, int64(float64(at)), amount)
	}
	return state
}

// locateStored completes the events of a row, which has a slot. An entry has noSlot.
func (f *files) locateStored(p *pendingEvents, slot uint32) {
	if p.stored && slot != noSlot {
		part := f.partOf(slot)
		p.part, p.number = part.index, slot-part.first
	}
}

// storedField returns a field of the row to which some events add.
func (f *files) storedField(a *arena.Arena, p *pendingEvents, field int) value.Value {
	if !p.stored {
		return value.Value{}
	}
	return f.parts[p.part].Columns[field].At(a, p.number)
}

// mergedState returns the state of a count with the events added, as seal would have left it.
func (f *files) mergedState(a *arena.Arena, p *pendingEvents, i int) []float64 {
	const mostPairs = 64 // more than a window has
	c := f.counting
	stored := f.storedField(a, p, c.States+i).Floats()
	state := append(arena.Dirty[float64](a, len(stored)+2*min(1+len(p.events), mostPairs))[:0], stored...)
	c.shape.each(p, func(at int64, event []byte) { state = c.addToState(state, i, at, event) })
	return c.counts[i].Shorten(state, p.sealed)
}

func (f *files) mergedTime(p *pendingEvents) value.Value {
	newest := p.first
	if stored := f.storedField(nil, p, f.counting.Time); !stored.IsNull() {
		newest = stored.Int()
	}
	f.counting.shape.each(p, func(at int64, _ []byte) { newest = max(newest, at) })
	return value.OfTime(newest)
}

// isMerged reports whether a field is a rank, a state or the time. A record with pending events lacks those, and
// readers merge them.
func (c *counting) isMerged(field int) bool { return c != nil && field >= c.Counts && field <= c.Time }

// mergedField reads a rank, a state or the time of a live row or entry of the overlay.
func (f *files) mergedField(a *arena.Arena, r *value.Record, slot uint32, field int) value.Value {
	if v, has := r.Get(a, field); has {
		return v
	}
	c := f.counting
	p, _ := c.pendingOf(r)
	f.locateStored(&p, slot)
	switch {
	case field == c.Time:
		return f.mergedTime(&p)
	case field >= c.States:
		return value.OfFloats(f.mergedState(a, &p, field-c.States))
	default:
		return value.OfFloat(c.counts[field-c.Counts].Rank(f.mergedState(a, &p, field-c.Counts)))
	}
}

// countField reads a rank, a state or the time of a row that exists.
func (f *files) countField(a *arena.Arena, r row, field int) value.Value {
	if r.part != nil {
		return r.part.Columns[field].At(a, r.number)
	}
	return f.mergedField(a, r.change.record(), r.slot, field)
}

// mergePending turns the fields of any row or entry into those that a part would hold.
func (f *files) mergePending(a *arena.Arena, fields []value.Value, slot uint32) {
	c := f.counting
	if c == nil || fields[c.ID].IsNull() {
		return
	}
	p := c.unpackPending(fields[c.ID], fields[c.Until])
	f.locateStored(&p, slot)
	for i := range c.counts {
		c.setState(fields, i, f.mergedState(a, &p, i))
	}
	fields[c.Time], fields[c.ID] = f.mergedTime(&p), value.Value{}
}
