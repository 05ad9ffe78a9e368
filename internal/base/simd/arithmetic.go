package simd

import "unsafe"

// Operation is one of the four of arithmetic.
type Operation int

// The operations.
const (
	Add Operation = iota
	Subtract
	Multiply
	Divide
)

// Finite turns an infinity into NaN without a branch, and -0 into 0. Callers round a product with float64(), so that
// no CPU fuses it with this sum.
func Finite(f float64) float64 { return f + (f - f) } //nolint:staticcheck // f - f is NaN for an infinity

// Calculate sets each of out to the Finite result of an operation on x and y. An operand of one number stands for all,
// and a longer one may be out itself.
func Calculate(o Operation, out, x, y []float64) {
	done := wholeEights(len(out))
	if done > 0 {
		var xEight, yEight [8]float64
		xFirst, xStep := operand(x, len(out), &xEight)
		yFirst, yStep := operand(y, len(out), &yEight)
		calculate(o, out[:done], xFirst, xStep, yFirst, yStep)
	}
	mx, my := IndexMask(x), IndexMask(y)
	switch o {
	case Add:
		for i := done; i < len(out); i++ {
			out[i] = Finite(x[i&mx] + y[i&my])
		}
	case Subtract:
		for i := done; i < len(out); i++ {
			out[i] = Finite(x[i&mx] - y[i&my])
		}
	case Multiply:
		for i := done; i < len(out); i++ {
			out[i] = Finite(float64(x[i&mx] * y[i&my]))
		}
	case Divide:
		for i := done; i < len(out); i++ {
			out[i] = Finite(float64(x[i&mx] / y[i&my]))
		}
	}
}

// operand returns where the first eight of n numbers lie, and how many bytes on the next do.
func operand(numbers []float64, n int, eight *[8]float64) (first *float64, step uintptr) {
	if len(numbers) > 1 {
		return &numbers[:n][0], unsafe.Sizeof(*eight)
	}
	for i := range eight {
		eight[i] = numbers[0]
	}
	return &eight[0], 0
}

// IndexMask returns what to and an index with, so that an operand of one value stands for all.
func IndexMask[T any](operand []T) int {
	if len(operand) == 1 {
		return 0
	}
	return -1
}
