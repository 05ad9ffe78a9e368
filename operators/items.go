package operators

import (
	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
)

var itemsOp = &op.Declaration{
	Name: "items",
	Doc: "Makes candidates of the given ids, in their order. Of a repeated id the first counts. " +
		"`where` also sees `score`.",
	Recall:   true,
	TakesIDs: true,
	Inputs:   op.NoInput,
	Args: withFilterArgs(
		op.Arg{Name: "ids", Type: op.IDs, Required: true, Gap: value.OfString(""),
			Doc: "The ids. They need not be in any table."},
		op.Arg{Name: "scores", Type: op.Numbers, Gap: value.OfInt(1),
			Doc: "A score for each id. Without it, each scores 1."},
	),
	Compile: func(c op.Compiler) op.Run {
		given, scores := c.Operand("ids"), c.Operand("scores")
		if given.Term == nil && scores.Term == nil {
			c.Refuse(checkItems(given.Constant, scores.Constant))
		}
		spelled := c.Spelling()
		sees := op.Sees{Candidate: true, Score: true}
		return filtered(c, sees, "is not among the ids given",
			func(x *op.Context, spec *filterSpec) (*batch.Batch, error) {
				given, scores := x.Value(given), x.Value(scores)
				if err := checkItems(given, scores); err != nil {
					return nil, err
				}
				keys := given.Strings()
				if spelled != op.AsWritten {
					keys = spelled.All(x.Temp, keys)
				}
				handles, rows := distinctKeys(x, keys)
				if scores.IsNull() {
					return spec.keep(x, batch.New(x.Arena, handles, batch.Repeat(x.Arena, 1.0, len(handles))))
				}
				return spec.keep(x, batch.New(x.Arena, handles, batch.Gather(x.Arena, scores.Floats(), rows)))
			})
	},
}

func checkItems(given, scores value.Value) error {
	if !given.IsNull() && !scores.IsNull() && given.Len() != scores.Len() {
		return fault.Bad("there are %d ids but %d scores; give one score for each id", given.Len(), scores.Len())
	}
	for _, id := range given.Strings() {
		if len(id) > ids.MaxBytes {
			return fault.Bad("the id %.20q… has %d bytes; an id has %d at most", id, len(id), ids.MaxBytes)
		}
	}
	return nil
}

// distinctKeys returns the handles of those keys that can be ids, each once, and
// the position at which each first stands.
func distinctKeys(x *op.Context, keys []string) ([]ids.Handle, []int32) {
	all, rows := arena.Dirty[ids.Handle](x.Arena, len(keys))[:0], arena.Dirty[int32](x.Temp, len(keys))[:0]
	for i, key := range keys {
		if key != "" && len(key) <= ids.MaxBytes {
			all, rows = append(all, x.IDs.Handle(key)), append(rows, int32(i))
		}
	}
	index, positions := batch.NewIndex(x.Temp, len(all)), arena.Dirty[int32](x.Temp, len(all))
	index.AddAll(all, positions)
	n := int32(0)
	for i, position := range positions {
		if position == n {
			all[n], rows[n] = all[i], rows[i]
			n++
		}
	}
	return all[:n], rows[:n]
}
