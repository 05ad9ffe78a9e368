package index

import (
	"math"
	"math/bits"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/bit"
	"github.com/trawl/trawl/internal/base/simd"
	"github.com/trawl/trawl/internal/base/value"
)

const rankFanoutBits, rankFanout = 4, 1 << 4

// rankTree holds, for one count of a kv table, a rank that none of every rankFanout slots has exceeded, and above those
// the highest of every rankFanout, level by level up to one. Ranks only rise until a fold makes a new tree, so one that
// a later snapshot has raised still holds for an earlier one, and they all share it. Level 0 is left empty, as a slot's
// own rank is in its row. So the tree is small enough to stay in cache.
// It grows by pages, so that growing copies no cells, and has the levels for any number of slots from the start.
type rankTree [][]*rankPage

const rankLevels, rankPageCells = 1 + 32/rankFanoutBits, 256

type rankPage [rankPageCells]atomic.Uint64

func newRankPage() *rankPage {
	page := new(rankPage)
	for i := range page {
		page[i].Store(math.Float64bits(math.Inf(-1)))
	}
	return page
}

// withRoom returns a tree for so many slots, which shares the pages of t. That may be nil.
func (t rankTree) withRoom(slots int) rankTree {
	if t != nil && slots < len(t[1])*rankPageCells*rankFanout {
		return t
	}
	larger := make(rankTree, rankLevels)
	copy(larger, t)
	for level := 1; level < rankLevels; level++ {
		larger[level] = slices.Clip(larger[level])
		for len(larger[level])*rankPageCells <= slots>>(level*rankFanoutBits) {
			larger[level] = append(larger[level], newRankPage())
		}
	}
	return larger
}

func (t rankTree) cell(level int, i uint32) *atomic.Uint64 {
	return &t[level][i/rankPageCells][i%rankPageCells]
}

func (t rankTree) at(level int, i uint32) float64 {
	return math.Float64frombits(t.cell(level, i).Load())
}

// raise goes down from the first level that is high enough. So no cell is ever below one under it, whoever else raises.
func (t rankTree) raise(slot uint32, rank float64) {
	level := 1
	for level < len(t) && t.at(level, slot>>(level*rankFanoutBits)) < rank {
		level++
	}
	for level--; level > 0; level-- {
		cell := t.cell(level, slot>>(level*rankFanoutBits))
		for old := cell.Load(); math.Float64frombits(old) < rank; old = cell.Load() {
			cell.CompareAndSwap(old, math.Float64bits(rank))
		}
	}
}

// mostLeaders leaves room for a page of candidates, and for those that a request excludes.
const mostLeaders, leadersAtOnce = 512, 32

// countRanks finds the best slots by one count.
type countRanks struct {
	tree rankTree

	// leaders is the slots of the highest ranks, in order, which spares most searches the tree. No other slot had a
	// higher rank than the last when this snapshot was made. It is replaced, never changed.
	leaders []rankNode
}

// newRanks reads the ranks of the parts' rows.
func newRanks(s *Snapshot) (ranks []countRanks) {
	for i := range s.counting.counts {
		r, field := countRanks{tree: rankTree(nil).withRoom(int(s.partSlots))}, s.counting.Counts+i
		for _, p := range s.parts {
			for first := uint32(0); first < uint32(p.Rows); first += rankFanout {
				highest := math.Inf(-1)
				for row := first; row < min(first+rankFanout, uint32(p.Rows)); row++ {
					highest = max(highest, p.Columns[field].At(nil, row).Float())
				}
				r.tree.raise(p.first+first, highest)
			}
		}
		for queue := newRankQueue(r.tree, nil); len(queue.nodes) > 0 && len(r.leaders) < mostLeaders; {
			if n := queue.pop(); n.level > 0 {
				queue.pushChildren(s, r.tree, field, n)
			} else {
				r.leaders = append(r.leaders, n)
			}
		}
		ranks = append(ranks, r)
	}
	return ranks
}

// rankedRow is a row that has just been put.
type rankedRow struct {
	slot   uint32
	fields []value.Value // with its ranks
}

var rankedRows = arena.NewKind[rankedRow]()

// raiseRanks notes the ranks of some rows, which have different slots.
func (a *applier) raiseRanks(rows []rankedRow) {
	a.ranks = slices.Clone(a.ranks)
	for i := range a.ranks {
		r, risen := &a.ranks[i], a.events.risen[:0]
		r.tree = r.tree.withRoom(a.slotCount())
		for _, row := range rows {
			simd.Prefetch(unsafe.Slice(r.tree.cell(1, row.slot/rankFanout), 1))
		}
		for _, row := range rows {
			n := rankNode{rank: row.fields[a.counting.Counts+i].Float(), first: row.slot}
			r.tree.raise(n.first, n.rank)
			if len(r.leaders) < mostLeaders || n.before(r.leaders[mostLeaders-1]) {
				risen = append(risen, n)
			}
		}
		r.promote(risen)
		a.events.risen = risen
	}
}

// promote merges some slots into the leaders, which may have them at lower ranks.
func (r *countRanks) promote(risen []rankNode) {
	if len(risen) == 0 {
		return
	}
	rose := newSlotSet(risen)
	var staying [mostLeaders]rankNode
	old := staying[:0]
	for _, n := range r.leaders {
		if !rose.has(n.first) {
			old = append(old, n)
		}
	}
	slices.SortFunc(risen, func(a, b rankNode) int { return bit.Of(b.before(a)) - bit.Of(a.before(b)) })
	r.leaders = make([]rankNode, min(mostLeaders, len(old)+len(risen)))
	for i := range r.leaders {
		if len(risen) == 0 || len(old) > 0 && old[0].before(risen[0]) {
			r.leaders[i], old = old[0], old[1:]
		} else {
			r.leaders[i], risen = risen[0], risen[1:]
		}
	}
}

// slotSet is a hash table of slots plus one, with open addressing.
type slotSet []uint32

func newSlotSet(nodes []rankNode) slotSet {
	set := make(slotSet, 4<<bits.Len(uint(len(nodes))))
	for _, n := range nodes {
		*set.place(n.first) = n.first + 1
	}
	return set
}

func (s slotSet) place(slot uint32) *uint32 {
	for at := uint64(slot) * 0x9e3779b97f4a7c15 >> 32; ; at++ {
		if cell := &s[at&uint64(len(s)-1)]; *cell == 0 || *cell == slot+1 {
			return cell
		}
	}
}

func (s slotSet) has(slot uint32) bool { return *s.place(slot) != 0 }
