package operators

import (
	"math"
	"slices"

	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/query"
)

var mergeOp = &op.Declaration{
	Name: "merge",
	Doc: "Joins its inputs, each first cut to its `quota`, into one list. A candidate has the channels and columns " +
		"of every input that holds it; of two values for a column, it has the earliest that is not null.",
	Inputs: op.WeightedInputs,
	Args: []op.Arg{
		{Name: "method", Type: op.Choice, Choices: []string{"rrf", "sum", "max", "snake", "priority"}, Default: "rrf",
			Doc: "`rrf` sums weight/(k + position); `sum` and `max` combine weight × score; these three sort. " +
				"`snake` goes round the inputs, taking `weight` new candidates from each, and `priority` empties one " +
				"input after another; in these two a candidate keeps the score from the input that gave it."},
		{Name: "k", Type: op.Number, Default: 60, Doc: "What `rrf` adds to each position."},
	},
	Compile: func(c op.Compiler) op.Run {
		method, k := c.Operand("method"), c.Operand("k")
		for _, input := range c.Inputs() {
			c.Refuse(checkMerge(method.Constant.Str(), k.Constant.Float(), input.Weight.Constant.Float()))
		}
		c.Explains(explainQuota)
		return func(x *op.Context) (*batch.Batch, error) {
			m := merging{method: x.Value(method).Str(), k: x.Value(k).Float()}
			if err := m.unite(x); err != nil {
				return nil, err
			}
			if m.method == "snake" || m.method == "priority" {
				return m.interleave(x), nil
			}
			m.fuse()
			return x.Rescore(m.all, m.all.Scores), nil
		}
	},
}

// explainQuota gives the verdict that stands if no limit cut the id.
func explainQuota(x *op.Context, id ids.Handle) (verdict query.Verdict, _ error) {
	for _, input := range x.Inputs {
		name, quota := x.NodeNames[input.Node], x.Count(input.Quota)
		switch position := slices.Index(x.Outputs[input.Node].IDs, id) + 1; {
		case position == 0:
		case position > quota:
			verdict = op.Verdict(query.Cut, "is at position %d in %s, past that input's quota of %d",
				position, name, quota)
			verdict.Position = position
		case x.Value(input.Weight).Float() == 0:
			verdict = op.Verdict(query.Cut, "comes from %s, whose weight is 0", name)
		}
	}
	return verdict, nil
}

// checkMerge passes the zeros that stand for values not yet known.
func checkMerge(method string, k, weight float64) error {
	if method == "snake" && (weight < 0 || weight != math.Trunc(weight)) {
		return fault.Bad("a weight is %v, but snake needs whole numbers from 0 up", weight)
	}
	if k < 0 {
		return fault.Bad("k is %v, but needs a number from 0 up", k)
	}
	return nil
}

type merging struct {
	method    string
	k         float64
	inputs    []*batch.Batch
	weights   []float64
	all       *batch.Batch
	positions []int32 // in all, of each row of each input in turn
}

func (m *merging) unite(x *op.Context) error {
	m.inputs, m.weights = batch.Batches.Make(x.Arena, len(x.Inputs)), arena.Dirty[float64](x.Temp, len(x.Inputs))
	total := 0
	for i, input := range x.Inputs {
		m.inputs[i] = x.Outputs[input.Node].Head(x.Arena, x.Count(input.Quota))
		m.weights[i] = x.Value(input.Weight).Float()
		if err := checkMerge(m.method, m.k, m.weights[i]); err != nil {
			return err
		}
		total += m.inputs[i].Len()
	}
	if err := x.Spend(max(total, 1)); err != nil {
		return err
	}
	m.all, m.positions = batch.Unite(x.Arena, x.Temp, x.Node, m.inputs)
	return nil
}

func (m *merging) fuse() {
	scores, positions := m.all.Scores, m.positions
	if m.method == "max" {
		for i := range scores {
			scores[i] = math.Inf(-1)
		}
	}
	for i, in := range m.inputs {
		own, weight := positions[:in.Len()], m.weights[i]
		positions = positions[in.Len():]
		switch m.method {
		case "sum":
			for row, position := range own {
				scores[position] += float64(weight * in.Scores[row])
			}
		case "max":
			for row, position := range own {
				scores[position] = max(scores[position], weight*in.Scores[row])
			}
		default:
			for row, position := range own {
				scores[position] += weight / (m.k + float64(row+1))
			}
		}
	}
}

func (m *merging) interleave(x *op.Context) *batch.Batch {
	type cursor struct{ input, row, firstPosition, turn int }
	cursors, at := arena.Dirty[cursor](x.Temp, len(m.inputs))[:0], 0
	for i, in := range m.inputs {
		turn := op.All
		if m.method == "snake" {
			turn = int(min(m.weights[i], op.All))
		}
		if turn > 0 {
			cursors = append(cursors, cursor{input: i, firstPosition: at, turn: turn})
		}
		at += in.Len()
	}
	need := min(x.Need, m.all.Len())
	taken, rows := arena.Make[bool](x.Temp, m.all.Len()), arena.Dirty[int32](x.Temp, need)[:0]
	for len(cursors) > 0 && len(rows) < need {
		round := cursors
		cursors = cursors[:0]
		for _, c := range round {
			in := m.inputs[c.input]
			for until := min(need, len(rows)+c.turn); c.row < in.Len() && len(rows) < until; c.row++ {
				if position := m.positions[c.firstPosition+c.row]; !taken[position] {
					taken[position] = true
					m.all.Scores[position] = in.Scores[c.row]
					rows = append(rows, position)
				}
			}
			if c.row < in.Len() {
				cursors = append(cursors, c)
			}
		}
	}
	return m.all.Pick(x.Arena, rows, m.all.Scores)
}
