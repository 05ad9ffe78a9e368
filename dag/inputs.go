package dag

import (
	"cmp"

	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/base/fault"
)

// compileInputs reads a node's "in".
func (a *arguments) compileInputs() {
	raw, operator := a.given["in"], a.node.operator
	given := listOf(raw)
	switch n := len(given); {
	case operator.Inputs == op.NoInput && n > 0:
		refuse(fault.Bad(`%s takes no "in"`, operator.Name))
	case operator.Inputs == op.OneInput && n != 1, operator.Inputs == op.OptionalInput && n > 1:
		refuse(misfit("in", raw, "one node"))
	case operator.Inputs == op.TwoInputs && n != 2:
		refuse(misfit("in", raw, "a list of two nodes"))
	case operator.Inputs == op.WeightedInputs && raw == nil:
		refuse(misfit("in", raw, "a list of nodes"))
	}
	if operator.Inputs == op.WeightedInputs {
		for _, item := range given {
			a.addWeighted(item)
		}
		return
	}
	for _, name := range must(namesOf("in", raw)) {
		a.addInput(a.scope.node(name), op.Input{})
	}
}

func (a *arguments) addWeighted(item any) {
	keys := object{"node": item}
	if _, isName := item.(string); !isName {
		keys = must(objectOf(`an element of "in"`, item, "node", "weight", "quota"))
	}
	name, ok := keys["node"].(string)
	if !ok {
		refuse(misfit(`an element of "in"`, item, `a node's name, or an object with a "node"`))
	}
	weight, quota := a.scope.term("weight", keys["weight"]), a.scope.term("quota", keys["quota"])
	t := a.scope.target(name)
	instances := t.instances
	if t.node != nil {
		instances = []instance{{output: t.node}}
	}
	for _, one := range instances {
		a.addInput(one.output, op.Input{
			Weight: a.operand(&op.Weight, cmp.Or(one.weight, weight)),
			Quota:  a.operand(&op.Quota, cmp.Or(one.quota, quota)),
		})
	}
	// With no instances to tell which columns there are, any is just null.
	a.node.columns.open = a.node.columns.open || len(instances) == 0
}

func (a *arguments) addInput(from *node, input op.Input) {
	a.scope.spend(inputCost)
	n := a.node
	if n.inputs == nil {
		a.input = from.columns
	}
	input.Node = from.index
	n.inputs, n.after = append(n.inputs, input), append(n.after, from.index)
	if !n.operator.Recall {
		n.columns = n.columns.union(from.columns)
	}
}
