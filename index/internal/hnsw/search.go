package hnsw

import (
	"math"
	"slices"

	"github.com/trawl/trawl/index/internal/quant"
	"github.com/trawl/trawl/index/internal/rank"
	"github.com/trawl/trawl/internal/base/bit"
	"github.com/trawl/trawl/internal/base/simd"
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
	cursor    int        // no key before this index is unexpanded
	seen      []uint64   // bitset, all zeros between walks
	trail     []uint32   // the rows in seen
	measured  []float32  // their distances
	distances [2 * MaxM]float32
	near      [2 * MaxM]uint8
	top       rank.Top
}

// Search returns rows near q, nearest first, valid until w is next used. It walks with least candidates, and doubles
// them, up to most, while that changes the wanted nearest ones.
func (g *Graph) Search(w *Walker, q *quant.Query, wanted, least, most int, stop rank.Stop) []rank.Key {
	defer w.forget()
	w.begin(g, w.descend(g, q, 0))
	w.spread(g, q, 0, least, stop)
	for ef := least; ef < most && len(w.pool) == ef && !stop.Now(); {
		watched := min(2*wanted, ef)
		reach := w.pool[watched-1]
		ef = min(2*ef, most)
		w.widen(ef)
		w.spread(g, q, 0, ef, stop)
		if rank.Settled(lowerBound(w.pool, reach)+1-watched, watched) {
			break
		}
	}
	return w.pool
}

// widen refills the pool, whose rows have all been expanded, with the nearest ef that the walk has met.
func (w *Walker) widen(ef int) {
	last := w.pool[len(w.pool)-1]
	w.top.Reset(ef)
	w.top.Offer(w.measured, w.trail)
	keys := w.top.Keys()
	keys = keys[lowerBound(keys, last):]
	w.pool = append(w.pool, keys[:min(len(keys), ef-len(w.pool))]...)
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
func (w *Walker) walk(g *Graph, q *quant.Query, start rank.Key, layer, ef int) []rank.Key {
	defer w.forget()
	w.begin(g, start)
	w.spread(g, q, layer, ef, nil)
	return w.pool
}

func (w *Walker) begin(g *Graph, start rank.Key) {
	if words := (g.codes.Len() + 63) / 64; len(w.seen) < words {
		w.seen = make([]uint64, words)
	}
	w.pool = append(w.pool[:0], start)
	w.measured = append(w.measured[:0], start.Distance())
	w.trail, w.cursor = w.trail[:0], 0
	w.visit([]uint32{start.Row()})
}

// spread follows links until the nearest ef rows have all been expanded.
func (w *Walker) spread(g *Graph, q *quant.Query, layer, ef int, stop rank.Stop) {
	bound := w.bound(ef)
	for steps := 1; w.advance(); steps++ {
		if steps%pollEvery == 0 && stop.Now() {
			break
		}
		w.pool[w.cursor] |= expanded
		fresh := w.visit(g.list(w.pool[w.cursor].Row(), layer))
		if w.advance() { // unless this step finds a nearer row, that one is next
			simd.Prefetch(g.list(w.pool[w.cursor].Row(), layer))
		}
		w.measured = slices.Grow(w.measured, len(fresh))[:len(w.trail)]
		distances := w.measured[len(w.trail)-len(fresh):]
		g.codes.Distances(q, fresh, distances)
		near := 0
		for i, d := range distances {
			w.near[uint8(near)] = uint8(i)
			near += bit.Of(d < bound)
		}
		for _, i := range w.near[:near] {
			if distances[i] < bound {
				w.admit(rank.NewKey(distances[i], fresh[i]), ef)
				bound = w.bound(ef)
			}
		}
	}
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
	fresh := w.trail[start:]
	seen := w.seen
	count := 0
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

func (w *Walker) admit(key rank.Key, ef int) {
	at := lowerBound(w.pool, key)
	if len(w.pool) < ef {
		w.pool = append(w.pool, 0)
	}
	copy(w.pool[at+1:], w.pool[at:])
	w.pool[at] = key
	w.cursor = min(w.cursor, at)
}

// bound returns the distance that a row must beat to enter the pool.
func (w *Walker) bound(ef int) float32 {
	if len(w.pool) < ef {
		return math.MaxFloat32
	}
	return w.pool[ef-1].Distance()
}

// lowerBound returns how many of the sorted keys are below key. Unlike slices.BinarySearch it has no branch
// to mispredict.
func lowerBound(keys []rank.Key, key rank.Key) int {
	at, n := 0, len(keys)
	for n > 0 {
		half := (n + 1) / 2
		at += half & -bit.Of(keys[at+half-1] < key)
		n -= half
	}
	return at
}
