package dag

import (
	"slices"

	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/dag/internal/plan"
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/base/arena"
)

// chosen reports whether a switch that runs chooses a case that needs the node.
func chosen(x *op.Context, n *plan.Node) bool {
	return n.Cases == nil || anyChosen(x, n.Cases, arena.Make[bool](x.Temp, len(x.Outputs)))
}

func anyChosen(x *op.Context, cases []plan.Case, tried []bool) bool {
	for _, c := range cases {
		if tried[c.Switch.Index] || !chooses(x, c) {
			continue
		}
		tried[c.Switch.Index] = true
		if c.Switch.Cases == nil || anyChosen(x, c.Switch.Cases, tried) {
			return true
		}
	}
	return false
}

// chooses is true if a condition fails, which the switch itself will report.
func chooses(x *op.Context, c plan.Case) bool {
	if c.Switch.When != nil {
		if holds, err := x.Holds(c.Switch.When); !holds {
			return err != nil
		}
	}
	choice, err := op.Choose(x, c.Switch.Conditions)
	return choice == c.Input || err != nil
}

// noneChosen reports whether it is known, before any of some nodes has run, that none is to.
func noneChosen(x *op.Context, nodes []*plan.Node) bool {
	for _, n := range nodes {
		awaited := func(other *plan.Node) bool { return slices.Contains(n.Awaits, other.Index) }
		if n.Cases == nil || slices.ContainsFunc(nodes, awaited) || chosen(x, n) {
			return false
		}
	}
	return true
}

// skipAll ends nodes of which none is chosen, with no call to the servers that would run them.
func (r *run) skipAll(x *op.Context, nodes []*plan.Node) (fatal error) {
	nothing := func(*op.Context) (*batch.Batch, error) { return batch.None, nil }
	for _, n := range nodes {
		if err := r.executeNode(x, n, nothing, offWorkers); err != nil {
			return err
		}
	}
	return nil
}
