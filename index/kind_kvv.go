package index

import (
	"context"
	"math"
	"slices"

	"github.com/trawl/trawl/index/internal/part"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/simd"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

// kvv is a snapshot as table.Lists.
type kvv struct{ *Snapshot }

// Lists returns the reader of a kvv table, and nil for another kind.
func (s *Snapshot) Lists() table.Lists {
	if s.schema.Kind != table.KVV {
		return nil
	}
	return kvv{s}
}

type kvvKind struct{}

func (kvvKind) layout() part.Layout { return part.KVV{} }

func (kvvKind) warm(ctx context.Context, b *base) (err error) {
	b.lists = make([]warmLists, len(b.parts))
	for i := 0; i < len(b.parts) && err == nil; i++ {
		b.lists[i], err = b.warmListsOf(ctx, b.parts[i])
	}
	return err
}

func (kvvKind) start(*Snapshot) {}

func (kvvKind) check(s *part.ResolvedSchema, u *table.Update, dim int) (int, error) {
	if u.Op != table.Replace {
		return s.CheckRow(&u.Row, dim)
	}
	for i := range u.Entries.Len() {
		if err := part.CheckID("value", u.Entries.Value(i)); err != nil {
			return dim, err
		}
	}
	return dim, nil
}

// apply takes each key's updates together, so that its list is copied once.
func (kvvKind) apply(a *applier, batch []table.Update) {
	following := make([]int, len(batch)) // the next update of the same key, or 0
	first := make(map[string]int, len(batch))
	for i := len(batch) - 1; i >= 0; i-- {
		following[i] = first[batch[i].Key]
		first[batch[i].Key] = i
	}
	e := newListEditor(a)
	for i := range batch {
		if first[batch[i].Key] != i {
			continue
		}
		t, held := a.locateKey(batch[i].Key)
		if !held {
			continue
		}
		e.load(&t)
		before, updates := e.len(), 1
		for next := following[i]; next != 0 && updates < longAfterUpdates; next = following[next] {
			updates++
		}
		e.expect(updates)
		e.apply(batch, i)
		for next := following[i]; next != 0; next = following[next] {
			e.apply(batch, next)
		}
		if e.dirty {
			a.put(&t, e.finish())
			a.entryCount += int64(e.len() - before)
		}
	}
}

func (kvvKind) read(it *iterator, key string, r row) {
	it.list.fields = it.list.fields[:0]
	it.loadList(&it.list, r, math.MaxInt)
	it.readEntries(key)
}

// entriesAtOnce is how many entries of a list an iterator turns into rows.
var entriesAtOnce = 512

func (it *iterator) readEntries(key string) {
	l, from := &it.list, it.listed
	it.listed += min(len(l.values)-from, it.atOnce)
	for i := from; i < it.listed; i++ {
		entry := table.Row{Key: key, Score: l.scores[i], Fields: value.Values.Make(&it.scratch, len(it.schema.Fields))}
		l.readFields(&it.scratch, i, entry.Fields)
		it.mergePending(&it.scratch, entry.Fields, noSlot)
		if it.disk {
			entry.Value = it.entryID(&it.known, l, i)
		}
		it.rows = append(it.rows, entry)
	}
	if !it.disk {
		it.setValues(l.values[from:it.listed]) // the file's ids stay out of memory
	}
}

func (it *iterator) setValues(handles []ids.Handle) {
	for i, h := range handles {
		it.rows[i].Value = it.known.ID(h)
	}
	if it.notes != nil {
		it.rowNotes = slices.Grow(it.rowNotes, len(handles))
		for _, h := range handles {
			simd.Prefetch(it.notes[h : h+1])
			it.rowNotes = append(it.rowNotes, &it.notes[h])
		}
	}
}

// mostUnindexed sets no bound, as lists have no index to fall behind.
func (kvvKind) mostUnindexed(*part.ResolvedSchema, int64) int64 { return math.MaxInt64 }
