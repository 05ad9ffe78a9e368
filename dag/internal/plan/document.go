package plan

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/query"
)

// document is a DAG as written, with all checked that needs no catalog or request.
type document struct {
	body
	outputs, fields []string
	log             *Log // nil unless it logs
	operators       []*op.Declaration

	remoteText string
	received   *remotePlan // nil unless it came from another cluster
}

// body is the top level of a DAG, or a template.
type body struct {
	params      []query.Param // by name
	definitions map[string]string
	nodes       []*nodeSpec
	byID        map[string]*nodeSpec
	templates   map[string]*body  // of the DAG that it is written in
	features    map[string]string // only of a DAG
	where       string
	output      string // only of a stored DAG that is used as a template
}

type nodeSpec struct {
	id       string
	operator *op.Declaration // nil for a subgraph
	args     object
	from     *Node // the input of one that the planner adds
}

type object = map[string]any

const subgraphOp = "subgraph"

var namePattern = regexp.MustCompile(`^[\p{L}\p{N}_]+$`)

func parseDocument(text, remoteText string, operators []*op.Declaration) (*document, error) {
	received, err := decodeRemotePlan(remoteText)
	if err != nil {
		return nil, err
	}
	var raw any
	if err := query.DecodeJSON([]byte(text), &raw); err != nil {
		return nil, err
	}
	top, err := objectOf("the DAG", raw,
		"params", "define", "nodes", whereKey, "outputs", "fields", featuresKey, "log", "templates", "$schema")
	if err != nil {
		return nil, err
	}
	doc := &document{operators: operators, remoteText: remoteText, received: received}
	doc.templates = map[string]*body{}
	if err := doc.parse(top, operators); err != nil {
		return nil, err
	}
	if raw := top[whereKey]; raw != nil {
		if doc.where, err = sourceOf("the DAG's where", raw); err != nil || doc.where == "" {
			return nil, typeError("the DAG's where", raw, op.Condition)
		}
	}
	if doc.outputs, err = namesOf("outputs", top["outputs"]); err != nil {
		return nil, err
	}
	if len(doc.outputs) == 0 {
		doc.outputs = []string{doc.last()}
	}
	if doc.fields, err = namesOf("fields", top["fields"]); err != nil {
		return nil, err
	}
	if doc.features, err = parseFeatures(top[featuresKey]); err != nil {
		return nil, err
	}
	if doc.log, err = parseLog(top["log"], &doc.body); err != nil {
		return nil, err
	}
	doc.outputs, doc.fields = Distinct(doc.outputs), Distinct(doc.fields)
	return doc, doc.parseTemplates(top["templates"], operators)
}

func (d *document) parseTemplates(raw any, operators []*op.Declaration) error {
	templates, err := objectOf("templates", raw)
	if err != nil {
		return err
	}
	for _, name := range keysOf(templates) {
		d.templates[name] = &body{templates: d.templates}
		keys, err := objectOf("a template", templates[name], "params", "define", "nodes")
		if err == nil {
			err = d.templates[name].parse(keys, operators)
		}
		if err != nil {
			return fmt.Errorf("template %s: %w", name, err)
		}
	}
	return nil
}

// last names the node that gives the body's output.
func (b *body) last() string { return cmp.Or(b.output, b.nodes[len(b.nodes)-1].id) }

func (b *body) param(name string) int {
	return slices.IndexFunc(b.params, func(p query.Param) bool { return p.Name == name })
}

func (b *body) paramNames() []string {
	var names []string
	for _, p := range b.params {
		names = append(names, p.Name)
	}
	return names
}

func (b *body) parse(keys object, operators []*op.Declaration) (err error) {
	if b.params, err = query.ParseParams(keys["params"]); err != nil {
		return err
	}
	taken := map[string]string{}
	claim := func(what, name string) error {
		if !namePattern.MatchString(name) {
			return fault.Bad("%q cannot name a %s: use letters, digits and _", name, what)
		}
		if other, repeated := taken[name]; repeated {
			return fault.Bad("the name %q is repeated: it names a %s and a %s", name, other, what)
		}
		taken[name] = what
		return nil
	}
	for _, p := range b.params {
		if err := claim("parameter", p.Name); err != nil {
			return err
		}
	}
	if err := b.parseDefinitions(keys["define"], claim); err != nil {
		return err
	}
	return b.parseNodes(keys["nodes"], operators, claim)
}

func (b *body) parseDefinitions(raw any, claim func(what, name string) error) error {
	definitions, err := objectOf("define", raw)
	if err != nil {
		return err
	}
	b.definitions = map[string]string{}
	for _, name := range keysOf(definitions) {
		if err := claim("definition", name); err != nil {
			return err
		}
		if b.definitions[name], err = sourceOf("definition "+name, definitions[name]); err != nil {
			return err
		}
	}
	return nil
}

func (b *body) parseNodes(raw any, operators []*op.Declaration, claim func(what, name string) error) error {
	list, _ := raw.([]any)
	if len(list) == 0 {
		return typeError("nodes", raw, "a list of at least one node")
	}
	b.byID = map[string]*nodeSpec{}
	for i, item := range list {
		args, _ := item.(object)
		id, ok := args["id"].(string)
		if !ok {
			return typeError(fmt.Sprintf("node %d", i+1), item, `an object with an "id" in quotes`)
		}
		spec := &nodeSpec{id: id, args: args}
		err := claim("node", id)
		if err == nil {
			err = spec.findOperator(operators)
		}
		if err != nil {
			return fault.At(id, err)
		}
		b.nodes = append(b.nodes, spec)
		b.byID[id] = spec
	}
	return nil
}

func (n *nodeSpec) findOperator(operators []*op.Declaration) error {
	name, ok := n.args["op"].(string)
	if !ok {
		return typeError("op", n.args["op"], "an operator's name")
	}
	if name == subgraphOp {
		return checkSubgraph(n.args)
	}
	names := []string{subgraphOp}
	for _, operator := range operators {
		if operator.Name == name {
			n.operator = operator
			return checkArgs(n.args, slices.Concat(operator.Args, op.Common), "id", "op", "in")
		}
		names = append(names, operator.Name)
	}
	return fault.Unknown("operator", name, names)
}

// checkArgs refuses arguments that are not declared, and the lack of required ones.
func checkArgs(given object, declared []op.Arg, others ...string) error {
	for _, arg := range declared {
		others = append(others, arg.Name)
	}
	for _, name := range keysOf(given) {
		if !slices.Contains(others, name) {
			return fault.Unknown("argument", name, others)
		}
	}
	for _, arg := range declared {
		raw, present := given[arg.Name]
		matchesNothing := present && (arg.Type == op.ID || arg.Type == op.IDs)
		if arg.Required && raw == nil && !matchesNothing {
			return fault.Bad("the argument %q is missing: it needs %s", arg.Name, arg.Type)
		}
	}
	return nil
}

func keysOf[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func sortedSet[T cmp.Ordered](list []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(list)))
}

// Distinct drops the later of equal names, in place.
func Distinct(names []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(names, func(name string) bool {
		repeated := seen[name]
		seen[name] = true
		return repeated
	})
}
