package plan

import (
	"errors"
	"slices"
	"strings"

	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/limits"
)

var subgraphArgs = []op.Arg{
	{Name: "template", Type: op.Name, Required: true},
	{Name: "each", Type: op.Objects},
}

func checkSubgraph(given object) error {
	switch each, listed := given["each"]; {
	case listed && each == nil:
		return typeError("each", nil, op.Objects)
	case listed && given["params"] != nil:
		return fault.Bad(`a subgraph with "each" takes no "params": give them to each instance`)
	}
	return checkArgs(given, subgraphArgs, "id", "op", "in", "params")
}

// instance is one use of a template, as the merge that takes it sees it.
type instance struct {
	output        *Node
	weight, quota *op.Term // nil leaves them to the merge
	written       int      // as in its scope
}

// passOn is what a subgraph node with no "each" runs, so that its output has the node's name.
var passOn = &op.Declaration{
	Name: subgraphOp, Inputs: op.OptionalInput,
	Compile: func(c op.Compiler) op.Run {
		if len(c.Inputs()) == 0 { // only a request can name its template
			c.Refuse(errUnknown)
		}
		return func(x *op.Context) (*batch.Batch, error) { return x.In(), nil }
	},
}

// expandOnce compiles a subgraph node that has no "each".
func expandOnce(s *scope, spec *nodeSpec) *Node {
	own := &nodeSpec{id: spec.id, operator: passOn}
	for _, one := range s.expand(spec) {
		own.from = one.output
	}
	return s.placeNode(s.prefix+spec.id, own)
}

// expand compiles the instances of a subgraph node into the plan.
func (s *scope) expand(spec *nodeSpec) []instance {
	inputs := must(namesOf("in", spec.args["in"]))
	if len(inputs) > 1 {
		bailOut(typeError("in", spec.args["in"], "one node"))
	}
	input := ""
	for _, input = range inputs {
		s.node(input)
	}

	var template *body
	var each any
	var within *scope
	err := catch(func() {
		template = s.template(spec)
		each, within = s.structure("each", spec.args["each"])
	})
	if errors.Is(err, errUnknown) {
		return s.checkTemplate(template, s.prefix+spec.id)
	}
	bailOut(err)
	if spec.args["each"] == nil {
		return []instance{s.instantiate(template, s.prefix+spec.id, input, object{"params": spec.args["params"]})}
	}

	if s.checking && len(listOf(each)) == 0 {
		s.checkTemplate(template, s.prefix+spec.id)
	}
	var instances []instance
	taken := map[string]bool{}
	for _, item := range listOf(each) {
		keys := must(objectOf("an instance", item, "name", "params", "in", "when", "weight", "quota"))
		name := instanceName(within, keys, taken)
		path := s.prefix + spec.id + "/" + name
		err := catch(func() { instances = append(instances, s.instantiate(template, path, input, keys)) })
		if err != nil {
			bailOut(fault.At(path, err))
		}
		s.foresee(instances[0].written * (len(listOf(each)) - len(instances)))
	}
	return instances
}

func instanceName(within *scope, keys object, taken map[string]bool) string {
	if keys == nil {
		bailOut(typeError("an instance", nil, "an object"))
	}
	raw, _ := within.structure("an instance's name", keys["name"])
	name, _ := raw.(string)
	if !namePattern.MatchString(strings.ReplaceAll(name, "-", "_")) {
		bailOut(typeError("an instance's name", raw, "letters, digits, _ and -"))
	}
	if taken[name] {
		bailOut(fault.Bad("two instances are named %q", name))
	}
	taken[name] = true
	return name
}

// template finds a subgraph node's template, and checks that it may nest here.
func (s *scope) template(spec *nodeSpec) *body {
	name := (&arguments{scope: s, declared: subgraphArgs, given: spec.args}).Name("template")
	template := findTemplate(s, name)
	depth := 0
	for at := s; at != nil; at = at.parent {
		depth++
		if at.body == template {
			bailOut(fault.Bad("the template %q uses itself, in a circle", name))
		}
	}
	if depth > s.limits.TemplateDepth {
		bailOut(limits.Exceeded("the nesting of templates", "template_depth", s.limits.TemplateDepth))
	}
	return template
}

func (s *scope) instantiate(template *body, path, input string, keys object) instance {
	inner := s.newScope(s, path+"/", template)
	inner.input = input
	inner.given = must(objectOf("params", keys["params"]))
	if keys["in"] != nil {
		own, ok := keys["in"].(string)
		if !ok {
			bailOut(typeError("in", keys["in"], "one node"))
		}
		inner.input = own
		s.node(own)
	}
	for _, name := range keysOf(inner.given) {
		if template.param(name) < 0 {
			bailOut(fault.Unknown("parameter", name, template.paramNames()))
		}
	}
	for _, p := range template.params {
		if _, given := inner.given[p.Name]; p.Required && !given {
			bailOut(fault.Bad("the parameter %q is required", p.Name))
		}
	}
	inner.gates = s.gates
	inner.gateNeeds.add(s.gateNeeds)
	if keys["when"] != nil {
		gate := s.expression("when", op.Condition, keys["when"], &resolver{needs: &inner.gateNeeds})
		inner.gates = append(slices.Clip(s.gates), gate)
	}
	inner.compileAll()
	one := instance{output: inner.node(template.last()), written: inner.written}
	one.output.features = one.output.features.under(inner)
	if keys["weight"] != nil {
		one.weight = s.term("weight", keys["weight"])
	}
	if keys["quota"] != nil {
		one.quota = s.term("quota", keys["quota"])
	}
	return one
}

// checkTemplate checks what it can of a template whose instances a request will give.
func (s *scope) checkTemplate(template *body, path string) []instance {
	if template == nil {
		return nil
	}
	inner := s.newScope(s, path+"/*/", template)
	inner.hidden = true
	inner.compileAll()
	return []instance{{output: inner.node(template.last())}}
}
