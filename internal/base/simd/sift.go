package simd

import (
	"math"
	"math/bits"
	"slices"

	"github.com/trawl/trawl/internal/base/bit"
)

// The kernels of this file and of round.go take whole registers. The portable versions finish what they leave.

// Range returns the least and the greatest of values, leaving out NaN.
func Range(values []float32) (least, most float32) {
	least, most = float32(math.Inf(1)), float32(math.Inf(-1))
	n := whole(len(values), 16, neon)
	if n > 0 {
		least, most = valueRange(values[:n])
	}
	for _, x := range values[n:] {
		if x < least {
			least = x
		}
		if x > most {
			most = x
		}
	}
	return least, most
}

// MinimaLanes is how many lanes Minima has.
const MinimaLanes = 64

// Minima deals values into lanes, in turn, and sets the least of each, leaving out NaN. An empty lane gets +Inf.
func Minima(values []float32, minima *[MinimaLanes]float32) {
	*minima = noMinima
	n := whole(len(values), MinimaLanes, avx2)
	if n > 0 {
		laneMinima(values[:n], minima)
	}
	for i, x := range values[n:] {
		if x < minima[i%MinimaLanes] {
			minima[i%MinimaLanes] = x
		}
	}
}

var noMinima = [MinimaLanes]float32(slices.Repeat([]float32{float32(math.Inf(1))}, MinimaLanes))

// CountBelow returns how many values are below bound.
func CountBelow(values []float32, bound float32) (count int) {
	n := whole(len(values), 16, neon)
	if n > 0 {
		count = countBelow(values[:n], bound)
	}
	for _, x := range values[n:] {
		count += bit.Of(x < bound)
	}
	return count
}

// KeepBelow copies the values that are below bound, and their rows, in order, and returns how many. The outputs need
// room for all values, and may be the inputs.
func KeepBelow(values []float32, rows []uint32, bound float32, outValues []float32, outRows []uint32) (count int) {
	rows, outValues, outRows = rows[:len(values)], outValues[:len(values)], outRows[:len(values)]
	n := whole(len(values), 16, avx2)
	if n > 0 {
		count = keepBelow(values[:n], rows, bound, outValues, outRows)
	}
	for i, x := range values[n:] {
		outValues[count], outRows[count] = x, rows[n+i]
		count += bit.Of(x < bound)
	}
	return count
}

// BitsRoom is the least room in which SetBits is sure to get on.
const BitsRoom = 8*64 + 16

// SetBits lists first + the number of each set bit, in no fixed order. It stops when rows has less than BitsRoom left,
// and returns how many it listed and how many words those came from.
func SetBits(words []uint64, first uint32, rows []uint32) (count, read int) {
	if n := whole(len(words), 8, avx2); n > 0 {
		count, read = setBits(words[:n], first, rows, len(rows)-BitsRoom)
	}
	for ; read < len(words) && count <= len(rows)-BitsRoom; read++ {
		for word := words[read]; word != 0; word &= word - 1 {
			rows[count] = first + uint32(read*64+bits.TrailingZeros64(word))
			count++
		}
	}
	return count, read
}

// whole returns how many of n elements are left to assembly, which takes them a power of two at a time, and exists
// from a level on.
func whole(n, step int, from level) int {
	if active < from {
		return 0
	}
	return n &^ (step - 1)
}
