package operators

import (
	"slices"

	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/query"
)

var switchOp = &op.Declaration{
	Name: "switch",
	Doc: "Gives the candidates of the first case whose `when` is true, or else of the last. Nodes that only the " +
		"other cases need do not run, unless a `when` depends on them. A switch that is skipped gives nothing.",
	Inputs: op.NoInput,
	Args: []op.Arg{{
		Name: "cases", Type: op.Objects, Required: true, Doc: "The cases, in the order in which they are tried.",
		Items: []op.Arg{
			{Name: "when", Type: op.Condition, Doc: "When to choose this case. All but the last have one."},
			{Name: "node", Type: op.NodeName, Input: true, Required: true, Doc: "The node whose candidates it gives."},
		},
	}},
	Compile: func(c op.Compiler) op.Run {
		var conditions switchConditions
		for _, one := range c.Objects("cases") {
			conditions = append(conditions, one.Expression("when", op.Sees{}))
		}
		c.Refuse(conditions.check())
		c.Chooses(conditions)
		c.Explains(conditions.explain)
		return conditions.run
	},
}

// switchConditions has one for each input.
type switchConditions []*op.Expr

func (conditions switchConditions) check() error {
	switch bare := slices.Index(conditions, nil); {
	case bare < 0:
		return fault.Bad(`cases must end with one that has no "when", for when no other holds`)
	case bare < len(conditions)-1:
		return fault.Bad(`case %d has no "when", so those after it could never be chosen`, bare+1)
	}
	return nil
}

func (conditions switchConditions) run(x *op.Context) (*batch.Batch, error) {
	choice, err := op.Choose(x, conditions)
	return x.Outputs[x.Inputs[choice].Node], err
}

func (conditions switchConditions) explain(x *op.Context, _ ids.Handle) (query.Verdict, error) {
	choice, err := op.Choose(x, conditions)
	return op.Verdict(query.Cut, "is not in %s, the node of case %d, which was chosen",
		x.NodeNames[x.Inputs[choice].Node], choice+1), err
}
