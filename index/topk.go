package index

import (
	"cmp"
	"math"
	"slices"

	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/table"
)

// scored is a slot with its score.
type scored struct {
	slot  uint32
	score float64
}

// ranking is the rank order over the slots of a snapshot.
type ranking struct {
	table *Snapshot
	space *ids.Space
}

func (r ranking) compare(a, b scored) int {
	if a.score > b.score {
		return -1
	} else if a.score < b.score {
		return 1
	}
	s := r.table
	if max(a.slot, b.slot) < s.partSlots && s.partOf(a.slot) == s.partOf(b.slot) {
		return cmp.Compare(a.slot, b.slot)
	}
	return ids.Compare(s.key(r.space, a.slot), s.key(r.space, b.slot))
}

func (r ranking) sort(rows []scored) { slices.SortFunc(rows, r.compare) }

func (r ranking) hits(a *arena.Arena, rows []scored) []table.Hit {
	hits := arena.Dirty[table.Hit](a, len(rows))
	for i, row := range rows {
		hits[i] = table.Hit{ID: r.table.handle(r.space, row.slot), Score: row.score}
	}
	return hits
}

// best keeps the first rows in rank order, as many as its slice has room for. Once full, it is a heap with
// the worst on top.
type best struct {
	ranking
	rows []scored
}

func (b *best) full() bool { return len(b.rows) == cap(b.rows) }

// floor is the score below which no row is wanted.
func (b *best) floor() float64 {
	if !b.full() {
		return math.Inf(-1)
	}
	return b.rows[0].score
}

func (b *best) wants(row scored) bool {
	return !b.full() || row.score >= b.rows[0].score && b.compare(row, b.rows[0]) < 0
}

func (b *best) offer(row scored) {
	switch {
	case !b.full():
		b.rows = append(b.rows, row)
		if b.full() {
			slices.Reverse(b.rows) // rows that came in rank order are then a heap, and quick to sort
			for i := len(b.rows)/2 - 1; i >= 0; i-- {
				b.sink(i, b.rows[i])
			}
		}
	case b.wants(row):
		b.sink(0, row)
	}
}

func (b *best) sink(at int, row scored) {
	for child := 2*at + 1; child < len(b.rows); at, child = child, 2*child+1 {
		if child+1 < len(b.rows) && b.compare(b.rows[child+1], b.rows[child]) > 0 {
			child++
		}
		if b.compare(b.rows[child], row) <= 0 {
			break
		}
		b.rows[at] = b.rows[child]
	}
	b.rows[at] = row
}
