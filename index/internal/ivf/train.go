package ivf

import (
	"math/rand/v2"
	"slices"

	"github.com/trawl/trawl/index/internal/quant"
	"github.com/trawl/trawl/internal/base/parallel"
	"github.com/trawl/trawl/internal/base/simd"
)

const (
	samplesPerList = 96
	listRounds     = 8
)

// worker is the memory of one building goroutine.
type worker struct {
	coder
	point quant.Point
	coded Coded
}

// assigner is the reusable memory of assign.
type assigner struct {
	query     quant.Query
	distances []float32
}

// assign returns the nearest centroid and the squared distance from it.
func (a *assigner) assign(centroids *quant.Tiles, point *quant.Point) (list uint32, squaredError float32) {
	centroids.Prepare(point, &a.query)
	a.distances = centroids.Measure(&a.query, a.distances)
	least, _ := simd.Range(a.distances)
	return uint32(max(0, slices.Index(a.distances, least))), least
}

// builder holds the vectors being indexed.
type builder struct {
	*model
	vectors []float32
	pool    parallel.Pool
	workers []worker
}

// point returns the point of a row, in w's memory.
func (b *builder) point(w *worker, row uint32) *quant.Point {
	b.space.Place(b.vectors[int(row)*b.space.Dim:][:b.space.Dim], &w.point)
	return &w.point
}

// train learns count centroids by k-means on a sample, and then the codebook for offsets from them.
func (b *builder) train(count int, progress func(share float64)) {
	sample := sequence(len(b.vectors) / b.space.Dim)
	b.trained = float32(len(sample))
	rng := rand.New(rand.NewPCG(3, uint64(len(sample))))
	rng.Shuffle(len(sample), func(i, j int) { sample[i], sample[j] = sample[j], sample[i] })
	sample = sample[:min(len(sample), count*samplesPerList)]

	b.everyList = sequence(count)
	b.centroids = make([]float32, count*(b.space.Dim+simd.Wide))
	b.moveCentroids(sample[:count], b.everyList, rng)
	for round := range listRounds {
		part := sample[:max(count, len(sample)>>((listRounds-1-round)/3))] // early rounds are rough anyway
		lists, _ := b.assign(part)
		b.moveCentroids(part, lists, rng)
		progress(float64(round+1) / listRounds)
	}
	b.setProbes(b.codeCentroids(b.space))

	sample = sample[:min(len(sample), wordSamples)]
	lists, squaredErrors := b.assign(sample)
	slices.Sort(squaredErrors)
	b.quantizationError = squaredErrors[len(squaredErrors)/2]
	b.book = newCodebook(b.space.Dim)
	units := make([][]float32, len(sample))
	for i, row := range sample {
		b.offset(&b.workers[0].coder, b.point(&b.workers[0], row), int(lists[i]))
		units[i] = slices.Clone(b.workers[0].unit)
	}
	b.book.train(b.pool, units)
}

func (m *model) codeCentroids(space *quant.Space) *quant.Codes {
	codes := quant.NewCodes(space, m.count())
	for list := range m.count() {
		c := m.centroid(list)
		codes.Set(list, &c)
	}
	return codes
}

func (m *model) setProbes(probes *quant.Codes) {
	m.probes = probes.Tile(m.everyList)
	m.euclidean = m.probes
	if m.space.Product {
		m.euclidean = m.euclideanCentroids()
	}
}

// euclideanCentroids is what rows are assigned by under every metric, since that keeps the offsets short.
func (m *model) euclideanCentroids() *quant.Tiles {
	space := *m.space
	space.Product = false
	return m.codeCentroids(&space).Tile(m.everyList)
}

// assign returns each row's nearest centroid and its squared distance from it.
func (b *builder) assign(rows []uint32) (lists []uint32, squaredErrors []float32) {
	centroids := b.euclideanCentroids()
	lists, squaredErrors = make([]uint32, len(rows)), make([]float32, len(rows))
	b.pool.For(len(b.workers), len(rows), func(worker, i int) {
		w := &b.workers[worker]
		lists[i], squaredErrors[i] = w.assign(centroids, b.point(w, rows[i]))
	})
	return lists, squaredErrors
}

// moveCentroids moves each centroid to the mean of its rows. One that has none restarts at a random row.
func (b *builder) moveCentroids(rows, lists []uint32, rng *rand.Rand) {
	members := make([][]uint32, b.count())
	for i, row := range rows {
		members[lists[i]] = append(members[lists[i]], row)
	}
	for list := range members {
		if members[list] == nil {
			members[list] = []uint32{rows[rng.IntN(len(rows))]}
		}
	}
	dim := b.space.Dim
	b.pool.For(len(b.workers), b.count(), func(worker, list int) {
		centroid, share := b.centroids[list*(dim+simd.Wide):][:dim+simd.Wide], 1/float32(len(members[list]))
		clear(centroid)
		for _, row := range members[list] {
			p := b.point(&b.workers[worker], row)
			for d, x := range p.Narrow {
				centroid[d] += x * share
			}
			for d, x := range p.Wide {
				centroid[dim+d] += x * share
			}
		}
	})
}
