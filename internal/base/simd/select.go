package simd

import (
	"math"
	"unsafe"

	"github.com/trawl/trawl/internal/base/bit"
)

// AtLeast lists the indexes of the scores that reach a floor, which no NaN does, and returns how many. rows needs
// room for all.
func AtLeast(scores []float64, floor float64, rows []int32) (count int) {
	rows = rows[:len(scores)]
	n := wholeEights(len(scores))
	if n > 0 {
		count = atLeast(scores[:n], floor, rows)
	}
	for i := n; i < len(scores); i++ {
		rows[count] = int32(i)
		count += bit.Of(scores[i] >= floor)
	}
	return count
}

// CountAtLeast counts the scores that AtLeast would list.
func CountAtLeast(scores []float64, floor float64) (count int) {
	n := wholeEights(len(scores))
	if n > 0 {
		count = countAtLeast(scores[:n], floor)
	}
	for _, score := range scores[n:] {
		count += bit.Of(score >= floor)
	}
	return count
}

// CountFinite counts the scores that are neither NaN nor infinite.
func CountFinite(scores []float64) (count int) {
	n := wholeEights(len(scores))
	if n > 0 {
		count = countFinite(scores[:n])
	}
	for _, score := range scores[n:] {
		count += bit.Of(math.Abs(score) <= math.MaxFloat64)
	}
	return count
}

// DropMissing makes a NaN of each score whose number has no bit in words. rest stands for the bits past their end.
func DropMissing[N ~uint32](words []uint64, rest bool, numbers []N, scores []float64) {
	scores = scores[:len(numbers)]
	n, restWord := wholeEights(len(numbers)), uint64(-bit.Of(rest))
	if n > 0 {
		dropMissing(words, uint32(restWord), unsafe.Pointer(&numbers[0]), scores[:n])
	}
	for i := n; i < len(numbers); i++ {
		word := restWord
		if at := int(numbers[i] / 64); at < len(words) {
			word = words[at]
		}
		scores[i] = math.Float64frombits(math.Float64bits(scores[i]) | (word>>(numbers[i]%64)&1 - 1))
	}
}

// Weigh copies the numbers of a list, and sets each of outScores to start + weight × score, the product rounded.
func Weigh[N ~uint32](numbers []N, scores []float32, weight, start float64, outNumbers []N, outScores []float64) {
	scores, outNumbers, outScores = scores[:len(numbers)], outNumbers[:len(numbers)], outScores[:len(numbers)]
	if wholeEights(len(numbers)) > 0 {
		weigh(unsafe.Pointer(&numbers[0]), scores, weight, start, unsafe.Pointer(&outNumbers[0]), &outScores[0])
		return
	}
	for i, number := range numbers {
		outNumbers[i], outScores[i] = number, start+float64(weight*float64(scores[i]))
	}
}

// Clash is an index, and the earliest one with the same slot.
type Clash struct{ Row, First int32 }

// Claim has each number write its index to the slot number × factor >> shift, where the earliest stays. It lists the
// indexes that did not stay, in order, and returns how many. lost needs room for all, which are at most 65,536.
func Claim[N ~uint32](numbers []N, factor uint32, shift int, slots []uint16, lost []Clash) int {
	shift &= 31
	slots, lost = slots[:1<<(32-shift)], lost[:len(numbers)]
	n, count := wholeEights(len(numbers)), 0
	for i := len(numbers) - 1; i >= n; i-- {
		slots[uint32(numbers[i])*factor>>shift] = uint16(i)
	}
	if n > 0 {
		count = claim(unsafe.Pointer(&numbers[0]), factor, shift, unsafe.Pointer(&slots[0]), lost[:n])
	}
	for i := n; i < len(numbers); i++ {
		first := int(slots[uint32(numbers[i])*factor>>shift])
		lost[count] = Clash{int32(i), int32(first)}
		count += bit.Of(first != i)
	}
	return count
}

func wholeEights(n int) int {
	if keyLanes() == 0 {
		return 0
	}
	return n &^ 7
}

// bitPlaces has, for each mask of eight bits, the numbers of those that are set.
//
//nolint:unused // select_amd64.s reads it
var bitPlaces = func() (all [256][8]uint8) {
	for mask := range all {
		n := 0
		for place := range uint8(8) {
			all[mask][n] = place
			n += mask >> place & 1
		}
	}
	return all
}()
