package invert

import "math"

const signBit = 1 << 63

// IntKey encodes an integer, or a time held as one, so that keys order as their values do.
func IntKey(v int64) uint64 { return uint64(v) ^ signBit }

// FloatKey encodes a float, or a time held as one, so that keys order as their values do.
// -0 equals 0, and every NaN has one key, above that of +Inf.
func FloatKey(v float64) uint64 {
	switch {
	case math.IsNaN(v):
		return math.MaxUint64
	case v < 0:
		return ^math.Float64bits(v)
	default:
		return math.Float64bits(v) | signBit
	}
}

// BoolKey encodes false below true.
func BoolKey(v bool) uint64 {
	if v {
		return 1
	}
	return 0
}
