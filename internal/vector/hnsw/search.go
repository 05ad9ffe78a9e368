package hnsw

import (
	"math"

	"github.com/trawl/trawl/internal/simd"
	"github.com/trawl/trawl/internal/vector/quant"
	"github.com/trawl/trawl/internal/vector/rank"
)

const (
	// expanded flags a key in the pool whose links have been followed.
	expanded rank.Key = 1
	// pollEvery is how many rows a walk expands between looks at Stop.
	pollEvery = 64
)

// Walker is the reusable memory of one search at a time.
type Walker struct {
	pool      []rank.Key // the nearest rows so far, in order
	cursor    int        // no key before this place is unexpanded
	seen      []uint64   // bitset, all zeros between walks
	trail     []uint32   // the rows in seen
	distances [2 * MaxM]float32
}

// Search returns up to ef rows near q, nearest first, valid until w is next used.
func (g *Graph) Search(w *Walker, q *quant.Query, ef int, stop rank.Stop) []rank.Key {
	return w.walk(g, q, w.descend(g, q, 0), 0, ef, stop)
}

// descend goes greedily from the entry through the layers above the given one, and returns the row that it reaches.
func (w *Walker) descend(g *Graph, q *quant.Query, to int) rank.Key {
	w.trail = append(w.trail[:0], g.entry)
	g.codes.Distances(q, w.trail, w.distances[:])
	best := rank.NewKey(w.distances[0], g.entry)
	for layer := g.height(g.entry); layer > to; {
		from, links := best, g.links(best.Row(), layer)
		g.codes.Distances(q, links, w.distances[:])
		for i, row := range links {
			best = min(best, rank.NewKey(w.distances[i], row))
		}
		if best == from {
			layer--
		}
	}
	return best
}

// walk searches one layer best first.
func (w *Walker) walk(g *Graph, q *quant.Query, start rank.Key, layer, ef int, stop rank.Stop) []rank.Key {
	if words := (g.codes.Len() + 63) / 64; len(w.seen) < words {
		w.seen = make([]uint64, words)
	}
	defer w.forget()
	w.pool, w.trail, w.cursor = w.pool[:0], w.trail[:0], 0
	w.visit([]uint32{start.Row()})
	bound := w.admit(start, ef)
	for steps := 1; w.advance(); steps++ {
		if steps%pollEvery == 0 && stop.Now() {
			break
		}
		w.pool[w.cursor] |= expanded
		fresh := w.visit(g.list(w.pool[w.cursor].Row(), layer))
		if w.advance() { // unless this step finds a nearer row, that one is next
			simd.Prefetch(g.list(w.pool[w.cursor].Row(), layer))
		}
		g.codes.Distances(q, fresh, w.distances[:])
		near := 0
		for i, d := range w.distances[:len(fresh)] {
			w.distances[near], fresh[near], fresh[i] = d, fresh[i], fresh[near]
			near += simd.Bit(d < bound)
		}
		for i, row := range fresh[:near] {
			if w.distances[i] < bound {
				bound = w.admit(rank.NewKey(w.distances[i], row), ef)
			}
		}
	}
	return w.pool
}

// advance moves the cursor to the nearest unexpanded key, and reports whether there is one.
func (w *Walker) advance() bool {
	at := w.cursor
	for at < len(w.pool) && w.pool[at]&expanded != 0 {
		at++
	}
	w.cursor = at
	return at < len(w.pool)
}

// visit marks rows as seen and returns those that were not.
func (w *Walker) visit(rows []uint32) []uint32 {
	start := len(w.trail)
	w.trail = append(w.trail, rows...)
	fresh, seen, count := w.trail[start:], w.seen, 0
	for _, row := range rows {
		word := seen[row>>6]
		seen[row>>6] = word | 1<<(row&63)
		fresh[count] = row
		count += int(^word >> (row & 63) & 1)
	}
	w.trail = w.trail[:start+count]
	return fresh[:count]
}

func (w *Walker) forget() {
	if len(w.seen) < 4*len(w.trail) {
		clear(w.seen)
		return
	}
	for _, row := range w.trail {
		w.seen[row>>6] = 0
	}
}

// admit puts key into the pool, and returns the distance that the next key must beat.
func (w *Walker) admit(key rank.Key, ef int) float32 {
	at := place(w.pool, key)
	if len(w.pool) < ef {
		w.pool = append(w.pool, 0)
	}
	copy(w.pool[at+1:], w.pool[at:])
	w.pool[at] = key
	w.cursor = min(w.cursor, at)
	if len(w.pool) < ef {
		return math.MaxFloat32
	}
	return w.pool[ef-1].Distance()
}

// place returns how many of the sorted keys are below key. Unlike slices.BinarySearch it has no branch to mispredict.
func place(keys []rank.Key, key rank.Key) int {
	at, n := 0, len(keys)
	for n > 0 {
		half := (n + 1) / 2
		at += half & -simd.Bit(keys[at+half-1] < key)
		n -= half
	}
	return at
}
