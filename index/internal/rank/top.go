package rank

import (
	"math"
	"slices"

	"github.com/trawl/trawl/internal/base/simd"
)

// maxHalvings is how long Top seeks a bound by bisection. Ties and outliers can defeat that.
const maxHalvings = 24

// Top keeps the k nearest of the candidates that it is offered. It gathers several times that many and then drops
// the farther ones all at once, which costs less than a heap.
type Top struct {
	Bound     float32 // a candidate must be nearer than this to matter
	distances []float32
	rows      []uint32
	count, k  int
	minima    []float32
	keys      []Key
	sorter    Sorter
}

// Reset empties t and makes it keep k candidates, at least one.
func (t *Top) Reset(k int) { t.count, t.k, t.Bound = 0, k, float32(math.Inf(1)) }

// Room returns where to write up to n candidates.
func (t *Top) Room(n int) (distances []float32, rows []uint32) {
	if len(t.rows) < t.count+n {
		t.distances = slices.Grow(t.distances[:t.count], n)[:t.count+n]
		t.rows = slices.Grow(t.rows[:t.count], n)[:t.count+n]
	}
	return t.distances[t.count:], t.rows[t.count:]
}

// Added takes the first n candidates written to Room.
func (t *Top) Added(n int) {
	t.count += n
	if t.count >= 2*t.k+64 {
		t.trim(t.slack())
	}
}

// Offer offers a batch of candidates.
func (t *Top) Offer(distances []float32, rows []uint32) {
	if t.Bound > math.MaxFloat32 {
		t.Bound = t.Cutoff(distances[:len(rows)], t.k)
	}
	toDistances, toRows := t.Room(len(rows))
	t.Added(simd.KeepBelow(distances[:len(rows)], rows, t.Bound, toDistances, toRows))
}

// Cutoff returns a distance below which at least n of some distances lie, and usually few more. It deals them into
// lanes and bisects the minima of those, so it reads each once. It returns +Inf if they are too few or too alike.
func (t *Top) Cutoff(distances []float32, n int) float32 {
	const lanes = simd.MinimaLanes
	stretches := min(1+2*n/lanes, len(distances)/(2*lanes))
	if 4*n > 3*stretches*lanes {
		return float32(math.Inf(1))
	}
	t.minima = Resize(t.minima, stretches*lanes)
	size := len(distances) / lanes / stretches * lanes
	for i := range stretches {
		simd.Minima(distances[i*size:][:size], (*[lanes]float32)(t.minima[i*lanes:]))
	}
	if cutoff, found := bisect(t.minima, n, 2+n/16); found {
		return cutoff
	}
	return float32(math.Inf(1))
}

// Keeps returns the k of Reset.
func (t *Top) Keeps() int { return t.k }

// Held returns the candidates, in any order: the k nearest, and perhaps more.
func (t *Top) Held() (distances []float32, rows []uint32) {
	return t.distances[:t.count], t.rows[:t.count]
}

// Reach returns a distance below which about n of the candidates lie.
func (t *Top) Reach(n int) float32 {
	if t.count <= n {
		return float32(math.Inf(1))
	}
	reach, _ := bisect(t.distances[:t.count], n, 4+n/8)
	return reach
}

// slack is how many candidates over k cost less to keep than to bisect away.
func (t *Top) slack() int { return 4 + t.k/8 }

// bisect seeks a distance below which from n to n+slack candidates lie. If it finds none, it gives one above that.
func bisect(distances []float32, n, slack int) (distance float32, found bool) {
	low, high := simd.Range(distances)
	for range maxHalvings {
		middle := low/2 + high/2
		switch below := simd.CountBelow(distances, middle); {
		case below < n:
			low = middle
		case below > n+slack:
			high = middle
		default:
			return middle, true
		}
	}
	return high, false
}

// trim lowers the bound until from k to k+slack candidates are left.
func (t *Top) trim(slack int) {
	if t.count <= t.k+slack {
		return
	}
	if bound, found := bisect(t.distances[:t.count], t.k, slack); found {
		t.Bound, t.count = bound, simd.KeepBelow(t.distances[:t.count], t.rows, bound, t.distances, t.rows)
		return
	}
	for i, key := range t.sorted() {
		t.distances[i], t.rows[i] = key.Distance(), key.Row()
	}
	t.Bound, t.count = t.distances[t.k-1], t.k
}

// Keys returns the nearest candidates, sorted. They are valid until t is next used.
func (t *Top) Keys() []Key {
	t.trim(t.slack())
	return t.sorted()
}

// Rows returns the rows of Keys in any order, which costs less. They are valid until t is next used.
func (t *Top) Rows() []uint32 {
	t.trim(0)
	return t.rows[:t.count]
}

func (t *Top) sorted() []Key {
	t.keys = Resize(t.keys, t.count)
	for i, d := range t.distances[:t.count] {
		t.keys[i] = NewKey(d, t.rows[i])
	}
	t.sorter.Sort(t.keys)
	return t.keys[:min(t.k, t.count)]
}
