package index

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"unsafe"

	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

// The states of all its counts may be a hundred times the size of an event. So a row or entry of the overlay that has
// had few events holds just those, and readers merge them into the states that its part has, if any. Its record then
// has no ranks, states or time. The events are in the field of the _id, which is otherwise never stored.

// A row gets its states once they take at most stateBytesPerEvent for each of its events. The first rows that have had
// busyEvents get them sooner, up to mostBusyBytes in an overlay, as they are the ones that requests read most.
var stateBytesPerEvent, busyEvents, mostBusyBytes = 48, 4, 2 << 20

// pendingEvents is the events of a row or entry that are not merged into its states.
type pendingEvents struct {
	stored bool  // a part has those; else it had none
	sealed int64 // the time by which the states forget what has run out
	first  int64 // the time of the first event

	// Where the stored states lie. For a row these are not packed, as its slot tells, and so rows that have had the
	// same events share a record.
	part   int
	number uint32

	// Each event is a bit for each count that has a where, and a varint for each field that is summed. Between two
	// events is the difference of their times.
	events []byte

	// Only while events are added.
	open  bool // false once the row holds its states, or has been given those of an export
	count int
	last  int64
}

// eventShape says what a pending event holds for each count.
type eventShape struct {
	whereBits []int // by count; -1 for one with no where
	maskBytes int
	summed    []int // the fields
	amounts   []int // by count, the index into summed; -1 for one that adds 1
}

func newEventShape(counts []table.Count, sums []int) (s eventShape) {
	wheres := 0
	for i, field := range sums {
		s.whereBits = append(s.whereBits, -1)
		if counts[i].Where != "" {
			s.whereBits[i] = wheres
			wheres++
		}
		if field >= 0 && !slices.Contains(s.summed, field) {
			s.summed = append(s.summed, field)
		}
		s.amounts = append(s.amounts, slices.Index(s.summed, field))
	}
	s.maskBytes = (wheres + 7) / 8
	return s
}

// amount returns what a pending event adds to a count.
func (s *eventShape) amount(event []byte, i int) float64 {
	if at := s.whereBits[i]; at >= 0 && event[at/8]>>(at%8)&1 == 0 {
		return 0
	}
	if s.amounts[i] < 0 {
		return 1
	}
	reversed, _ := binary.Uvarint(event[varintsEnd(event, s.maskBytes, s.amounts[i]):])
	return math.Float64frombits(bits.ReverseBytes64(reversed))
}

// varintsEnd returns the offset after n varints that start at another.
func varintsEnd(data []byte, at, n int) int {
	for ; n > 0; at++ {
		if data[at] < 0x80 {
			n--
		}
	}
	return at
}

// each yields the time and bytes of the events, of which there is at least one, in the order of their arrival.
func (s *eventShape) each(p *pendingEvents, yield func(at int64, event []byte)) {
	for at, rest := p.first, p.events; ; {
		end := varintsEnd(rest, s.maskBytes, len(s.summed))
		if yield(at, rest[:end]); end == len(rest) {
			return
		}
		step, size := binary.Varint(rest[end:])
		at, rest = at+step, rest[end+size:]
	}
}

// next starts an event, whose bytes the caller appends.
func (p *pendingEvents) next(at int64) {
	if p.count == 0 {
		p.first = at
	} else {
		p.events = binary.AppendVarint(p.events, at-p.last)
	}
	p.count, p.last = p.count+1, at
}

// addPending takes an event as eventReader.read gives it.
func (c *counting) addPending(p *pendingEvents, event *table.Row) {
	p.next(event.Fields[c.Time].Int())
	mask := len(p.events)
	p.events = append(p.events, make([]byte, c.shape.maskBytes)...)
	for i, at := range c.shape.whereBits {
		if at >= 0 && event.Fields[c.States+i].Len() > 0 {
			p.events[mask+at/8] |= 1 << (at % 8)
		}
	}
	for _, field := range c.shape.summed { // a round number ends in zero bytes
		p.events = binary.AppendUvarint(p.events, bits.ReverseBytes64(math.Float64bits(event.Fields[field].Float())))
	}
}

// packPending gives the times as differences from the row's _until, which are short. It appends to dst.
func (c *counting) packPending(dst []byte, p *pendingEvents, until int64) []byte {
	switch {
	case !p.stored:
		dst = append(dst, 0)
	case c.schema.Kind == table.KV:
		dst = append(dst, 1)
	default:
		dst = binary.AppendUvarint(binary.AppendUvarint(dst, uint64(p.part+1)), uint64(p.number))
	}
	dst = binary.AppendUvarint(dst, uint64(until-p.sealed))
	return append(binary.AppendVarint(dst, p.first-p.sealed), p.events...)
}

// unpackPending borrows from packed.
func (c *counting) unpackPending(packed, until value.Value) (p pendingEvents) {
	rest := unsafe.Slice(unsafe.StringData(packed.Str()), len(packed.Str()))
	next := func() uint64 {
		n, size := binary.Uvarint(rest)
		rest = rest[size:]
		return n
	}
	part := int(next())
	if p.stored = part > 0; p.stored && c.schema.Kind != table.KV {
		p.part, p.number = part-1, uint32(next())
	}
	p.sealed = until.Int() - int64(next())
	after, size := binary.Varint(rest)
	p.first, p.events = p.sealed+after, rest[size:]
	return p
}

// pendingOf reports false for a record that has its states.
func (c *counting) pendingOf(r *value.Record) (pendingEvents, bool) {
	packed, has := r.Get(nil, c.ID)
	if !has {
		return pendingEvents{}, false
	}
	until, _ := r.Get(nil, c.Until)
	return c.unpackPending(packed, until), true
}

// resume makes p ready for more events of a row or entry: one that a record of the overlay holds, or else a part,
// or neither.
func (c *counting) resume(p *pendingEvents, r *value.Record, stored *heldPart, number uint32) {
	own := p.events[:0]
	*p = pendingEvents{}
	if r != nil {
		var has bool
		if *p, has = c.pendingOf(r); !has {
			p.events = own
			return
		}
		c.shape.each(p, func(at int64, _ []byte) { p.count, p.last = p.count+1, at })
	} else if stored != nil {
		p.stored, p.part, p.number = true, stored.index, number
	}
	p.events, p.open = append(own, p.events...), true
}

// heldFields returns the fields that the overlay holds for a sealed aggregate, valid until the next call.
func (r *eventReader) heldFields(t *aggregate, busyBytes *int) []value.Value {
	if !t.pending.open {
		return t.fields
	}
	const countBytes = 32 // of a record, besides the pairs
	size := 0
	for _, state := range t.states {
		size += countBytes + 8*len(state)
	}
	if size <= stateBytesPerEvent*t.pending.count {
		return t.fields
	}
	if t.pending.count >= busyEvents && *busyBytes+size <= mostBusyBytes {
		*busyBytes += size
		return t.fields
	}
	return r.withPending(t.fields, &t.pending)
}

// withPending returns a row's fields with some events in the place of its states, valid until the next call.
func (r *eventReader) withPending(fields []value.Value, p *pendingEvents) []value.Value {
	r.held = append(r.held[:0], fields...)
	clear(r.held[r.Counts:r.ID])
	r.packed = r.packPending(r.packed[:0], p, fields[r.Until].Int())
	r.held[r.ID] = value.OfString(unsafe.String(unsafe.SliceData(r.packed), len(r.packed)))
	return r.held
}
