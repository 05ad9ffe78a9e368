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
)

// The slots of the reply to a fetch. Slot 0 is a failure, as in every reply.
const (
	fetchedFound   = iota + 1 // rows and vectors: whether each key has one
	fetchedColumns            // of rows, or of the entries of all lists end to end
	fetchedLengths            // lists: how many entries each gives, and how many it has
	fetchedValues
	fetchedNarrow // the scores of entries, or vectors end to end
	fetchedWide
)

// fetch is a step that reads some keys of a table.
type fetch struct {
	*step
	places [][]int32 // by shard, where its keys stand among all
	own    []ids.Handle
}

var placesKind = arena.NewKind[[]int32]()

// newFetch deals keys out to their shards, and readies the calls to the others.
func (v *view) newFetch(c *table.Call, k kind, t int, keys []ids.Handle, first int, fields []int) fetch {
	f := fetch{step: v.newStep(c, k), places: placesKind.Make(c.Arena, v.shards())}
	owners, counts := arena.Dirty[int32](c.Arena, len(keys)), arena.Make[int](c.Arena, v.shards())
	for i, h := range keys {
		// Shards divide parts, so a hash's shard is also that of its part.
		owners[i] = int32(ids.Part(c.IDs.ID(h), v.shards()))
		counts[owners[i]]++
	}
	for shard, count := range counts {
		f.places[shard] = arena.Dirty[int32](c.Arena, count)[:0]
	}
	for i, shard := range owners {
		f.places[shard] = append(f.places[shard], int32(i))
	}
	wanted := arena.Dirty[int32](c.Arena, len(fields))
	for i, field := range fields {
		wanted[i] = int32(field)
	}
	for shard, places := range f.places {
		if theirs := batch.Gather(c.Arena, keys, places); shard == v.shard {
			f.own = theirs
		} else if len(theirs) > 0 {
			packed, b := ids.Packed{Keys: arena.Dirty[uint64](c.Arena, len(theirs))[:0]}, wire.NewBuilder()
			c.IDs.Pack(&packed, theirs)
			f.send(b, shard, t, first, [callSlots]wire.Offset{callKeys: putPacked(b, packed), callFields: wire.PutVector(b, wanted)})
		}
	}
	return f
}

// readFound returns a byte for each of n keys, or none if the reply is damaged.
func readFound(reply wire.Table, n int) []byte {
	if found := wire.Vector[byte](reply, fetchedFound); reply.Require(len(found) == n) {
		return found
	}
	return nil
}

// rows is a sharded kv table. Its Search is of this node's shard alone.
type rows struct {
	table.Rows
	view  *view
	table int
}

// Match gives no set, so operators rank first, and fetch the fields of the best alone.
func (*rows) Match(*table.Call, *table.Predicate, int) (*ids.Set, error) { return nil, nil }

func (r *rows) Fetch(c *table.Call, keys []ids.Handle, fields []int) ([]bool, []value.Column, error) {
	f := r.view.newFetch(c, fetchRows, r.table, keys, 0, fields)
	ownFound, ownColumns, err := r.Rows.Fetch(c, f.own, fields)
	if err != nil || len(f.own) == len(keys) {
		return ownFound, ownColumns, err
	}
	found, columns := arena.Make[bool](c.Arena, len(keys)), value.Columns.Make(c.Arena, len(fields))
	for i := range columns {
		columns[i] = value.NewColumn(c.Arena, ownColumns[i].Type, len(keys))
		columns[i].Null = batch.Repeat(c.Arena, true, len(keys))
	}
	for row, at := range f.places[f.shard] {
		found[at] = ownFound[row]
		for i := range columns {
			columns[i].Set(int(at), ownColumns[i].At(row))
		}
	}
	return found, columns, f.take(nil, func(shard int, reply wire.Table) {
		places := f.places[shard]
		for row, has := range readFound(reply, len(places)) {
			found[places[row]] = has != 0
		}
		for i, column := range readColumns(reply, fetchedColumns, len(fields), len(places)) {
			for row, at := range places {
				columns[i].Set(int(at), column.At(c.Arena, row))
			}
		}
	})
}

func putRows(b *wire.Builder, found []bool, columns []value.Column) wire.Offset {
	return b.PutTable([]wire.Offset{fetchedFound: wire.PutVector(b, found), fetchedColumns: putColumns(b, columns)})
}

// vectors is a sharded dense table. Its Nearest is of this node's shard alone. Shards agree
// on Dim, since each sees every update.
type vectors struct {
	table.Vectors
	view  *view
	table int
}

func (d *vectors) Fetch(c *table.Call, keys []ids.Handle) ([][]float32, error) {
	f := d.view.newFetch(c, fetchVectors, d.table, keys, 0, nil)
	own, err := d.Vectors.Fetch(c, f.own)
	if err != nil || len(f.own) == len(keys) {
		return own, err
	}
	all, dim := table.VectorKind.Make(c.Arena, len(keys)), d.Dim()
	if dim == 0 {
		return all, nil
	}
	for row, at := range f.places[f.shard] {
		all[at] = own[row]
	}
	return all, f.take(nil, func(shard int, reply wire.Table) {
		places, numbers := f.places[shard], wire.Vector[float32](reply, fetchedNarrow)
		for row, has := range readFound(reply, len(places)) {
			if has != 0 && reply.Require(len(numbers) >= dim) {
				all[places[row]], numbers = numbers[:dim:dim], numbers[dim:]
			}
		}
	})
}

func putVectors(b *wire.Builder, a *arena.Arena, vectors [][]float32, dim int) wire.Offset {
	found, numbers := arena.Dirty[bool](a, len(vectors)), arena.Dirty[float32](a, len(vectors)*dim)[:0]
	for i, vector := range vectors {
		found[i], numbers = vector != nil, append(numbers, vector...)
	}
	return b.PutTable([]wire.Offset{fetchedFound: wire.PutVector(b, found), fetchedNarrow: wire.PutVector(b, numbers)})
}

// lists is a sharded kvv table.
type lists struct {
	view  *view
	table int
}

func (l *lists) Fetch(c *table.Call, keys []ids.Handle, first int, fields []int) ([]table.List, error) {
	f := l.view.newFetch(c, fetchLists, l.table, keys, first, fields)
	local := l.view.View.Lists(l.table)
	if len(f.own) == len(keys) {
		return local.Fetch(c, keys, first, fields)
	}
	all, none := table.ListKind.Make(c.Arena, len(keys)), entryColumns(c.Arena, l.view.Catalog().Schemas[l.table], fields, 0)
	for i := range all {
		all[i].Fields = none // for a shard that does not answer
	}
	if err := f.take(nil, func(shard int, reply wire.Table) { readLists(c, reply, len(fields), f.places[shard], all) }); err != nil {
		return nil, err
	}
	// These come last, as what their fetch brings into the cache would not outlast the wait.
	own, err := local.Fetch(c, f.own, first, fields)
	for row := range own {
		all[f.places[f.shard][row]] = own[row]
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
	lengths, values := arena.Dirty[uint32](c.Arena, 2*len(lists)), ids.Packed{Keys: arena.Dirty[uint64](c.Arena, entries)[:0]}
	for i := range lists {
		list := &lists[i]
		for f := range columns {
			for row := range list.Values {
				columns[f].Set(len(values.Keys)+row, list.Fields[f].At(row))
			}
		}
		lengths[2*i], lengths[2*i+1] = uint32(len(list.Values)), uint32(list.Total)
		c.IDs.Pack(&values, list.Values)
	}
	slots := [...]wire.Offset{fetchedColumns: putColumns(b, columns), fetchedLengths: wire.PutVector(b, lengths), fetchedValues: putPacked(b, values), fetchedWide: 0}
	if slices.ContainsFunc(lists, func(l table.List) bool { return l.Wide != nil }) {
		slots[fetchedWide] = wire.PutVector(b, scoresOf(c.Arena, lists, entries, func(l *table.List) []float64 { return l.Wide }))
	} else if slices.ContainsFunc(lists, func(l table.List) bool { return l.Narrow != nil }) {
		slots[fetchedNarrow] = wire.PutVector(b, scoresOf(c.Arena, lists, entries, func(l *table.List) []float32 { return l.Narrow }))
	}
	return b.PutTable(slots[:])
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

// readLists puts a shard's lists in their places among all.
func readLists(c *table.Call, reply wire.Table, fields int, places []int32, all []table.List) {
	lengths, packed := wire.Vector[uint32](reply, fetchedLengths), readPacked(reply.Table(fetchedValues))
	narrow, wide := wire.Vector[float32](reply, fetchedNarrow), wire.Vector[float64](reply, fetchedWide)
	values, columns := arena.Dirty[ids.Handle](c.Arena, len(packed.Keys)), value.Columns.Make(c.Arena, fields)
	for i, column := range readColumns(reply, fetchedColumns, fields, len(values)) {
		columns[i] = column.Values(c.Arena)
	}
	simd.Prefetch(narrow[:min(len(narrow), 2048)])
	scored := (narrow == nil || len(narrow) == len(values)) && (wide == nil || len(wide) == len(values))
	if !reply.Require(len(lengths) == 2*len(places) && scored && c.IDs.Unpack(packed, values)) {
		return
	}
	from := 0
	for i, at := range places {
		to := from + int(lengths[2*i])
		if !reply.Require(to <= len(values)) {
			return
		}
		list := &all[at]
		*list = table.List{Values: values[from:to:to], Total: int(lengths[2*i+1]), Fields: value.Columns.Make(c.Arena, fields)}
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
