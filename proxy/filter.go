package proxy

import (
	"math"
	"math/rand/v2"

	"github.com/trawl/trawl/engine/node"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
	"github.com/trawl/trawl/internal/wire"
	"github.com/trawl/trawl/internal/wire/fb"
)

// idsPerPage bounds one answer about a filter.
const idsPerPage = 1 << 14

// cursor is how far a replica's share of a table has come. It means nothing to another replica.
type cursor struct {
	lineage uint64
	changes int
}

// processMark keeps the lineages of different processes apart.
var processMark = rand.Uint64()

// filterPage is a FilterAnswer: whether some ids of one shard pass a filter.
type filterPage struct {
	stale  bool // the replica cannot go on from the cursor that it was sent
	cursor cursor
	keys   []ids.Handle
	pass   []bool

	// Of a whole filter.
	rest bool // whether the ids that no page lists pass
	more bool
	next int // the handle at which the next page starts
}

func cursorOf(own *node.View, t int) cursor {
	progress := own.Progress(t)
	return cursor{progress.Lineage ^ processMark, progress.Changes}
}

// match returns the ids of this shard that pass, whatever that costs, or nil if the table keeps no such sets.
func match(c *table.Call, own *node.View, t int, p *table.Predicate) (*ids.Set, error) {
	if p == nil {
		return nil, wire.ErrDamaged
	}
	return own.Rows(t).Match(c, p, math.MaxInt32)
}

// filterChanges tells of the rows that have changed since a cursor.
func filterChanges(c *table.Call, own *node.View, r *read) (filterPage, error) {
	t, since := r.table, r.cursor
	page := filterPage{cursor: cursorOf(own, t)}
	changes := page.cursor.changes - since.changes
	if page.stale = page.cursor.lineage != since.lineage || changes > 4*idsPerPage; page.stale || changes <= 0 {
		return page, nil
	}
	set, err := match(c, own, t, decodeFilter(r.filter))
	if set == nil {
		return filterPage{stale: true}, err
	}
	page.keys = own.AppendChanged(arena.Dirty[ids.Handle](c.Arena, changes)[:0], t, since.changes)
	page.pass = arena.Dirty[bool](c.Arena, changes)
	for i, h := range page.keys {
		page.pass[i] = set.Has(h)
	}
	return page, nil
}

// wholeFilter lists, from one handle on, the ids that do not fare as one with no row does.
func wholeFilter(c *table.Call, own *node.View, r *read) (filterPage, error) {
	page := filterPage{cursor: cursorOf(own, r.table)}
	if r.cursor != (cursor{}) && r.cursor.lineage != page.cursor.lineage {
		return filterPage{stale: true}, nil
	}
	set, err := match(c, own, r.table, decodeFilter(r.filter))
	if set == nil {
		return filterPage{stale: true}, err
	}
	page.rest, page.keys = set.Rest, arena.Dirty[ids.Handle](c.Arena, idsPerPage)[:0]
	for page.next = r.first; page.next < 64*len(set.Bits) && len(page.keys) < idsPerPage; page.next++ {
		if h := ids.Handle(page.next); set.Has(h) != set.Rest {
			page.keys = append(page.keys, h)
		}
	}
	page.more, page.pass = len(page.keys) == idsPerPage, arena.Dirty[bool](c.Arena, len(page.keys))
	for i := range page.pass {
		page.pass[i] = !set.Rest
	}
	return page, nil
}

// answerFilter does a read of the kind Filter.
func answerFilter(c *table.Call, own *node.View, r *read) (filterPage, error) {
	if r.whole {
		return wholeFilter(c, own, r)
	}
	return filterChanges(c, own, r)
}

// The slots of a FilterAnswer.
const (
	filterStale = iota
	filterLineage
	filterChangeCount
	filterKeys
	filterPass
	filterRest
	filterMore
	filterNext
)

func putFilterPage(b *wire.Builder, c *table.Call, page *filterPage) wire.Offset {
	keys, pass := b.PutPacked(c.IDs.PackNumbered(c.Arena, page.keys)), wire.PutVector(b, page.pass)
	fb.FilterAnswerStart(b.Builder)
	fb.FilterAnswerAddLineage(b.Builder, page.cursor.lineage)
	fb.FilterAnswerAddChanges(b.Builder, uint32(page.cursor.changes))
	fb.FilterAnswerAddKeys(b.Builder, keys)
	fb.FilterAnswerAddPass(b.Builder, pass)
	fb.FilterAnswerAddNext(b.Builder, uint32(page.next))
	fb.FilterAnswerAddStale(b.Builder, page.stale)
	fb.FilterAnswerAddRest(b.Builder, page.rest)
	fb.FilterAnswerAddMore(b.Builder, page.more)
	return fb.FilterAnswerEnd(b.Builder)
}

// readFilterPage returns an empty page if the answer is damaged.
func readFilterPage(c *table.Call, t wire.Table) filterPage {
	packed, pass := wire.ReadPacked(t.Table(filterKeys)), wire.Vector[byte](t, filterPass)
	page := filterPage{
		stale: t.Bool(filterStale), rest: t.Bool(filterRest), more: t.Bool(filterMore),
		cursor: cursor{wire.Scalar[uint64](t, filterLineage), int(wire.Scalar[uint32](t, filterChangeCount))},
		keys:   arena.Dirty[ids.Handle](c.Arena, len(pass)), pass: arena.Dirty[bool](c.Arena, len(pass)),
		next: int(wire.Scalar[uint32](t, filterNext)),
	}
	if !t.Require(packed.Len() == len(pass) && c.IDs.Unpack(c.Arena, packed, page.keys)) {
		return filterPage{}
	}
	for i, passes := range pass {
		page.pass[i] = passes != 0
	}
	return page
}

// The slots of a Predicate.
const (
	predicateTest = iota
	predicateField
	predicateValues
	predicateChildren
)

func encodeFilter(p *table.Predicate) []byte {
	b := wire.NewBuilder()
	b.Finish(putPredicate(b, p))
	return b.Take()
}

func putPredicate(b *wire.Builder, p *table.Predicate) wire.Offset {
	values := b.PutEach(len(p.Values), func(i int) wire.Offset { return b.PutValue("", p.Values[i]) })
	children := b.PutEach(len(p.Children), func(i int) wire.Offset { return putPredicate(b, &p.Children[i]) })
	fb.PredicateStart(b.Builder)
	fb.PredicateAddField(b.Builder, uint32(p.Field))
	fb.PredicateAddValues(b.Builder, values)
	fb.PredicateAddChildren(b.Builder, children)
	fb.PredicateAddTest(b.Builder, byte(p.Test))
	return fb.PredicateEnd(b.Builder)
}

// decodeFilter returns a predicate that points into the message, or nil if that is damaged.
func decodeFilter(message []byte) *table.Predicate {
	const bytesPerKeyByte = 64 // far above what a message takes, and it bounds the depth
	t := wire.Root(message)
	if !t.Require(len(message) <= bytesPerKeyByte*longestFilter) {
		return nil
	}
	if p := readPredicate(t); t.Err() == nil {
		return &p
	}
	return nil
}

func readPredicate(t wire.Table) table.Predicate {
	p := table.Predicate{
		Test: wire.Scalar[table.Test](t, predicateTest), Field: int(wire.Scalar[uint32](t, predicateField)),
		Children: wire.Tables(t, predicateChildren, readPredicate),
		Values: wire.Tables(t, predicateValues, func(t wire.Table) value.Value {
			if column := wire.ReadColumn(t); t.Require(column.Len == 1) {
				return column.At(nil, 0)
			}
			return value.Value{}
		}),
	}
	t.Require(p.Test <= table.Between && (p.Test != table.Not || len(p.Children) == 1) &&
		(p.Test != table.Between || len(p.Values) == 2))
	return p
}
