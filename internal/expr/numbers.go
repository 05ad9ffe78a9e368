package expr

import (
	"math"
	"math/bits"

	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/simd"
	"github.com/trawl/trawl/internal/base/value"
)

func (e *evaluator) floats(n *node) []float64 { return e.as(n, value.Float).Floats }

// toFloats converts a column of ints or times.
func toFloats(a *arena.Arena, c *value.Column) []float64 {
	var out []float64
	if c.Type == value.Time {
		out = arena.Dirty[float64](a, c.Len)
		for i, micros := range c.Ints {
			out[i] = value.Seconds(micros)
		}
	} else {
		out = intsToFloats(a, c.Ints)
	}
	fillWhere(out, c.Null, math.NaN())
	return out
}

func intsToFloats(a *arena.Arena, ints []int64) []float64 {
	out := arena.Dirty[float64](a, len(ints))
	for i, n := range ints {
		out[i] = float64(n)
	}
	return out
}

// reuse returns where to write a result, which is over an operand if it can be.
func reuse(a *arena.Arena, x, y []float64) []float64 {
	switch {
	case len(x) > 1:
		return x
	case len(y) > 1:
		return y
	}
	return arena.Dirty[float64](a, 1)
}

func (e *evaluator) floatArithmetic(n *node) []float64 {
	x := e.floats(n.args[0])
	if len(n.args) == 1 {
		out := reuse(e.arena, x, nil)
		unaryFloats(n.op, out, x)
		return out
	}
	y := e.floats(n.args[1])
	out := reuse(e.arena, x, y)
	binaryFloats(n.op, out, x, y)
	return out
}

func unaryFloats(o op, out, x []float64) {
	out = out[:len(x)]
	switch o {
	case opAbs:
		for i, f := range x {
			out[i] = math.Abs(f)
		}
	case opSqrt:
		for i, f := range x {
			out[i] = math.Sqrt(f)
		}
	case opLog:
		for i, f := range x {
			out[i] = simd.Finite(math.Log(f))
		}
	case opExp:
		for i, f := range x {
			out[i] = simd.Finite(math.Exp(f))
		}
	}
}

func binaryFloats(o op, out, x, y []float64) {
	mx, my := simd.IndexMask(x), simd.IndexMask(y)
	switch o {
	case opAdd:
		simd.Calculate(simd.Add, out, x, y)
	case opSubtract:
		simd.Calculate(simd.Subtract, out, x, y)
	case opMultiply:
		simd.Calculate(simd.Multiply, out, x, y)
	case opDivide:
		simd.Calculate(simd.Divide, out, x, y)
	case opMin:
		for i := range out {
			out[i] = min(x[i&mx], y[i&my])
		}
	case opMax:
		for i := range out {
			out[i] = max(x[i&mx], y[i&my])
		}
	case opPow:
		for i := range out {
			// Pow(NaN, 0) and Pow(1, NaN) are 1, but a null must stay null.
			if base, exponent := x[i&mx], y[i&my]; math.IsNaN(base) || math.IsNaN(exponent) {
				out[i] = math.NaN()
			} else {
				out[i] = simd.Finite(math.Pow(base, exponent))
			}
		}
	}
}

// intArithmetic gives null for a result that does not fit, as floats do.
func (e *evaluator) intArithmetic(n *node) value.Column {
	x := e.as(n.args[0], value.Int)
	y := x
	if len(n.args) > 1 {
		y = e.as(n.args[1], value.Int)
	}
	rows := max(x.Len, y.Len)
	out, null := arena.Dirty[int64](e.arena, rows), arena.Make[bool](e.arena, rows)
	binaryInts(n.op, out, null, x.Ints, y.Ints)
	fillWhere(null, x.Null, true)
	fillWhere(null, y.Null, true)
	if !anySet(null) {
		null = nil
	}
	return value.Column{Type: value.Int, Len: rows, Null: null, Ints: out}
}

func binaryInts(o op, out []int64, overflow []bool, x, y []int64) {
	mx, my := simd.IndexMask(x), simd.IndexMask(y)
	overflow = overflow[:len(out)]
	switch o {
	case opAdd:
		for i := range out {
			a, b := x[i&mx], y[i&my]
			out[i], overflow[i] = a+b, (a^(a+b))&(b^(a+b)) < 0
		}
	case opSubtract:
		for i := range out {
			a, b := x[i&mx], y[i&my]
			out[i], overflow[i] = a-b, (a^b)&(a^(a-b)) < 0
		}
	case opMultiply:
		for i := range out {
			a, b := x[i&mx], y[i&my]
			high, low := bits.Mul64(uint64(a), uint64(b))
			signedHigh := int64(high) - a>>63&b - b>>63&a
			out[i], overflow[i] = int64(low), signedHigh != int64(low)>>63
		}
	case opMin:
		for i := range out {
			out[i] = min(x[i&mx], y[i&my])
		}
	case opMax:
		for i := range out {
			out[i] = max(x[i&mx], y[i&my])
		}
	case opAbs:
		for i, a := range x {
			out[i], overflow[i] = max(a, -a), a == math.MinInt64
		}
	}
}
