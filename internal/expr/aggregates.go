package expr

import (
	"math"
	"slices"

	"github.com/expr-lang/expr/ast"

	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/simd"
	"github.com/trawl/trawl/internal/base/value"
)

var aggregateOps = map[string]op{"sum": opSum, "mean": opMean, "min": opLeast, "max": opGreatest}

func isNumberList(t value.Type) bool { return isList(t) && isNumber(t.Element()) }

// aggregate compiles a function of one list of numbers.
func (c *compiler) aggregate(at ast.Node, name string) *node {
	list := c.operands(at, isNumberList, name+" of one value needs a list of numbers")[0]
	t := value.Int
	if name == "mean" || list.typ == value.Floats {
		t = value.Float
	}
	return shown(c.apply(aggregateOps[name], t, list), at)
}

func aggregateLists(a *arena.Arena, n *node, lists value.Column) value.Column {
	if n.typ == value.Float {
		out := arena.Dirty[float64](a, lists.Len)
		for i := range out {
			out[i] = aggregateFloats(n.op, lists.At(i))
		}
		return floatColumn(out)
	}
	out := value.NewColumn(a, value.Int, lists.Len)
	for i := range out.Ints {
		out.Ints[i], out.Null[i] = aggregateInts(n.op, lists.At(i).Ints())
	}
	return out
}

// aggregateFloats adds in the list's order, so that every machine gets the same bits.
func aggregateFloats(o op, list value.Value) float64 {
	switch {
	case o != opSum && list.Len() == 0:
		return math.NaN()
	case o == opLeast:
		return simd.Finite(slices.Min(list.Floats()))
	case o == opGreatest:
		return simd.Finite(slices.Max(list.Floats()))
	}
	sum := 0.0
	for i := range list.Len() {
		sum += list.At(i).Float()
	}
	if o == opMean {
		sum /= float64(list.Len())
	}
	return simd.Finite(sum)
}

func aggregateInts(o op, list []int64) (result int64, null bool) {
	switch {
	case len(list) == 0:
		return 0, o != opSum
	case o == opLeast:
		return slices.Min(list), false
	case o == opGreatest:
		return slices.Max(list), false
	}
	for _, n := range list {
		sum := result + n
		if (result^sum)&(n^sum) < 0 {
			return 0, true
		}
		result = sum
	}
	return result, false
}
