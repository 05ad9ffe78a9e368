package operators

import (
	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/query"
)

var pinOp = &op.Declaration{
	Name: "pin",
	Doc: "Takes `in: [main, pinned]`, and puts the first candidates of pinned at fixed positions in main, or at its " +
		"end if it is shorter. They leave their other position in main, and have the score, columns and channels " +
		"that they have in pinned.",
	Inputs: op.TwoInputs,
	Args: []op.Arg{{Name: "positions", Type: op.Counts, Required: true,
		Doc: "A position for each pinned candidate, from 1 and ascending."}},
	Compile: func(c op.Compiler) op.Run {
		positions := c.Operand("positions")
		c.Refuse(checkPositions(positions.Constant))
		c.Explains(func(x *op.Context, _ ids.Handle) (query.Verdict, error) {
			return op.Verdict(query.Cut, "is not among the first %d pinned candidates, one for each position",
				x.Value(positions).Len()), nil
		})
		return func(x *op.Context) (*batch.Batch, error) {
			if err := checkPositions(x.Value(positions)); err != nil {
				return nil, err
			}
			return pin(x, x.Value(positions).Ints()), nil
		}
	},
}

func checkPositions(positions value.Value) error {
	last := int64(0)
	for _, position := range positions.Ints() {
		if position <= last {
			return fault.Bad("positions is %.80s, but needs ascending numbers from 1 up", positions)
		}
		last = position
	}
	return nil
}

func pin(x *op.Context, positions []int64) *batch.Batch {
	main, pinned := x.In(), x.Outputs[x.Inputs[1].Node].Head(x.Arena, len(positions))
	isPinned, stays := batch.IndexOf(x.Temp, pinned.IDs), arena.Dirty[bool](x.Temp, main.Len())
	for i, h := range main.IDs {
		stays[i] = isPinned.Find(h) < 0
	}
	inputs := batch.Batches.Make(x.Arena, 2)
	inputs[0], inputs[1] = pinned, main.Pick(x.Arena, batch.Where(x.Temp, stays, x.Need), main.Scores)

	// The two have no id in common, so their union is one after the other.
	all, _ := batch.Unite(x.Arena, x.Temp, x.Node, inputs)
	copy(all.Scores[copy(all.Scores, pinned.Scores):], inputs[1].Scores)
	rows := arena.Dirty[int32](x.Temp, all.Len())
	nextPinned := 0
	nextMain := pinned.Len()
	for i := range rows {
		next := &nextMain
		if nextPinned < pinned.Len() && (positions[nextPinned] == int64(i+1) || nextMain == all.Len()) {
			next = &nextPinned
		}
		rows[i] = int32(*next)
		*next++
	}
	return all.Pick(x.Arena, rows, all.Scores)
}
