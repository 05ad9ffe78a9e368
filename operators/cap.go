package operators

import (
	"github.com/trawl/trawl/internal/arena"
	"github.com/trawl/trawl/internal/batch"
	"github.com/trawl/trawl/internal/op"
)

var groupArg = op.Arg{
	Name: "by", Type: op.AnyExpression, Required: true,
	Doc: "The value that candidates may share. A null is shared with nothing, and a list counts as each of its distinct elements.",
}

var capOp = &op.Declaration{
	Name: "cap",
	Doc:  "Goes down the list, and drops a candidate if `max` kept ones already hold one of its values.",
	Args: []op.Arg{groupArg, {Name: "max", Type: op.Count, Default: 1, Doc: "How many candidates may share a value."}},
	Compile: func(c op.Compiler) op.Run {
		by, most := c.Expression("by", op.InputCandidates), c.Operand("max")
		return func(x *op.Context) (*batch.Batch, error) {
			in, most := x.In(), x.Count(most)
			rows := arena.Dirty[int32](x.Temp, in.Len())[:0]
			err := widen(x.Need, in.Len(), func(first int) (bool, error) {
				g, err := groupBy(x, by, in.Head(x.Arena, first))
				if err != nil {
					return false, err
				}
				rows = rows[:0]
				for row := int32(0); int(row) < first && len(rows) < x.Need; row++ {
					if !g.full(row, most) {
						g.hold(row, 1)
						rows = append(rows, row)
					}
				}
				return len(rows) == x.Need, nil
			})
			return in.Pick(x.Arena, rows, in.Scores), err
		}
	},
}
