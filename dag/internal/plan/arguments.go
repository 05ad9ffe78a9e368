package plan

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

// arguments reads a node's arguments, or those of an object among them, for its
// operator. It implements op.Compiler.
type arguments struct {
	scope    *scope
	node     *Node
	declared []op.Arg
	given    object
	input    columns  // of the first input
	filters  []*scope // whose where applies to the node
}

func (a *arguments) arg(name string) *op.Arg {
	return &a.declared[slices.IndexFunc(a.declared, func(arg op.Arg) bool { return arg.Name == name })]
}

func (a *arguments) Refuse(err error) { bailOut(err) }

func (a *arguments) Explains(explain op.Explain) { a.node.Explain = explain }

func (a *arguments) Given(name string) bool { return a.given[name] != nil }

func (a *arguments) Mentions(name string) bool {
	_, present := a.given[name]
	return present
}

func (a *arguments) Inputs() []op.Input { return a.node.Inputs }

func (a *arguments) Operand(name string) *op.Operand {
	return a.operand(a.arg(name), a.scope.term(name, a.given[name]))
}

func (a *arguments) operand(arg *op.Arg, t *op.Term) *op.Operand {
	c, o := a.scope.compiler, &op.Operand{Arg: arg, Term: t}
	if !t.Reads(op.Parameter) && !t.Reads(op.First) {
		return &op.Operand{Arg: arg, Constant: must(c.constants.Resolve(o))}
	}
	if !arg.Type.Accepts(t.Type) {
		bailOut(fault.Bad("%s is given a value of type %s, but needs %s", arg.Name, t.Type, arg.Type))
	}
	if c.checking && c.knows(t) {
		must(c.constants.Resolve(o))
	}
	o.Slot = c.Operands
	c.Operands++
	if t.Reads(op.First) {
		a.node.dependOn(t)
		a.node.Operands = append(a.node.Operands, o)
	} else {
		c.Bound = append(c.Bound, BoundOperand{a.node.Name, o})
	}
	return o
}

// knows reports whether parameters' defaults settle a term's value.
func (c *compiler) knows(t *op.Term) bool {
	if t.Kind == op.Parameter {
		return t.Param != unseenParameter && !c.bindings[t.Param].Value.IsNull()
	}
	return t.Kind != op.First && !slices.ContainsFunc(t.Parts, func(part *op.Term) bool { return !c.knows(part) })
}

func (n *needs) dependOn(t *op.Term) {
	if t.Kind == op.First {
		n.After = append(n.After, t.Node)
		n.ColumnsRead = append(n.ColumnsRead, t.Column)
	}
	for _, part := range t.Parts {
		n.dependOn(part)
	}
}

func (a *arguments) Names(name string) []string {
	raw, within := a.scope.structure(name, a.given[name])
	list, isList := raw.([]any)
	// A parameter's list is data, unless it names tables.
	_, written := a.given[name].([]any)
	if isList && within != nil && (written || a.arg(name).Type == op.TableNames) {
		list = slices.Clone(list)
		for i := range list {
			list[i], _ = within.structure(name, list[i])
		}
		raw = list
	}
	names := must(namesOf(name, raw))
	if arg := a.arg(name); len(names) == 0 && arg.Required {
		bailOut(typeError(name, raw, arg.Type))
	}
	if isList && names == nil {
		return []string{}
	}
	return names
}

func (a *arguments) Name(name string) string {
	raw, _ := a.scope.structure(name, a.given[name])
	text, ok := raw.(string)
	if arg := a.arg(name); !ok && (raw != nil || arg.Required) {
		bailOut(typeError(name, raw, arg.Type))
	}
	return text
}

func (a *arguments) Table(name string) op.Table {
	given := a.Name(name)
	if given == "" && !a.arg(name).Required {
		return op.Table{}
	}
	return a.node.useTable(a.scope.catalog, given, a.arg(name))
}

func (a *arguments) Tables(name string) []op.Table {
	var tables []op.Table
	for _, given := range a.Names(name) {
		tables = append(tables, a.node.useTable(a.scope.catalog, given, a.arg(name)))
	}
	return tables
}

func (n *Node) useTable(catalog *table.Catalog, name string, arg *op.Arg) op.Table {
	i := must(catalog.Find(name, arg.Kinds...))
	n.tables = append(n.tables, i)
	t := op.Table{Name: name, Index: i, Schema: catalog.Schemas[i]}
	n.noteTable(t, arg)
	return t
}

func (a *arguments) Model(name string) table.Model {
	given, models := a.Name(name), a.scope.catalog.Models
	if models[given] == nil {
		bailOut(fault.Unknown("model", given, keysOf(models)))
	}
	a.node.models = append(a.node.models, given)
	return models[given]
}

func (a *arguments) Store(name string) table.FeatureStore {
	given, stores := a.Name(name), a.scope.catalog.Stores
	if stores[given].Schema == nil {
		bailOut(fault.Unknown("feature store", given, keysOf(stores)))
	}
	a.node.stores = append(a.node.stores, given)
	a.node.noteReadAsText()
	return stores[given]
}

func (a *arguments) Nodes(name string) []int {
	names := must(namesOf(name, a.given[name]))
	if arg := a.arg(name); arg.Type == op.NodeName && a.Given(name) && len(names) != 1 {
		bailOut(typeError(name, a.given[name], arg.Type))
	}
	var nodes []int
	for _, given := range names {
		n := a.scope.node(given)
		nodes = append(nodes, n.Index)
		a.node.compared = append(a.node.compared, n)
	}
	a.node.After = append(a.node.After, nodes...)
	if name == "exclude" {
		a.node.Checks = append(a.node.Checks, nodes...)
	}
	return nodes
}

func (a *arguments) Objects(name string) []op.Compiler {
	var objects []op.Compiler
	for _, item := range listOf(a.given[name]) {
		inner := *a
		inner.declared = a.arg(name).Items
		inner.given = must(objectOf("an element of "+name, item))
		if err := checkArgs(inner.given, inner.declared); err != nil {
			bailOut(fmt.Errorf("in %s: %w", name, err))
		}
		objects = append(objects, &inner)
	}
	return objects
}

func (a *arguments) Expression(name string, sees op.Sees) *op.Expr {
	arg, raw := a.arg(name), a.given[name]
	if raw == nil {
		raw = arg.Default
	}
	// A filter that is skipped passes everything, so its when decides too. That of another node only chooses the work.
	if name == whereKey || name == op.When.Name && a.node.Operator.Name == "filter" {
		defer a.node.noteChecks(len(a.node.After))
	}
	if name == whereKey && a.filters != nil {
		return compileWhere(a, raw, newResolver(a.node, a.input, sees))
	}
	if raw == nil || arg.Varies && isData(a.scope, raw) {
		return nil
	}
	return a.scope.expression(name, arg.Type, raw, newResolver(a.node, a.input, sees))
}

// noteChecks takes the nodes that an expression has added to After as deciding which candidates pass.
func (n *Node) noteChecks(from int) {
	n.Checks = append(n.Checks, n.After[from:]...)
}

var plainReference = regexp.MustCompile(`^\$[\p{L}\p{N}_]+(\.[\p{L}\p{N}_]+)?$`)

// isData reports whether an argument that may be an expression is a plain value or reference.
func isData(s *scope, raw any) bool {
	text, isText := raw.(string)
	if !isText || !plainReference.MatchString(text) {
		return !isText
	}
	owner := s.owner(text[1:])
	return owner == nil || owner.body.definitions[text[1:]] == ""
}

func newResolver(n *Node, input columns, sees op.Sees) *resolver {
	names := &resolver{needs: &n.needs, sees: sees, spelling: n.Spelling, meets: &n.meets}
	if triggers := n.triggers; sees.Input && triggers != nil {
		names.spelling, names.meets = triggers.Spelling, &n.triggersIn
	}
	if sees.Input {
		names.columns = input
	} else if sees.Made {
		names.columns = n.columns
	}
	return names
}

func (a *arguments) Makes(name string, t value.Type) *op.Column {
	a.node.columns = a.node.columns.with(name, t)
	return a.scope.column(name)
}

func (a *arguments) Scans(t op.Table, scan op.Scan) op.Scan {
	n := a.node
	n.Scan, n.scanned = scan, t.Index
	return func(x *op.Context, probe table.Probe) ([][]table.Hit, error) {
		if x.Shards == nil || !x.View.Remote(t.Index) { // on a shard, the view is the shard's own
			return scan(x, probe)
		}
		return x.ScanShards(x, n.Index, probe)
	}
}

func (a *arguments) ReadsByOtherKeys(t op.Table) {
	a.node.byOtherKeys = append(a.node.byOtherKeys, t.Index)
}
