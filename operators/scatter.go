package operators

import (
	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/limits"
)

var scatterOp = &op.Declaration{
	Name: "scatter",
	Doc: "Spreads like candidates apart, and drops none. Each position takes the first remaining candidate that " +
		"breaks no rule or, if all do, the first remaining.",
	Args:    []op.Arg{{Name: "rules", Type: op.Objects, Required: true, Doc: "The rules.", Items: ruleArgs}},
	Compile: func(c op.Compiler) op.Run { return compileRules(c).run },
}

var ruleArgs = []op.Arg{
	groupArg,
	{Name: "window", Type: op.Count, Min: 1, Required: true,
		Doc: "How many positions in a row the rule looks at, the new one included."},
	{Name: "max", Type: op.Count, Default: 1, Doc: "How often one of the candidate's values may occur in the window."},
}

func compileRules(c op.Compiler) (rules scatterRules) {
	for _, rule := range c.Objects("rules") {
		rules = append(rules, scatterRule{
			rule.Expression("by", op.InputCandidates), rule.Operand("window"), rule.Operand("max"),
		})
	}
	return rules
}

type scatterRule struct {
	by           *op.Expr
	window, most *op.Operand
}

type scatterRules []scatterRule

// window is one rule's count of the values in the last positions.
type window struct {
	groups
	length, most int
}

var windowKind = arena.NewKind[window]()

// reorderInput returns the input of an operator whose time grows with its square.
func reorderInput(x *op.Context) (*batch.Batch, error) {
	if x.In().Len() > x.Limits.ReorderInputs {
		return nil, limits.Exceeded("the count of input candidates", "reorder_inputs", x.Limits.ReorderInputs)
	}
	return x.In(), nil
}

func (rules scatterRules) run(x *op.Context) (*batch.Batch, error) {
	in, err := reorderInput(x)
	if err != nil {
		return nil, err
	}
	need := min(x.Need, in.Len())
	var rows []int32
	err = widen(need, in.Len(), func(first int) (arranged bool, err error) {
		windows, err := rules.windows(x, in.Head(x.Arena, first))
		if err != nil {
			return false, err
		}
		rows = batch.Sequence(x.Temp, first)
		return arrange(x, windows, rows, need, first == in.Len())
	})
	if err != nil {
		return nil, err
	}
	return in.Pick(x.Arena, rows[:need], in.Scores), nil
}

// windows returns an empty window over some candidates for each rule.
func (rules scatterRules) windows(x *op.Context, b *batch.Batch) ([]window, error) {
	windows := windowKind.Make(x.Temp, len(rules))
	for i, rule := range rules {
		g, err := groupBy(x, rule.by, b)
		if err != nil {
			return nil, err
		}
		windows[i] = window{g, x.Count(rule.window), x.Count(rule.most)}
	}
	return windows, nil
}

// arrange reorders the first need of rows. Unless the rows are the whole input, it
// gives up when none fits a position, as a later one might.
func arrange(x *op.Context, windows []window, rows []int32, need int, whole bool) (bool, error) {
	for position := range need {
		chosen := position
		for chosen < len(rows) && breaksRule(windows, rows[chosen]) {
			chosen++
		}
		if err := x.Work(1 + (chosen-position)*len(windows)); err != nil {
			return false, err
		}
		if chosen == len(rows) {
			chosen = position
			if !whole {
				return false, nil
			}
		}
		row := rows[chosen]
		copy(rows[position+1:], rows[position:chosen])
		rows[position] = row
		for i := range windows {
			windows[i].hold(row, 1)
			if leaving := position + 1 - windows[i].length; leaving >= 0 {
				windows[i].hold(rows[leaving], -1)
			}
		}
	}
	return true, nil
}

func breaksRule(windows []window, row int32) bool {
	for i := range windows {
		if windows[i].full(row, windows[i].most) {
			return true
		}
	}
	return false
}
