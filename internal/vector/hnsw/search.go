package hnsw

import (
	"math"

	"github.com/trawl/trawl/internal/simd"
	"github.com/trawl/trawl/internal/vector/quant"
	"github.com/trawl/trawl/internal/vector/rank"
)

// Flags of a key in a walk's pool.
const (
	expanded rank.Key = 1 << iota
	refused           // the row fails the filter: the walk goes through it but does not count it
)

// pollEvery is how many rows a walk expands between looks at its limits.
const pollEvery = 16

// Walker is the reusable memory of one search at a time.
type Walker struct {
	pool      []rank.Key // nearest first, ending at the ef-th row that passes once there are that many
	passing   int
	cursor    int      // no key before this place is unexpanded
	seen      []uint64 // bitset, all zeros between walks
	trail     []uint32 // the rows in seen
	distances [2 * MaxM]float32
}

// Search returns up to ef rows near q that pass the filter, nearest first, valid until w is next used. It returns nil
// if it was stopped, or had to keep more rows in view than the budget.
func (g *Graph) Search(w *Walker, q *quant.Query, ef int, limits *rank.Limits) []rank.Key {
	found := w.walk(g, q, w.descend(g, q, 0), 0, ef, limits)
	kept := found[:0]
	for _, key := range found {
		if key&refused == 0 {
			kept = append(kept, key)
		}
	}
	return kept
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
func (w *Walker) walk(g *Graph, q *quant.Query, start rank.Key, layer, ef int, limits *rank.Limits) []rank.Key {
	if words := (g.codes.Len() + 63) / 64; len(w.seen) < words {
		w.seen = make([]uint64, words)
	}
	defer w.forget()
	w.pool, w.trail, w.passing, w.cursor = w.pool[:0], w.trail[:0], 0, 0
	w.visit([]uint32{start.Row()})
	bound := w.admit(start, ef, limits.Allow)
	for steps := 1; w.advance(); steps++ {
		if steps%pollEvery == 0 && (len(w.pool) > limits.Budget || limits.Stopped()) {
			return nil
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
			near += rank.Bit(d < bound)
		}
		for i, row := range fresh[:near] {
			if w.distances[i] < bound {
				bound = w.admit(rank.NewKey(w.distances[i], row), ef, limits.Allow)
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
func (w *Walker) admit(key rank.Key, ef int, allow rank.Filter) float32 {
	if allow.Has(key.Row()) {
		w.passing++
	} else {
		key |= refused
	}
	at := place(w.pool, key)
	pool := append(w.pool, 0) //nolint:gocritic // stored below, after trimming
	copy(pool[at+1:], pool[at:])
	pool[at] = key
	w.cursor = min(w.cursor, at)
	if w.passing < ef {
		w.pool = pool
		return math.MaxFloat32
	}
	last := len(pool) - 1
	for w.passing > ef || pool[last]&refused != 0 {
		w.passing -= rank.Bit(pool[last]&refused == 0)
		last--
	}
	w.pool = pool[:last+1]
	return pool[last].Distance()
}

// place returns how many of the sorted keys are below key. Unlike slices.BinarySearch it has no branch to mispredict.
func place(keys []rank.Key, key rank.Key) int {
	at, n := 0, len(keys)
	for n > 0 {
		half := (n + 1) / 2
		at += half & -rank.Bit(keys[at+half-1] < key)
		n -= half
	}
	return at
}
