package expr

import (
	"math"

	"github.com/trawl/trawl/internal/base/value"
)

// The directions along the number line.
const (
	down = -1
	up   = 1
)

// lowest returns the least value of type t that is at least v, or above it if strict.
func lowest(t value.Type, v value.Value, strict bool) (value.Value, bool) {
	return nearest(t, v, up, strict)
}

// highest returns the greatest value of type t that is at most v, or below it if strict.
func highest(t value.Type, v value.Value, strict bool) (value.Value, bool) {
	return nearest(t, v, down, strict)
}

func nearest(t value.Type, v value.Value, direction int, strict bool) (value.Value, bool) {
	passes := func(candidate value.Value) bool {
		order := compareNumbers(candidate, v)
		return order == direction || order == 0 && !strict
	}
	far, near := extreme(t, direction), extreme(t, -direction)
	switch {
	case !passes(far):
		return value.Value{}, false
	case passes(near):
		return near, true
	case t == value.Float:
		if rounded := value.OfFloat(v.Float()); passes(rounded) {
			return rounded, true
		}
		return value.OfFloat(math.Nextafter(v.Float(), far.Float())), true
	}
	// Bisection is exact whatever rounding the comparison involves.
	good, bad := far.Int(), near.Int()
	for {
		middle := good&bad + (good^bad)>>1 // their mean, without overflow
		if middle == good || middle == bad {
			return whole(t, good), true
		}
		if passes(whole(t, middle)) {
			good = middle
		} else {
			bad = middle
		}
	}
}

// extreme returns the last finite value of a number type in a direction.
func extreme(t value.Type, direction int) value.Value {
	switch {
	case t == value.Float:
		return value.OfFloat(float64(direction) * math.MaxFloat64)
	case direction == up:
		return whole(t, math.MaxInt64)
	}
	return whole(t, math.MinInt64)
}

func whole(t value.Type, n int64) value.Value {
	if t == value.Time {
		return value.OfTime(n)
	}
	return value.OfInt(n)
}
