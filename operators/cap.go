package operators

import (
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
	Args: []op.Arg{groupArg, {Name: "max", Type: op.Count, Default: 1, Doc: "How many candidates may share a value."}},
	Compile: func(c op.Compiler) op.Run {
		n := &capNode{by: c.Expression("by", op.InputCandidates), most: c.Operand("max")}
		c.Explains(n.explain)
		return n.run
	},
}

type capNode struct {
	by   *op.Expr
	most *op.Operand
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
	rows, most := arena.Dirty[int32](x.Temp, b.Len())[:0], x.Count(n.most)
	for row := int32(0); int(row) < b.Len() && len(rows) < x.Need; row++ {
		if !g.full(row, most) {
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
	readings, err := x.Readings(n.by, op.Of(x.In()), row)
	return op.Verdict(query.Capped, "shares its `%s` with %d before it, which is the most allowed%s",
		n.by.Source(), x.Count(n.most), readings), err
}
