// Package count is the arithmetic of one count. Its state is pairs of a time and an amount, by ascending time: for a
// window the start and sum of each bucket, and for a half-life the time of the newest event and the value then.
// Times are microseconds since 1970.
package count

import (
	"math"
	"slices"

	"github.com/trawl/trawl/internal/table"
)

const (
	buckets   = 60 // to a window
	halfLives = 30 // after which a count has run out, at a billionth of its value

	// Lowest is the rank of a half-life that is not above zero. It is finite, as stored floats are.
	Lowest = -math.MaxFloat64

	// roundingRoom lifts a bound above the error of a rank, whose times may be 2^32 half-lives.
	roundingRoom = 1 + 1e-5
)

// Count is a window or a half-life.
type Count struct {
	halfLife float64 // 0 for a window
	bucket   int64   // the width of one
	life     int64   // how long after its time a pair counts
	whole    bool    // each event adds 1, so that a window's sum is exact in any order
}

// New returns the count that some settings describe.
func New(c table.Count) Count {
	if h := c.HalfLife.Microseconds(); h > 0 {
		return Count{halfLife: float64(h), life: halfLives * h}
	}
	bucket := max(1, c.Window.Microseconds()/buckets)
	return Count{bucket: bucket, life: c.Window.Microseconds() + bucket - 1, whole: c.Sum == ""}
}

func finite(x float64) float64 { return max(-math.MaxFloat64, min(x, math.MaxFloat64)) }

// Add adds an amount at a time. It reuses state.
func (c Count) Add(state []float64, at int64, amount float64) []float64 {
	if c.halfLife == 0 {
		return addToBucket(state, float64(at-(at%c.bucket+c.bucket)%c.bucket), amount)
	}
	t := float64(at)
	if len(state) == 0 {
		return append(state, t, amount)
	}
	newest := max(t, state[0])
	state[1] = finite(c.decayed(state[1], newest-state[0]) + c.decayed(amount, newest-t))
	state[0] = newest
	return state
}

func addToBucket(state []float64, start, amount float64) []float64 {
	i := len(state)
	for i > 0 && state[i-2] > start {
		i -= 2
	}
	if i == 0 || state[i-2] < start {
		return slices.Insert(state, i, start, amount)
	}
	state[i-1] = finite(state[i-1] + amount)
	return state
}

// decayed gives 0 for what has run out, so that it makes no difference whether a fold has dropped it yet.
func (c Count) decayed(amount, age float64) float64 {
	if age > float64(c.life) {
		return 0
	}
	if age <= 0 {
		return amount
	}
	return amount * math.Exp2(-age/c.halfLife)
}

// Merge adds another state, times a sign. It reuses state.
func (c Count) Merge(state, other []float64, sign float64) []float64 {
	for i := 0; i+1 < len(other); i += 2 {
		state = c.Add(state, int64(other[i]), sign*other[i+1])
	}
	return state
}

// Value returns the count at a time. A window takes in the events whose clock was ahead, and none that are later.
func (c Count) Value(state []float64, now int64) float64 {
	if c.halfLife != 0 && len(state) > 1 {
		return c.decayed(state[1], float64(now)-state[0])
	}
	from, to := float64(now-c.life), float64(now+table.FutureSlack.Microseconds())
	for len(state) > 1 && state[0] < from {
		state = state[2:]
	}
	for len(state) > 1 && state[len(state)-2] > to {
		state = state[:len(state)-2]
	}
	sum := 0.0
	for ; c.whole && len(state) >= 8; state = state[8:] {
		sum += (state[1] + state[3]) + (state[5] + state[7])
	}
	for i := 1; i < len(state); i += 2 {
		sum += state[i]
	}
	return finite(sum)
}

// Forget returns the end of a state, without what had run out well before a time.
func (c Count) Forget(state []float64, now int64) []float64 {
	from := float64(c.KeptFrom(now) - c.life)
	for len(state) > 1 && state[0] < from {
		state = state[2:]
	}
	return state
}

// Shorten is Forget for a state that takes more events. It keeps a half-life, whose size is fixed and to which a late
// event still adds. So a count does not depend on the moments at which it was shortened.
func (c Count) Shorten(state []float64, now int64) []float64 {
	if c.halfLife != 0 {
		return state
	}
	return c.Forget(state, now)
}

// End returns the last time at which an event counts.
func (c Count) End(at int64) int64 { return c.Until(c.Add(make([]float64, 0, 2), at, 1)) }

// KeptFrom returns the earliest End of what Forget keeps at a time.
func (c Count) KeptFrom(now int64) int64 { return now - min(c.life, table.FutureSlack.Microseconds()) }

// Until returns the last time at which a state counts, or math.MinInt64 if it is empty.
func (c Count) Until(state []float64) int64 {
	if len(state) < 2 {
		return math.MinInt64
	}
	return int64(state[len(state)-2]) + c.life
}

// Rank returns a number that does not depend on the time, and from which Bound limits the value at any time.
func (c Count) Rank(state []float64) float64 {
	sum := 0.0
	for i := 1; i < len(state); i += 2 {
		if state[i] > 0 {
			sum += state[i]
		}
	}
	switch {
	case c.halfLife == 0:
		return finite(sum)
	case sum == 0:
		return Lowest
	}
	return math.Log2(sum) + state[0]/c.halfLife
}

// Bound returns a value that no state of at most this rank exceeds at a time.
func (c Count) Bound(rank float64, now int64) float64 {
	if c.halfLife == 0 {
		return rank
	}
	return math.Exp2(rank-float64(now)/c.halfLife) * roundingRoom
}

// Differ reports whether two states differ by more than rounding in what counts at a time or later.
func (c Count) Differ(a, b []float64, now int64) bool {
	size := 0.0
	for _, state := range [][]float64{a, b} {
		for i := 1; i < len(state); i += 2 {
			size += math.Abs(state[i])
		}
	}
	difference := c.Merge(slices.Clone(a), b, -1)
	for pair := range slices.Chunk(difference, 2) {
		if pair[0] >= float64(now-c.life) && math.Abs(pair[1]) > 1e-12*size {
			return true
		}
	}
	return false
}
