package plan

import (
	"cmp"
	"slices"

	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/base/fault"
)

// compileInputs reads a node's "in".
func compileInputs(a *arguments) {
	raw, operator := a.given["in"], a.node.Operator
	given := listOf(raw)
	switch n := len(given); {
	case operator.Inputs == op.NoInput && n > 0:
		bailOut(fault.Bad(`%s takes no "in"`, operator.Name))
	case operator.Inputs == op.OneInput && n != 1, operator.Inputs == op.OptionalInput && n > 1:
		bailOut(typeError("in", raw, "one node"))
	case operator.Inputs == op.TwoInputs && n != 2:
		bailOut(typeError("in", raw, "a list of two nodes"))
	case operator.Inputs == op.WeightedInputs && raw == nil:
		bailOut(typeError("in", raw, "a list of nodes"))
	}
	if operator.Inputs == op.WeightedInputs {
		for _, item := range given {
			addWeighted(a, item)
		}
		return
	}
	for _, name := range must(namesOf("in", raw)) {
		addInput(a, a.scope.node(name), op.Input{})
	}
}

// compileNamedInputs adds the inputs that a node's objects name. Its expressions see their columns too.
func compileNamedInputs(a *arguments) {
	for _, arg := range a.declared {
		i := slices.IndexFunc(arg.Items, func(item op.Arg) bool { return item.Input })
		if i < 0 {
			continue
		}
		key := arg.Items[i].Name
		for _, object := range a.Objects(arg.Name) {
			raw := object.(*arguments).given[key]
			name, ok := raw.(string)
			if !ok {
				bailOut(typeError("in "+arg.Name+", "+key, raw, op.NodeName))
			}
			addInput(a, a.scope.node(name), op.Input{})
		}
		a.input = a.node.columns
	}
}

func addWeighted(a *arguments, item any) {
	keys := object{"node": item}
	if _, isName := item.(string); !isName {
		keys = must(objectOf(`an element of "in"`, item, "node", "weight", "quota"))
	}
	name, ok := keys["node"].(string)
	if !ok {
		bailOut(typeError(`an element of "in"`, item, `a node's name, or an object with a "node"`))
	}
	weight := a.scope.term("weight", keys["weight"])
	quota := a.scope.term("quota", keys["quota"])
	t := a.scope.target(name)
	instances := t.instances
	if t.node != nil {
		instances = []instance{{output: t.node}}
	}
	for _, one := range instances {
		addInput(a, one.output, op.Input{
			Weight: a.operand(&op.Weight, cmp.Or(one.weight, weight)),
			Quota:  a.operand(&op.Quota, cmp.Or(one.quota, quota)),
		})
	}
	// With no instances to tell which columns there are, any is just null.
	a.node.columns.open = a.node.columns.open || len(instances) == 0
}

func addInput(a *arguments, from *Node, input op.Input) {
	a.scope.spend(inputCost)
	n := a.node
	if n.Inputs == nil {
		a.input = from.columns
	}
	input.Node = from.Index
	n.Inputs = append(n.Inputs, input)
	n.After = append(n.After, from.Index)
	if !n.Operator.Recall {
		n.columns = n.columns.union(from.columns)
		n.inherit(from.featuring)
	}
	if !n.Operator.Recall || n.Operator.Totals {
		n.feeders = append(n.feeders, from)
	} else {
		n.triggers = from
	}
}
