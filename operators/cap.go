package operators

import (
	"math"
	"slices"

	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/query"
)

var groupArg = op.Arg{
	Name: "by", Type: op.AnyExpression, Required: true,
	Doc: "The value that candidates may share. A null is shared with nothing, " +
		"and a list counts as each of its distinct elements.",
}

var capOp = &op.Declaration{
	Name: "cap",
	Doc:  "Goes down the list, and drops a candidate if `max` kept ones already hold one of its values.",
	Args: []op.Arg{groupArg, {Name: "max", Type: op.Count, Varies: true, Default: defaultCap,
		Doc: "How many candidates may share a value. An expression is read for the candidate at hand, and rounded down."}},
	Compile: func(c op.Compiler) op.Run {
		n := &capNode{by: c.Expression("by", op.InputCandidates), mostOf: c.Expression("max", op.InputCandidates)}
		if n.mostOf == nil {
			n.most = c.Operand("max")
		}
		c.Explains(n.explain)
		return n.run
	},
}

const defaultCap = 1

type capNode struct {
	by *op.Expr

	// One of these gives max.
	most   *op.Operand
	mostOf *op.Expr
}

// maxima returns max for each candidate if it is an expression, and otherwise nil.
func (n *capNode) maxima(x *op.Context, b *batch.Batch) ([]float64, error) {
	if n.mostOf == nil {
		return nil, nil
	}
	return x.Numbers(n.mostOf, op.Of(b))
}

func (n *capNode) maxAt(x *op.Context, maxima []float64, row int) int {
	switch {
	case n.mostOf == nil:
		return x.Count(n.most)
	case math.IsNaN(maxima[row]):
		return defaultCap
	}
	return int(min(max(maxima[row], 0), op.All))
}

func (n *capNode) run(x *op.Context) (*batch.Batch, error) {
	in := x.In()
	var rows []int32
	err := widen(x.Need, in.Len(), func(first int) (_ bool, err error) {
		rows, err = n.kept(x, in.Head(x.Arena, first))
		return len(rows) == x.Need, err
	})
	return in.Pick(x.Arena, rows, in.Scores), err
}

func (n *capNode) kept(x *op.Context, b *batch.Batch) ([]int32, error) {
	g, err := groupBy(x, n.by, b)
	if err != nil {
		return nil, err
	}
	maxima, err := n.maxima(x, b)
	if err != nil {
		return nil, err
	}
	rows := arena.Dirty[int32](x.Temp, b.Len())[:0]
	for row := int32(0); int(row) < b.Len() && len(rows) < x.Need; row++ {
		if !g.full(row, n.maxAt(x, maxima, int(row))) {
			g.hold(row, 1)
			rows = append(rows, row)
		}
	}
	return rows, nil
}

func (n *capNode) explain(x *op.Context, id ids.Handle) (query.Verdict, error) {
	row := slices.Index(x.In().IDs, id)
	if rows, err := n.kept(x, x.In()); err != nil || slices.Contains(rows, int32(row)) {
		return query.Verdict{}, err
	}
	maxima, err := n.maxima(x, x.In())
	if err != nil {
		return query.Verdict{}, err
	}
	readings, err := op.Readings(x, n.by, op.Of(x.In()), row)
	if n.mostOf != nil {
		return op.Verdict(query.Capped, "shares its `%s` with at least %d before it, the most that `%s` allows it%s",
			n.by.Source(), n.maxAt(x, maxima, row), n.mostOf.Source(), readings), err
	}
	return op.Verdict(query.Capped, "shares its `%s` with %d before it, which is the most allowed%s",
		n.by.Source(), x.Count(n.most), readings), err
}
