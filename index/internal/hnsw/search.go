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
	// scoutShare is how many of a walk's candidates there are for each one of its scout.
	scoutShare = 2
)

// Walker is the reusable memory of one search at a time.
type Walker struct {
	pool      []rank.Key // the nearest rows so far, in order
	cursor    int        // no key before this index is unexpanded
	seen      []uint64   // bitset, all zeros between walks
	trail     []uint32   // the rows in seen
	measured  []float32  // their distances
	steps     []uint32   // the length of the trail before each row was expanded
	distances [2 * MaxM]float32
	near      [2 * MaxM]uint8
	top       rank.Top
	scout     *Walker // walks the layer above
}

// Effort bounds a search.
type Effort struct {
	Wanted      int     // how many of the nearest rows matter
	Least, Most int     // candidates. The last step may pass Most
	Tolerance   float64 // see rank.Settled
}

// Walk returns ef rows near q, nearest first, valid until w is next used.
func (g *Graph) Walk(w *Walker, q *quant.Query, ef int, work *rank.Work, stop rank.Stop) []rank.Key {
	defer w.forget()
	w.begin(g, w.descend(g, q, 0))
	w.spread(g, q, 0, ef, stop)
	work.Codes += len(w.trail)
	return w.pool
}

// Search is Walk with more candidates for as long as the later half of the walk finds wanted rows. It returns nil if
// that takes more than e allows, or if the links lead to too few rows.
//
// A walk cannot tell that it is caught in one cluster while the query lies between several. So a scout walks the layer
// above, where as many steps go much farther, and the walk also starts from what that finds.
func (g *Graph) Search(w *Walker, q *quant.Query, e Effort, work *rank.Work, stop rank.Stop) []rank.Key {
	if w.scout == nil {
		w.scout = new(Walker)
	}
	start := w.descend(g, q, 1)
	w.begin(g, start)
	w.scout.begin(g, start)
	defer func() {
		work.Codes += len(w.trail) + len(w.scout.trail)
		w.forget()
		w.scout.forget()
	}()
	watched := rank.Watched(e.Wanted)
	for ef := max(e.Least, watched); !stop.Now(); ef += ef / 2 {
		w.widen(ef)
		w.sendScout(g, q, ef, stop)
		w.spread(g, q, 0, ef, stop)
		if len(w.pool) < ef {
			break
		}
		late := simd.CountBelow(w.measured[w.steps[len(w.steps)/2]:], w.pool[watched-1].Distance())
		if rank.Settled(late, watched, e.Tolerance) {
			return w.pool
		}
		if ef >= e.Most {
			break
		}
	}
	return nil
}

// sendScout lets the scout walk on, and offers its nearest rows to the pool.
func (w *Walker) sendScout(g *Graph, q *quant.Query, ef int, stop rank.Stop) {
	w.scout.widen(1 + ef/scoutShare)
	w.scout.spread(g, q, 1, 1+ef/scoutShare, stop)
	for _, key := range w.scout.pool {
		if len(w.visit([]uint32{key.Row()})) == 0 {
			continue
		}
		w.measured = append(w.measured, key.Distance())
		if key.Distance() < w.bound(ef) {
			w.admit(key&^expanded, ef)
		}
	}
}

// widen refills the pool, whose rows have all been expanded, with the nearest ef that the walk has met.
func (w *Walker) widen(ef int) {
	if len(w.pool) == len(w.trail) {
		return
	}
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
	w.trail, w.steps, w.cursor = w.trail[:0], w.steps[:0], 0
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
		w.steps = append(w.steps, uint32(len(w.trail)))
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
