package index

import (
	"math"
	"math/bits"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/trawl/trawl/index/internal/count"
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
// It grows by pages, as a copy would hold it twice, and has the levels for any number of slots from the start.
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

// rankNode is a cell of a rankTree, which stands for the slots from first on.
type rankNode struct {
	rank  float64
	first uint32
	level uint8
}

func (n rankNode) before(other rankNode) bool {
	return n.rank > other.rank || n.rank == other.rank && n.first < other.first
}

// rankQueue is a heap with the highest rank on top. container/heap would allocate for each node.
type rankQueue struct {
	nodes []rankNode
	arena *arena.Arena
}

func (q *rankQueue) push(n rankNode) {
	if len(q.nodes) == cap(q.nodes) {
		q.nodes = append(arena.Dirty[rankNode](q.arena, max(1024, 4*len(q.nodes)))[:0], q.nodes...)
	}
	at := len(q.nodes)
	q.nodes = append(q.nodes, n)
	for ; at > 0 && n.before(q.nodes[(at-1)/2]); at = (at - 1) / 2 {
		q.nodes[at] = q.nodes[(at-1)/2]
	}
	q.nodes[at] = n
}

func (q *rankQueue) pop() rankNode {
	top, end, at := q.nodes[0], len(q.nodes)-1, 0
	last := q.nodes[end]
	for child := 1; child < end; at, child = child, 2*child+1 {
		if child+1 < end && q.nodes[child+1].before(q.nodes[child]) {
			child++
		}
		if !q.nodes[child].before(last) {
			break
		}
		q.nodes[at] = q.nodes[child]
	}
	q.nodes[at] = last
	q.nodes = q.nodes[:end]
	return top
}

func newRankQueue(tree rankTree, a *arena.Arena) rankQueue {
	queue := rankQueue{arena: a}
	queue.push(rankNode{rank: math.Inf(1), level: uint8(len(tree) - 1)})
	return queue
}

// countSearcher is a search for the best rows by a count.
type countSearcher struct{ *searcher }

// searchByCount offers rows by descending rank, until no rank that is left allows a count that is wanted.
func (s countSearcher) searchByCount() error {
	which := s.query.CountField - s.counting.Counts
	by, ranks := s.counting.counts[which], &s.ranks[which]
	s.all = s.query.Where == nil // as only rows that exist are offered
	for some := range slices.Chunk(ranks.leaders, leadersAtOnce) {
		if done, err := s.offerLeaders(by, some); err != nil {
			return err
		} else if done {
			return s.flush()
		}
	}
	offered := arena.Dirty[uint32](s.call.Arena, len(ranks.leaders))
	for i, n := range ranks.leaders {
		offered[i] = n.first
	}
	slices.Sort(offered)
	for queue := newRankQueue(ranks.tree, s.call.Arena); len(queue.nodes) > 0; {
		n := queue.pop()
		bound := by.Bound(n.rank, s.call.Time)
		if bound < s.best.floor() {
			break
		}
		if !s.mayHoldWinner(n, bound) {
			continue
		}
		if n.level > 0 {
			queue.pushChildren(s.Snapshot, ranks.tree, s.query.CountField, n)
		} else if _, leads := slices.BinarySearch(offered, n.first); !leads {
			if err := s.offerCounted(n.first, s.rowAt(n.first)); err != nil {
				return err
			}
		}
	}
	return s.flush()
}

// offerLeaders looks some leaders up together, so that their cache misses overlap. It reports whether no later rank
// can win.
func (s countSearcher) offerLeaders(by count.Count, leaders []rankNode) (done bool, err error) {
	var slots [leadersAtOnce]uint32
	var changes [leadersAtOnce]*change
	for i, n := range leaders {
		slots[i] = n.first
	}
	if !s.changes.Empty() {
		s.changes.GetAll(slots[:len(leaders)], changes[:])
	}
	for _, c := range changes {
		if c != nil {
			simd.Prefetch(unsafe.Slice(c, 1))
		}
	}
	for i, n := range leaders {
		if s.best.full() {
			bound := by.Bound(n.rank, s.call.Time)
			if bound < s.best.floor() {
				return true, nil
			} else if !s.mayHoldWinner(n, bound) {
				continue
			}
		}
		if err := s.offerCounted(n.first, s.rowWith(changes[i], n.first)); err != nil {
			return false, err
		}
	}
	return false, nil
}

// offerCounted takes the row of any slot below slotCount.
func (s countSearcher) offerCounted(slot uint32, r row) error {
	switch {
	case !r.isRow():
		return nil
	case r.expired(&s.expiry):
		return s.passOver()
	}
	return s.addToBlock(scored{slot, 1})
}

// mayHoldWinner is for a node whose bound is not below the worst score so far.
func (s countSearcher) mayHoldWinner(n rankNode, bound float64) bool {
	return int(n.first) < s.slotCount() && (bound != s.best.floor() || !s.losesTies(n, bound))
}

// pushChildren is told the field that holds the ranks.
func (q *rankQueue) pushChildren(s *Snapshot, tree rankTree, field int, n rankNode) {
	level := int(n.level) - 1
	if level == 0 {
		scratch := arena.Get() // for merged states, which would add up over a long search
		defer scratch.Release()
		for slot := n.first; slot < n.first+rankFanout; slot++ {
			if r := s.rowAt(slot); r.isRow() {
				q.push(rankNode{rank: s.countField(scratch, r, field).Float(), first: slot})
			}
		}
		return
	}
	from := n.first >> (level * rankFanoutBits)
	for i := from; i < from+rankFanout; i++ {
		if rank := tree.at(level, i); !math.IsInf(rank, -1) {
			q.push(rankNode{rank, i << (level * rankFanoutBits), uint8(level)})
		}
	}
}

// isRow is exists for the row of any slot below slotCount, also one between two parts.
func (r row) isRow() bool {
	return r.exists() && (r.part == nil || int(r.number) < r.part.Rows)
}

// losesTies reports whether all of a node's keys sort after the worst row so far, which has this score. The keys of
// a part are in order, so its first one tells.
func (s countSearcher) losesTies(n rankNode, score float64) bool {
	last := uint64(n.first) + 1<<(int(n.level)*rankFanoutBits) - 1
	inOrder := n.level == 0 || last < uint64(s.partSlots) && s.partOf(n.first) == s.partOf(uint32(last))
	return inOrder && s.rowAt(n.first).isRow() && !s.best.wants(scored{n.first, score})
}
