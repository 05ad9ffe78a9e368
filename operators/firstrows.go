package operators

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/bit"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

// sortRow is a row or a candidate with the values that it sorts by.
type sortRow struct {
	keys  []value.Value
	id    table.Key
	score float64
	index int32 // among those that it was offered with
}

// firstRows keeps the first k rows that sort after a position. Its memory does not depend on where that is.
type firstRows struct {
	x          *op.Context
	keys       []*op.Expr
	descending []bool
	k          int
	after      *sortRow

	memory *arena.Arena // that outlasts the blocks of a search
	rows   []*sortRow   // the first k of them, then those offered since; the capacity holds rows to reuse
	last   *sortRow     // once k rows are known, what another must come before
}

var (
	firstRowsKind = arena.NewKind[firstRows]()
	sortRows      = arena.NewKind[sortRow]()
	sortRowLists  = arena.NewKind[*sortRow]()
)

// compareValues orders two values of one type, of which neither is null.
func compareValues(a, b value.Value) int {
	switch a.Type() {
	case value.Int, value.Time:
		return cmp.Compare(a.Int(), b.Int())
	case value.Float:
		return cmp.Compare(a.Float(), b.Float())
	case value.String:
		return strings.Compare(a.Str(), b.Str())
	case value.Bool:
		return bit.Of(a.Bool()) - bit.Of(b.Bool())
	}
	for i := range min(a.Len(), b.Len()) {
		if c := compareValues(a.At(i), b.At(i)); c != 0 {
			return c
		}
	}
	return cmp.Compare(a.Len(), b.Len())
}

func (f *firstRows) compareKey(key int, a, b value.Value) int {
	switch {
	case a.IsNull() || b.IsNull():
		return bit.Of(a.IsNull()) - bit.Of(b.IsNull())
	case f.descending[key]:
		return compareValues(b, a)
	}
	return compareValues(a, b)
}

func (f *firstRows) compare(a, b *sortRow) int {
	for key := range a.keys {
		if c := f.compareKey(key, a.keys[key], b.keys[key]); c != 0 {
			return c
		}
	}
	if a.id.ID == "" && b.id.ID == "" {
		return f.x.IDs.Compare(a.id.Handle, b.id.Handle)
	}
	return ids.Compare(f.idOf(a), f.idOf(b))
}

func (f *firstRows) idOf(row *sortRow) string {
	if row.id.ID != "" {
		return row.id.ID
	}
	return f.x.IDs.ID(row.id.Handle)
}

// offerSubject takes the rows whose score is not NaN.
func (f *firstRows) offerSubject(rows op.Subject) error {
	x := f.x
	id := func(i int) table.Key { return table.Key{Handle: rows.IDs[i]} }
	if rows.Block != nil {
		id = rows.Block.Key
	}
	return f.offer(rows.Scores, id, func(key int) (value.Column, error) { return x.Eval(f.keys[key], rows) })
}

// offerSummary takes what summary gave on some shard.
func (f *firstRows) offerSummary(b *batch.Batch) error {
	return f.offer(b.Scores, func(i int) table.Key { return table.Key{Handle: b.IDs[i]} },
		func(key int) (value.Column, error) { return b.Columns[key].Values, nil })
}

// offer rules out most rows by their first key, and asks for the other keys only if one is left.
func (f *firstRows) offer(scores []float64, id func(int) table.Key, column func(key int) (value.Column, error)) error {
	leading, err := column(0)
	if err != nil {
		return err
	}
	columns := append(value.Columns.Make(f.x.Arena, len(f.keys))[:0], leading)
	row := sortRow{keys: value.Values.Make(f.x.Arena, len(f.keys))}
	// Backwards, as the latest rows are the most often wanted, and ids tend to grow with time.
	for i := len(scores) - 1; i >= 0; i-- {
		if v := leading.At(i); math.IsNaN(scores[i]) || f.last != nil && f.compareKey(0, v, f.last.keys[0]) > 0 ||
			f.after != nil && f.compareKey(0, v, f.after.keys[0]) < 0 {
			continue
		}
		for key := range f.keys {
			if key == len(columns) {
				next, err := column(key)
				if err != nil {
					return err
				}
				columns = append(columns, next)
			}
			row.keys[key] = columns[key].At(i)
		}
		row.id, row.score, row.index = id(i), scores[i], int32(i)
		if (f.last == nil || f.compare(&row, f.last) < 0) && (f.after == nil || f.compare(&row, f.after) > 0) {
			if err := f.keep(&row); err != nil {
				return err
			}
		}
	}
	return f.x.Work(len(scores) + 1)
}

// keep copies a row, whose keys last only as long as its block.
func (f *firstRows) keep(row *sortRow) error {
	if len(f.rows) == cap(f.rows) {
		f.grow()
	}
	f.rows = f.rows[:len(f.rows)+1]
	kept := f.rows[len(f.rows)-1]
	for key, v := range row.keys {
		kept.keys[key] = v.Clone()
	}
	kept.id, kept.score, kept.index = row.id, row.score, row.index
	if len(f.rows) >= 2*f.k {
		f.trim()
	} else if f.last == nil && len(f.rows) <= f.k {
		return f.x.Spend(1)
	}
	return nil
}

// grow doubles the rows that can be held.
func (f *firstRows) grow() {
	const fewest, mostInArena = 16, 1024
	held, width := len(f.rows), len(f.keys)
	if held >= mostInArena {
		f.memory = nil // whose growth would count against limits.scratch_bytes
	}
	more := sortRows.Make(f.memory, max(held, fewest))
	keys := value.Values.Make(f.memory, len(more)*width)
	all := sortRowLists.Make(f.memory, held+len(more))
	copy(all, f.rows)
	for i := range more {
		more[i].keys = keys[i*width:][:width]
		all[held+i] = &more[i]
	}
	f.rows = all[:held]
}

// trim sorts the rows and keeps the first k.
func (f *firstRows) trim() {
	slices.SortFunc(f.rows, f.compare)
	if f.k > 0 && len(f.rows) >= f.k {
		f.rows = f.rows[:f.k]
		f.last = f.rows[f.k-1]
	}
}

// batch returns the first rows as new candidates.
func (f *firstRows) batch() *batch.Batch {
	f.trim()
	a := f.x.Arena
	b := batch.New(a, arena.Dirty[ids.Handle](a, len(f.rows)), arena.Dirty[float64](a, len(f.rows)))
	for i, row := range f.rows {
		b.IDs[i], b.Scores[i] = row.id.Handle, row.score
		if row.id.ID != "" {
			b.IDs[i] = f.x.IDs.Handle(row.id.ID)
		}
	}
	return b
}

// summary is batch with a column for each key.
func (f *firstRows) summary() *batch.Batch {
	b := f.batch()
	for key, by := range f.keys {
		column := value.NewColumn(f.x.Arena, by.Type(), b.Len())
		for i, row := range f.rows {
			column.Set(i, row.keys[key])
		}
		b.AddColumn(f.x.Arena, "key", column)
	}
	return b
}
