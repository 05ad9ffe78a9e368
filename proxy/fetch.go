package proxy

import (
	"slices"

	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/simd"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
	"github.com/trawl/trawl/internal/wire"
	"github.com/trawl/trawl/internal/wire/fb"
)

// The slots of a RowsAnswer, a VectorsAnswer and a ListsAnswer.
const (
	rowsFound, rowsColumns       = 0, 1
	vectorsFound, vectorsNumbers = 0, 1
)

const (
	listsLengths = iota
	listsTotals
	listsValues
	listsColumns
	listsNarrow
	listsWide
)

// fetch is a round that reads some keys of a table.
type fetch struct {
	*round
	indexes [][]int32 // by shard, where its keys stand among all
	own     []ids.Handle
}

var indexesKind = arena.NewKind[[]int32]()

// newFetch deals keys out to their shards, and readies the calls to the others.
func (v *view) newFetch(c *table.Call, kind fb.ReadKind, t int, keys []ids.Handle, first int, fields []int) fetch {
	f := fetch{round: v.newRound(c, kind), indexes: indexesKind.Make(c.Arena, v.Count())}
	owners, counts := arena.Dirty[int32](c.Arena, len(keys)), arena.Make[int](c.Arena, v.Count())
	names := arena.Strings.Make(c.Arena, len(keys))
	for i, h := range keys { // apart from the hashing, so that the cache misses overlap
		names[i] = c.IDs.ID(h)
	}
	for i, name := range names {
		// Shards divide parts, so a hash's shard is also that of its part.
		owners[i] = int32(ids.Part(name, v.Count()))
		counts[owners[i]]++
	}
	for shard, count := range counts {
		f.indexes[shard] = arena.Dirty[int32](c.Arena, count)[:0]
	}
	for i, shard := range owners {
		f.indexes[shard] = append(f.indexes[shard], int32(i))
	}
	wanted := arena.Dirty[int32](c.Arena, len(fields))
	for i, field := range fields {
		wanted[i] = int32(field)
	}
	for shard, indexes := range f.indexes {
		if theirs := batch.Gather(c.Arena, keys, indexes); shard == v.shard {
			f.own = theirs
		} else if len(theirs) > 0 {
			f.add(shard, read{table: t, first: first, keys: c.IDs.PackNumbered(c.Arena, theirs), fields: wanted})
		}
	}
	return f
}

// readFound returns a byte for each of n keys, or none if the reply is damaged.
func readFound(reply wire.Table, slot, n int) []byte {
	if found := wire.Vector[byte](reply, slot); reply.Require(len(found) == n) {
		return found
	}
	return nil
}

func (r *rows) fetchFromShards(c *table.Call, keys []ids.Handle, fields []int) ([]bool, []value.Column, error) {
	f := r.view.newFetch(c, fb.ReadKindRows, r.table, keys, 0, fields)
	ownFound, ownColumns, err := r.own().Fetch(c, f.own, fields)
	if err != nil || len(f.own) == len(keys) {
		return ownFound, ownColumns, err
	}
	found, columns := arena.Make[bool](c.Arena, len(keys)), value.Columns.Make(c.Arena, len(fields))
	for i := range columns {
		columns[i] = value.NewColumn(c.Arena, ownColumns[i].Type, len(keys))
		columns[i].Null = batch.Repeat(c.Arena, true, len(keys))
	}
	for row, at := range f.indexes[f.shard] {
		found[at] = ownFound[row]
		for i := range columns {
			columns[i].Set(int(at), ownColumns[i].At(row))
		}
	}
	return found, columns, f.run(nil, func(shard int, reply wire.Table) {
		indexes := f.indexes[shard]
		for row, has := range readFound(reply, rowsFound, len(indexes)) {
			found[indexes[row]] = has != 0
		}
		for i, column := range readColumns(reply, rowsColumns, len(fields), len(indexes)) {
			for row, at := range indexes {
				columns[i].Set(int(at), column.At(c.Arena, row))
			}
		}
	})
}

func putRows(b *wire.Builder, found []bool, columns []value.Column) wire.Offset {
	foundAt, columnsAt := wire.PutVector(b, found), putColumns(b, columns)
	fb.RowsAnswerStart(b.Builder)
	fb.RowsAnswerAddFound(b.Builder, foundAt)
	fb.RowsAnswerAddColumns(b.Builder, columnsAt)
	return fb.RowsAnswerEnd(b.Builder)
}

// vectors is a sharded dense table. Its Nearest is of this server's shard alone. Shards agree
// on Dim, since each sees every update.
type vectors sharded

func (d *vectors) own() table.Vectors { return d.view.View.Vectors(d.table) }

func (d *vectors) Dim() int { return d.own().Dim() }

func (d *vectors) Nearest(c *table.Call, n *table.Nearest) ([][]table.Hit, error) {
	return d.own().Nearest(c, n)
}

func (d *vectors) Fetch(c *table.Call, keys []ids.Handle) ([][]float32, error) {
	f := d.view.newFetch(c, fb.ReadKindVectors, d.table, keys, 0, nil)
	own, err := d.own().Fetch(c, f.own)
	if err != nil || len(f.own) == len(keys) {
		return own, err
	}
	all, dim := table.VectorKind.Make(c.Arena, len(keys)), d.Dim()
	if dim == 0 {
		return all, nil
	}
	for row, at := range f.indexes[f.shard] {
		all[at] = own[row]
	}
	return all, f.run(nil, func(shard int, reply wire.Table) {
		indexes, numbers := f.indexes[shard], wire.Vector[float32](reply, vectorsNumbers)
		for row, has := range readFound(reply, vectorsFound, len(indexes)) {
			if has != 0 && reply.Require(len(numbers) >= dim) {
				all[indexes[row]] = numbers[:dim:dim]
				numbers = numbers[dim:]
			}
		}
	})
}

func putVectors(b *wire.Builder, a *arena.Arena, vectors [][]float32, dim int) wire.Offset {
	found, numbers := arena.Dirty[bool](a, len(vectors)), arena.Dirty[float32](a, len(vectors)*dim)[:0]
	for i, vector := range vectors {
		found[i] = vector != nil
		numbers = append(numbers, vector...)
	}
	foundAt, numbersAt := wire.PutVector(b, found), wire.PutVector(b, numbers)
	fb.VectorsAnswerStart(b.Builder)
	fb.VectorsAnswerAddFound(b.Builder, foundAt)
	fb.VectorsAnswerAddVectors(b.Builder, numbersAt)
	return fb.VectorsAnswerEnd(b.Builder)
}

// lists is a sharded kvv table.
type lists sharded

func (l *lists) Fetch(c *table.Call, keys []ids.Handle, first int, fields []int) ([]table.List, error) {
	f := l.view.newFetch(c, fb.ReadKindLists, l.table, keys, first, fields)
	local := l.view.View.Lists(l.table)
	if len(f.own) == len(keys) {
		return local.Fetch(c, keys, first, fields)
	}
	all := table.ListKind.Make(c.Arena, len(keys))
	none := entryColumns(c.Arena, l.view.Catalog().Schemas[l.table], fields, 0)
	for i := range all {
		all[i].Fields = none // for a shard that does not answer
	}
	err := f.run(nil, func(shard int, reply wire.Table) {
		readLists(c, reply, len(fields), f.indexes[shard], all)
	})
	if err != nil {
		return nil, err
	}
	// These come last, as what their fetch brings into the cache would not outlast the wait.
	own, err := local.Fetch(c, f.own, first, fields)
	for row := range own {
		all[f.indexes[f.shard][row]] = own[row]
	}
	return all, err
}

func entryColumns(a *arena.Arena, schema *table.Schema, fields []int, n int) []value.Column {
	columns := value.Columns.Make(a, len(fields))
	for i, field := range fields {
		columns[i] = value.NewColumn(a, schema.Fields[field].Type, n)
	}
	return columns
}

// putLists writes lists of so many entries in all, with their scores in the narrowest form
// that suits them all.
func putLists(b *wire.Builder, c *table.Call, lists []table.List, entries int, columns []value.Column) wire.Offset {
	lengths, totals := arena.Dirty[uint32](c.Arena, len(lists)), arena.Dirty[uint32](c.Arena, len(lists))
	handles := arena.Dirty[ids.Handle](c.Arena, entries)[:0]
	for i := range lists {
		list := &lists[i]
		for f := range columns {
			for row := range list.Values {
				columns[f].Set(len(handles)+row, list.Fields[f].At(row))
			}
		}
		lengths[i] = uint32(len(list.Values))
		totals[i] = uint32(list.Total)
		handles = append(handles, list.Values...)
	}
	columnsAt, valuesAt := putColumns(b, columns), b.PutPacked(c.IDs.PackNumbered(c.Arena, handles))
	lengthsAt, totalsAt := wire.PutVector(b, lengths), wire.PutVector(b, totals)
	var narrow, wide wire.Offset
	if slices.ContainsFunc(lists, func(l table.List) bool { return l.Wide != nil }) {
		wide = wire.PutVector(b, scoresOf(c.Arena, lists, entries, func(l *table.List) []float64 { return l.Wide }))
	} else if slices.ContainsFunc(lists, func(l table.List) bool { return l.Narrow != nil }) {
		narrow = wire.PutVector(b, scoresOf(c.Arena, lists, entries, func(l *table.List) []float32 { return l.Narrow }))
	}
	fb.ListsAnswerStart(b.Builder)
	fb.ListsAnswerAddLengths(b.Builder, lengthsAt)
	fb.ListsAnswerAddTotals(b.Builder, totalsAt)
	fb.ListsAnswerAddValues(b.Builder, valuesAt)
	fb.ListsAnswerAddColumns(b.Builder, columnsAt)
	fb.ListsAnswerAddNarrowScores(b.Builder, narrow)
	fb.ListsAnswerAddWideScores(b.Builder, wide)
	return fb.ListsAnswerEnd(b.Builder)
}

func scoresOf[F float32 | float64](a *arena.Arena, lists []table.List, entries int, asHeld func(*table.List) []F) []F {
	scores := arena.Dirty[F](a, entries)[:0]
	for i := range lists {
		list := &lists[i]
		if held := asHeld(list); held != nil {
			scores = append(scores, held[:len(list.Values)]...)
			continue
		}
		for row := range list.Values {
			scores = append(scores, F(list.Score(row)))
		}
	}
	return scores
}

// readLists puts a shard's lists at their indexes among all.
func readLists(c *table.Call, reply wire.Table, fields int, indexes []int32, all []table.List) {
	lengths, totals := wire.Vector[uint32](reply, listsLengths), wire.Vector[uint32](reply, listsTotals)
	narrow, wide := wire.Vector[float32](reply, listsNarrow), wire.Vector[float64](reply, listsWide)
	packed := wire.ReadPacked(reply.Table(listsValues))
	values, columns := arena.Dirty[ids.Handle](c.Arena, packed.Len()), value.Columns.Make(c.Arena, fields)
	reply.Require(c.IDs.Unpack(c.Arena, packed, values))
	for i, column := range readColumns(reply, listsColumns, fields, len(values)) {
		columns[i] = column.Values(c.Arena)
	}
	simd.Prefetch(narrow[:min(len(narrow), 2048)])
	scored := (narrow == nil || len(narrow) == len(values)) && (wide == nil || len(wide) == len(values))
	counted := len(lengths) == len(indexes) && len(totals) == len(indexes)
	if !reply.Require(counted && scored) {
		return
	}
	from := 0
	for i, at := range indexes {
		to := from + int(lengths[i])
		if !reply.Require(to <= len(values)) {
			return
		}
		list := &all[at]
		*list = table.List{Values: values[from:to:to], Total: int(totals[i]), Fields: value.Columns.Make(c.Arena, fields)}
		if narrow != nil {
			list.Narrow = narrow[from:to]
		} else if wide != nil {
			list.Wide = wide[from:to]
		}
		for f := range columns {
			list.Fields[f] = columns[f].Slice(from, to)
		}
		from = to
	}
}
