package expr

import (
	"cmp"
	"math"

	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/simd"
	"github.com/trawl/trawl/internal/base/value"
)

// truth evaluates a condition, in which null is false.
func (e *evaluator) truth(n *node) []bool {
	c := e.as(n, value.Bool)
	if c.Null == nil {
		return c.Bools
	}
	out := arena.Clone(e.arena, c.Bools)
	fillWhere(out, c.Null, false)
	return out
}

func (e *evaluator) logic(n *node) []bool {
	x := e.truth(n.args[0])
	if n.op == opNot {
		out := arena.Dirty[bool](e.arena, len(x))
		for i, b := range x {
			out[i] = !b
		}
		return out
	}
	if len(x) == 1 {
		if x[0] == (n.op == opOr) {
			return x
		}
		return e.truth(n.args[1])
	}
	y := e.truth(n.args[1])
	out, my := arena.Dirty[bool](e.arena, len(x)), simd.IndexMask(y)
	if n.op == opAnd {
		for i, a := range x {
			b := y[i&my] // loaded first, so that && needs no branch
			out[i] = a && b
		}
	} else {
		for i, a := range x {
			b := y[i&my]
			out[i] = a || b
		}
	}
	return out
}

func (e *evaluator) compare(n *node) []bool {
	x, y := e.eval(n.args[0]), e.eval(n.args[1])
	if x.Type == value.Null || y.Type == value.Null {
		return repeat(e.arena, false, 1)
	}
	out := arena.Dirty[bool](e.arena, max(x.Len, y.Len))
	switch {
	case x.Type == value.String:
		compareAll(n.op, out, x.Strings, y.Strings)
	case x.Type == value.Int && y.Type == value.Int:
		compareAll(n.op, out, x.Ints, y.Ints)
	case x.Type.IsNumber():
		a, b := comparableFloats(e.arena, x, y)
		compareAll(n.op, out, a, b)
	case x.Type == value.Bool:
		mx, my := simd.IndexMask(x.Bools), simd.IndexMask(y.Bools)
		for i := range out {
			out[i] = x.Bools[i&mx] == y.Bools[i&my]
		}
	default:
		mx, my := simd.IndexMask(x.Lists), simd.IndexMask(y.Lists)
		for i := range out {
			out[i] = equalLists(x.Lists[i&mx], y.Lists[i&my])
		}
	}
	fillWhere(out, x.Null, false)
	fillWhere(out, y.Null, false)
	return out
}

func compareAll[T cmp.Ordered](o op, out []bool, x, y []T) {
	mx, my := simd.IndexMask(x), simd.IndexMask(y)
	switch o {
	case opEqual:
		for i := range out {
			out[i] = x[i&mx] == y[i&my]
		}
	case opLess:
		for i := range out {
			out[i] = x[i&mx] < y[i&my]
		}
	case opAtMost:
		for i := range out {
			out[i] = x[i&mx] <= y[i&my]
		}
	}
}

// comparableFloats returns floats that compare exactly as x and y do: the
// numbers themselves or, where a float would round an int, their order and zero.
func comparableFloats(a *arena.Arena, x, y value.Column) (left, right []float64) {
	switch {
	case rounds(&x):
		return orders(a, x.Ints, cast(a, y, value.Float).Floats), repeat(a, 0.0, 1)
	case rounds(&y):
		return repeat(a, 0.0, 1), orders(a, y.Ints, cast(a, x, value.Float).Floats)
	}
	return cast(a, x, value.Float).Floats, cast(a, y, value.Float).Floats
}

func rounds(c *value.Column) bool {
	if c.Type != value.Int {
		return false
	}
	for _, n := range c.Ints {
		if n > 1<<53 || n < -1<<53 {
			return true
		}
	}
	return false
}

func orders(a *arena.Arena, x []int64, y []float64) []float64 {
	out := arena.Dirty[float64](a, max(len(x), len(y)))
	mx := simd.IndexMask(x)
	my := simd.IndexMask(y)
	for i := range out {
		out[i] = y[i&my]
		if !math.IsNaN(out[i]) {
			out[i] = float64(compareIntFloat(x[i&mx], out[i]))
		}
	}
	return out
}

func compareIntFloat(n int64, f float64) int {
	if c := cmp.Compare(float64(n), f); c != 0 {
		return c
	}
	if f == 1<<63 {
		return -1
	}
	return cmp.Compare(n, int64(f))
}

// compareNumbers orders two numbers of any types exactly.
func compareNumbers(x, y value.Value) int {
	switch {
	case x.Type() == value.Int && y.Type() == value.Int:
		return cmp.Compare(x.Int(), y.Int())
	case x.Type() == value.Int:
		return compareIntFloat(x.Int(), y.Float())
	case y.Type() == value.Int:
		return -compareIntFloat(y.Int(), x.Float())
	}
	return cmp.Compare(x.Float(), y.Float())
}

func (e *evaluator) coalesce(n *node) value.Column {
	x := e.as(n.args[0], n.typ)
	if n.typ == value.Float && x.Len > 1 {
		y := e.floats(n.args[1])
		my := simd.IndexMask(y)
		for i, f := range x.Floats {
			if math.IsNaN(f) {
				x.Floats[i] = y[i&my]
			}
		}
		return x
	}
	null := nullRows(e.arena, &x)
	if len(null) == 1 && !null[0] {
		return x
	}
	y := e.as(n.args[1], n.typ)
	if len(null) == 1 {
		return y
	}
	return merge(e.arena, null, &y, &x)
}

func (e *evaluator) choose(n *node) value.Column {
	first := e.truth(n.args[0])
	if len(first) > 1 {
		x, y := e.as(n.args[1], n.typ), e.as(n.args[2], n.typ)
		return merge(e.arena, first, &x, &y)
	}
	if first[0] {
		return e.as(n.args[1], n.typ)
	}
	return e.as(n.args[2], n.typ)
}

// merge takes the marked rows from x and the others from y, which has its type.
func merge(a *arena.Arena, marks []bool, x, y *value.Column) value.Column {
	rows := len(marks)
	out := value.Column{Type: x.Type, Len: rows}
	switch x.Type {
	case value.Null:
		return *x
	case value.Bool:
		out.Bools = pick(arena.Dirty[bool](a, rows), marks, x.Bools, y.Bools)
	case value.Int, value.Time:
		out.Ints = pick(arena.Dirty[int64](a, rows), marks, x.Ints, y.Ints)
	case value.Float:
		out.Floats = pick(arena.Dirty[float64](a, rows), marks, x.Floats, y.Floats)
	case value.String:
		out.Strings = pick(arena.Strings.Make(a, rows), marks, x.Strings, y.Strings)
	default:
		out.Lists = pick(value.Values.Make(a, rows), marks, x.Lists, y.Lists)
	}
	if x.Type != value.Float && (x.Null != nil || y.Null != nil) {
		out.Null = pick(arena.Dirty[bool](a, rows), marks, nullRows(a, x), nullRows(a, y))
	}
	return out
}

func pick[T any](out []T, marks []bool, x, y []T) []T {
	mx, my := simd.IndexMask(x), simd.IndexMask(y)
	for i, marked := range marks {
		if marked {
			out[i] = x[i&mx]
		} else {
			out[i] = y[i&my]
		}
	}
	return out
}
