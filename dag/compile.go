package dag

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/table"
)

// compiler makes one plan. It compiles a node when something first names it, which
// puts the nodes in order and finds cycles.
type compiler struct {
	*plan
	doc      *document
	catalog  *table.Catalog // of the cluster being compiled for
	clusters map[string]*table.Catalog
	self     string // the cluster of this process
	lacked   string // the last table that a cluster was found to lack
	limits   *limits.Limits
	bindings []binding
	checking bool // there is no request, and the plan will not run

	byName    map[string]*node
	columns   map[string]*op.Column
	path      []string // the nodes being compiled, outermost first
	size      int      // nodes after expansion
	constants *op.Context
}

// refusal carries an error up through operators' Compile functions, which would
// otherwise test for one after every argument.
type refusal struct{ error }

func refuse(err error) {
	if err != nil {
		panic(refusal{err})
	}
}

func must[T any](v T, err error) T {
	refuse(err)
	return v
}

// attempt runs part of a compilation and returns its refusal, if any.
func attempt(part func()) (err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case refusal:
			err = r.error
		default:
			panic(r)
		}
	}()
	part()
	return nil
}

// errUnknown ends the check of a node whose structure only a request can tell.
var errUnknown = errors.New("a parameter has no value")

// compile makes the plan for a request's bindings. With nil it only checks the DAG.
func compile(doc *document, catalog *table.Catalog, bounds *limits.Limits, bindings []binding) (*plan, error) {
	checking := bindings == nil
	if checking {
		bindings = doc.defaultBindings()
	}
	c := &compiler{
		plan: new(plan), doc: doc, catalog: catalog, limits: bounds, bindings: bindings, checking: checking,
		byName: map[string]*node{}, columns: map[string]*op.Column{}, constants: op.NewContext(),
	}
	// Constant terms read nothing of a request, but their size is bounded all the same.
	standIn := &op.Request{Limits: bounds}
	for i := 0; checking && i < len(bindings); i++ {
		standIn.Params = append(standIn.Params, bindings[i].value)
	}
	c.constants.Join(standIn, nil)
	c.meetClusters()
	err := attempt(func() {
		top := c.newScope(nil, "", &doc.body)
		top.compileAll()
		c.compileOutputs(top)
		c.schedule()
		c.divide()
	})
	if err != nil {
		return nil, err
	}
	for _, n := range c.nodes {
		n.summarise()
	}
	return c.plan, nil
}

func (s *scope) compileAll() {
	for _, spec := range s.body.nodes {
		s.compiled(spec)
	}
	if s.doc.shipped != nil {
		return // the sender has checked the definitions, against tables that it did not send
	}
	for _, name := range keysOf(s.body.definitions) {
		if err := s.wherever(func(string) { s.checkDefinition(name) }); err != nil {
			refuse(fmt.Errorf("definition %s%s: %w", s.prefix, name, err))
		}
	}
}

// target is what a node's id stands for: a node of the plan, or instances.
type target struct {
	node      *node
	instances []instance
}

// compiled returns the target of one of the scope's own nodes.
func (s *scope) compiled(spec *nodeSpec) *target {
	name := s.prefix + spec.id
	if t, begun := s.targets[spec]; t != nil {
		return t
	} else if begun {
		cycle := append(slices.Clone(s.path[slices.Index(s.path, name):]), name)
		refuse(fault.At(name, fault.Bad("the nodes form a cycle: %s", strings.Join(cycle, " needs "))))
	}
	s.targets[spec], s.path = nil, append(s.path, name)
	t := new(target)
	err := attempt(func() {
		if spec.operator == nil {
			t.instances = s.expand(spec)
		} else {
			t.node = s.placeNode(name, spec)
		}
	})
	if err != nil {
		refuse(fault.At(name, err))
	}
	s.targets[spec], s.path = t, s.path[:len(s.path)-1]
	return t
}

func (s *scope) compileNode(name string, spec *nodeSpec, cluster string) *node {
	n := &node{name: name, operator: spec.operator, gates: s.gates, cluster: cluster, catalog: s.catalog, away: cluster != s.self}
	n.add(s.gateNeeds)
	declared := slices.Concat(spec.operator.Args, op.Common)
	if limit := spec.operator.Limit; limit > 0 {
		declared[slices.IndexFunc(declared, func(a op.Arg) bool { return a.Name == op.Limit.Name })].Default = min(limit, s.limits.Limit)
	}
	args := &arguments{scope: s, node: n, declared: declared, given: spec.args}
	gated := len(n.after)
	args.compileInputs()
	fed := len(n.after)
	n.offset, n.limit = args.Operand(op.Offset.Name), args.Operand(op.Limit.Name)
	n.optional, n.timeout = args.Operand(op.Optional.Name), args.Operand(op.Timeout.Name)
	if n.timeout.Term == nil {
		must(nodeTimeout(n.timeout.Constant, s.limits))
	}
	n.when = args.Expression(op.When.Name, op.Sees{})
	err := errUnknown
	if n.catalog != nil {
		err = attempt(func() { n.run = spec.operator.Compile(args) })
	}
	if errors.Is(err, errUnknown) {
		n.columns.open = true
	} else {
		refuse(err)
	}
	n.reads = slices.Compact(slices.Sorted(slices.Values(slices.Concat(n.after[:gated], n.after[fed:]))))
	n.columnsRead = distinct(n.columnsRead)
	n.after = slices.Compact(slices.Sorted(slices.Values(n.after)))
	n.tables = slices.Compact(slices.Sorted(slices.Values(n.tables)))
	n.index, s.byName[name] = len(s.nodes), n
	s.nodes, s.names = append(s.nodes, n), append(s.names, name)
	return n
}

// What compiling costs, in the units of limits.entries.
const termCost, inputCost = 16, 64

// spend bounds the time and memory of a compilation. Templates multiply all that is
// written in them, which the count of nodes alone does not show.
func (c *compiler) spend(cost int) {
	if c.cost += cost; c.cost > max(c.limits.Entries, limits.Default().Entries) {
		refuse(limits.Exceeded("the size of the DAG, with templates expanded,", "entries", c.limits.Entries))
	}
}

// column returns the plan's one record of whether a column is read.
func (c *compiler) column(name string) *op.Column {
	if c.columns[name] == nil {
		c.columns[name] = &op.Column{Name: name}
	}
	return c.columns[name]
}
