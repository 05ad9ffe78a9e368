package index

import (
	"context"
	"runtime/debug"
	"slices"

	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/simd"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

// keyed is a slot with its key.
type keyed struct {
	key  string
	slot uint32
}

// iterator reads whole keys in order, for an export or a fold.
type iterator struct {
	*Snapshot
	known   ids.Snapshot
	scratch arena.Arena
	rows    []table.Row

	// In a fold of lists, unless nil: what the writer has noted of each handle, and of the values of rows.
	notes    []uint32
	rowNotes []*uint32
}

func (s *Snapshot) newIterator() *iterator {
	return &iterator{Snapshot: s, known: s.dictionary.Snapshot()}
}

func (w *iterator) keyedSlot(slot uint32) keyed { return keyed{w.key(&w.known, slot), slot} }

// inOrder yields the slots of some parts, and some added ones, in the order of their keys.
func (f *files) inOrder(parts []*heldPart, added []keyed, keyedSlot func(uint32) keyed, yield func(keyed) error) error {
	lastFirst := func(a, b keyed) int { return ids.Compare(b.key, a.key) }
	slices.SortFunc(added, lastFirst)
	var heads []keyed // the next slot of each part, and the next added one
	push := func(k keyed) {
		at, _ := slices.BinarySearchFunc(heads, k, lastFirst)
		heads = slices.Insert(heads, at, k)
	}
	pushAdded := func() {
		if n := len(added) - 1; n >= 0 {
			push(added[n])
			added = added[:n]
		}
	}
	pushAdded()
	for _, p := range parts {
		if p.Rows > 0 {
			push(keyedSlot(p.first))
		}
	}
	for len(heads) > 0 {
		k := heads[len(heads)-1]
		heads = heads[:len(heads)-1]
		if err := yield(k); err != nil {
			return err
		}
		if k.slot >= f.partSlots {
			pushAdded()
		} else if p := f.partOf(k.slot); int(k.slot+1-p.first) < p.Rows {
			push(keyedSlot(k.slot + 1))
		}
	}
	return nil
}

// read returns a key's row or entries, if any. They are valid until the next call.
func (w *iterator) read(k keyed) []table.Row {
	w.scratch.Reset()
	w.rows, w.rowNotes = w.rows[:0], w.rowNotes[:0]
	switch r := w.rowAt(k.slot); {
	case !r.exists():
	case w.schema.Kind == table.KVV && r.part != nil:
		w.readEntries(k.key, r.part, r.number)
	case w.schema.Kind == table.KVV:
		l, width := r.change.list, len(w.schema.Fields)
		for i := range l.values {
			w.rows = append(w.rows, table.Row{Key: k.key, Score: l.score(i), Fields: l.fields[i*width:][:width]})
		}
		w.setValues(l.values)
	case r.part != nil:
		w.rows = append(w.rows, table.Row{Key: k.key, Vector: r.vector(), Fields: w.partFields(r.part, r.number)})
	default:
		fields := value.Values.Make(&w.scratch, len(w.schema.Fields))
		for i := range fields {
			fields[i] = r.change.field(&w.scratch, i)
		}
		w.rows = append(w.rows, table.Row{Key: k.key, Vector: r.vector(), Fields: fields})
	}
	return w.rows
}

func (w *iterator) partFields(p *heldPart, row uint32) []value.Value {
	fields := value.Values.Make(&w.scratch, len(w.schema.Fields))
	p.ReadFields(&w.scratch, row, fields)
	return fields
}

func (w *iterator) readEntries(key string, p *heldPart, row uint32) {
	from, to := p.Starts.Span(row)
	for i := uint32(from); i < uint32(to); i++ {
		entry := table.Row{Key: key, Score: p.Scores.At(i), Fields: w.partFields(p, i)}
		if w.disk {
			entry.Value = p.Values.At(i)
		}
		w.rows = append(w.rows, entry)
	}
	if !w.disk {
		w.setValues(w.valueHandles[p.index][from:to]) // the file's ids stay out of memory
	}
}

func (w *iterator) setValues(handles []ids.Handle) {
	for i, h := range handles {
		w.rows[i].Value = w.known.ID(h)
	}
	if w.notes != nil {
		for _, h := range handles {
			simd.Prefetch(w.notes[h : h+1])
			w.rowNotes = append(w.rowNotes, &w.notes[h])
		}
	}
}

// Each visits every row in the order of keys, and a list's entries best first. The row is valid during the call.
func (s *Snapshot) Each(ctx context.Context, visit func(*table.Row) error) (err error) {
	defer fault.CatchMapped(&err, debug.SetPanicOnFault(true))
	w := s.newIterator()
	added := make([]keyed, len(s.added))
	for i := range added {
		added[i] = w.keyedSlot(s.partSlots + uint32(i))
	}
	return w.inOrder(s.parts, added, w.keyedSlot, func(k keyed) error {
		rows := w.read(k)
		for i := range rows {
			if err := visit(&rows[i]); err != nil {
				return err
			}
		}
		return ctx.Err()
	})
}
