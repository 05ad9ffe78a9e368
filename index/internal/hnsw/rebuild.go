package hnsw

import (
	"math/rand/v2"
	"slices"

	"github.com/trawl/trawl/index/internal/quant"
	"github.com/trawl/trawl/internal/base/parallel"
)

// Rebuild returns a graph over codes that keeps the links of old. Row i was oldRow[i] in old, or is new if that is
// negative.
func Rebuild(old *Graph, codes *quant.Codes, oldRow []int32, ef int, pool parallel.Pool) *Graph {
	newRow := slices.Repeat([]int32{-1}, old.codes.Len())
	var added []uint32
	seed := uint64(old.entry)
	for row, was := range oldRow {
		if was < 0 {
			added = append(added, uint32(row))
			seed = seed*31 + uint64(row)
		} else {
			newRow[was] = int32(row)
		}
	}
	rng := rand.New(rand.NewPCG(seed, uint64(len(old.upper))))
	b := newBuilder(codes, old.m, ef, pool, func(row int) int {
		if was := oldRow[row]; was >= 0 {
			return old.height(uint32(was))
		}
		return drawHeight(rng, old.m)
	})
	b.pool.For(len(b.workers), len(oldRow), func(w, row int) {
		if was := oldRow[row]; was >= 0 {
			for layer := range old.height(uint32(was)) + 1 {
				b.carry(&b.workers[w], old, newRow, uint32(was), layer)
			}
		}
	})
	for row, was := range oldRow {
		if was >= 0 {
			if b.size == 0 || b.height(uint32(row)) > b.height(b.entry) {
				b.entry = uint32(row)
			}
			b.size++
		}
	}
	b.insert(added, rng)
	return b.Graph
}

// carry copies one list of links from old. If some led to removed rows, it chooses afresh among the rest and the
// removed rows' own neighbours, and fills up with the nearest of them to as many links as there were.
func (b *builder) carry(w *worker, old *Graph, newRow []int32, was uint32, layer int) {
	row, links := uint32(newRow[was]), old.links(was, layer)
	w.rows = w.rows[:0]
	offer := func(from []uint32) {
		for _, to := range from {
			if newRow[to] >= 0 && to != was {
				w.rows = append(w.rows, uint32(newRow[to]))
			}
		}
	}
	offer(links)
	if len(w.rows) == len(links) {
		b.setLinks(row, layer, w.rows)
		return
	}
	for _, to := range links {
		if newRow[to] < 0 {
			offer(old.links(to, layer))
		}
	}
	candidates := slices.Compact(b.sortFrom(w, row, w.rows))
	w.spare = append(w.spare[:0], candidates...)
	b.choose(w, candidates, len(b.list(row, layer)))
	for _, key := range w.spare {
		if len(w.chosen) < len(links) && !slices.Contains(w.chosen, key.Row()) {
			w.chosen = append(w.chosen, key.Row())
		}
	}
	b.setLinks(row, layer, w.chosen)
}
