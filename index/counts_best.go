package index

import (
	"math"
	"slices"
	"unsafe"

	"github.com/trawl/trawl/index/internal/count"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/simd"
)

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
