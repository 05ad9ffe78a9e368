package hnsw

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/trawl/trawl/index/internal/flat"
	"github.com/trawl/trawl/index/internal/quant"
	"github.com/trawl/trawl/index/internal/rank"
	"github.com/trawl/trawl/internal/base/bit"
	"github.com/trawl/trawl/internal/base/parallel"
)

const (
	// Rows of one batch cannot find each other, so a batch is a small share of the graph.
	batchShare = 64
	maxBatch   = 8192
	maxHeight  = 12
)

// builder inserts rows in batches: all rows of a batch choose their links from the unchanging graph, and then the
// links back are added, each list by one worker. That takes no locks, and the graph does not depend on the number
// of cores.
type builder struct {
	*Graph
	ef      int
	size    int // rows linked so far
	pool    parallel.Pool
	workers []worker
}

// worker is the memory of one building goroutine.
type worker struct {
	Walker
	query, other quant.Query
	keys, spare  []rank.Key
	rows, chosen []uint32
	apart        []float32
	sorter       rank.Sorter
}

// Build links all rows of codes.
func Build(codes *quant.Codes, m, ef int, pool parallel.Pool) *Graph {
	rng := rand.New(rand.NewPCG(2, uint64(codes.Len())))
	b := newBuilder(codes, m, ef, pool, func(int) int { return drawHeight(rng, m) })
	rows := make([]uint32, codes.Len())
	for i := range rows {
		rows[i] = uint32(i)
	}
	b.insert(rows, rng)
	return b.Graph
}

func drawHeight(rng *rand.Rand, m int) int {
	return min(maxHeight, int(rng.ExpFloat64()/math.Log(float64(m))))
}

// newBuilder returns a graph with no links.
func newBuilder(codes *quant.Codes, m, ef int, pool parallel.Pool, height func(row int) int) *builder {
	n := codes.Len()
	g := &Graph{codes: codes, m: m, bottom: flat.Make[uint32](n * 2 * m), first: make([]uint32, n+1)}
	for row := range n {
		g.first[row+1] = g.first[row] + uint32(height(row))
	}
	g.upper = flat.Make[uint32](int(g.first[n]) * m)
	for row := range uint32(n) {
		for layer := range g.height(row) + 1 {
			g.setLinks(row, layer, nil)
		}
	}
	return &builder{Graph: g, ef: max(ef, m), pool: pool, workers: make([]worker, pool.Workers())}
}

// insert links rows in random order, since neighbours in a file are often neighbours in space.
func (b *builder) insert(rows []uint32, rng *rand.Rand) {
	rng.Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
	if b.size == 0 {
		b.entry = rows[0]
		b.size = 1
		rows = rows[1:]
	}
	for done := 0; done < len(rows); {
		// Counting only the rows of this call lets a new cluster find itself, however large the graph is.
		batch := rows[done:min(len(rows), done+min(maxBatch, 1+done/batchShare))]
		b.pool.For(len(b.workers), len(batch), func(w, i int) { b.linkOut(&b.workers[w], batch[i]) })
		b.linkBack(batch)
		for _, row := range batch {
			if b.height(row) > b.height(b.entry) {
				b.entry = row
			}
		}
		done += len(batch)
		b.size += len(batch)
		b.pool.Report(b.size)
	}
	b.adoptOrphans()
}

// linkOut gives a new row its links. Nothing leads to it yet, so no other worker reads them.
func (b *builder) linkOut(w *worker, row uint32) {
	b.codes.PrepareRow(row, &w.query)
	top := min(b.height(row), b.height(b.entry))
	start := w.descend(b.Graph, &w.query, top)
	for layer := top; layer >= 0; layer-- {
		found := w.walk(b.Graph, &w.query, start, layer, b.ef)
		start = found[0] &^ expanded
		b.setLinks(row, layer, b.choose(w, found, b.m))
	}
}

// choose picks up to limit links from candidates, which are sorted and which it overwrites. It passes over any that
// is nearer to one already picked than to the owner, or is its duplicate, so that the links lead in many directions.
func (b *builder) choose(w *worker, candidates []rank.Key, limit int) []uint32 {
	w.chosen, w.rows = w.chosen[:0], w.rows[:0]
	for _, key := range candidates {
		w.rows = append(w.rows, key.Row())
	}
	w.apart = rank.Resize(w.apart, len(candidates))
	for rows := w.rows; len(rows) > 0; {
		w.chosen = append(w.chosen, rows[0])
		if len(w.chosen) == limit {
			break
		}
		b.codes.PrepareRow(rows[0], &w.other)
		b.codes.Distances(&w.other, rows, w.apart)
		kept := 0
		for i := 1; i < len(rows); i++ {
			key := candidates[i]
			candidates[kept], rows[kept] = key, rows[i]
			kept += bit.Of(w.apart[i] >= key.Distance()) & bit.Of(w.apart[i] != w.apart[0])
		}
		rows = rows[:kept]
	}
	return w.chosen
}

// linkBack adds the reverse of each link of the batch. Each task owns the lists of a share of the rows.
func (b *builder) linkBack(batch []uint32) {
	shares := uint32(min(len(b.workers), len(batch)))
	b.pool.For(len(b.workers), int(shares), func(w, share int) {
		for _, row := range batch {
			for layer := range b.height(row) + 1 {
				for _, owner := range b.links(row, layer) {
					if owner%shares == uint32(share) {
						b.addLink(&b.workers[w], owner, layer, row)
					}
				}
			}
		}
	})
}

// addLink links owner to row, and chooses afresh among its links if they are then too many.
func (b *builder) addLink(w *worker, owner uint32, layer int, row uint32) {
	list := b.list(owner, layer)
	if free := slices.Index(list, owner); free >= 0 {
		list[free] = row
		return
	}
	w.rows = append(append(w.rows[:0], list...), row)
	b.setLinks(owner, layer, b.choose(w, b.sortFrom(w, owner, w.rows), len(list)))
}

// sortFrom returns rows as keys, nearest to owner first.
func (b *builder) sortFrom(w *worker, owner uint32, rows []uint32) []rank.Key {
	b.codes.PrepareRow(owner, &w.query)
	w.apart = rank.Resize(w.apart, len(rows))
	b.codes.Distances(&w.query, rows, w.apart)
	w.keys = w.keys[:0]
	for i, row := range rows {
		w.keys = append(w.keys, rank.NewKey(w.apart[i], row))
	}
	w.sorter.Sort(w.keys)
	return w.keys
}

// adoptOrphans gives each row that nothing links to a link from a row nearby that has room.
func (b *builder) adoptOrphans() {
	linked := make([]bool, b.codes.Len())
	for row := range uint32(len(linked)) {
		for _, to := range b.links(row, 0) {
			linked[to] = true
		}
	}
	var queue []uint32
	for row := range uint32(len(linked)) {
		if linked[row] {
			continue
		}
		queue = append(queue[:0], b.links(row, 0)...)
		for i := 0; i < min(len(queue), 16*b.m); i++ {
			list := b.list(queue[i], 0)
			if last := len(list) - 1; list[last] == queue[i] {
				list[slices.Index(list, queue[i])] = row
				break
			}
			queue = append(queue, list...)
		}
	}
}
