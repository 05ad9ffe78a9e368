package plan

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
	*Plan
	doc      *document
	site     site
	catalog  *table.Catalog // of the cluster being compiled for
	clusters map[string]*table.Catalog
	self     string // the cluster of this process
	limits   *limits.Limits
	bindings []Binding
	checking bool // there is no request, and the plan will not run

	columns   map[string]*op.Column
	path      []string // the nodes being compiled, outermost first
	size      int      // nodes after expansion
	constants *op.Context
	pace      func() error // may be nil
	unpaced   int          // the cost since it was called

	stored    storedTemplates
	withWhere []*scope
	hindsight
}

// errUnknown ends the check of a node whose structure only a request can tell.
var errUnknown = errors.New("a parameter has no value")

// site is the server that a plan is for.
type site struct {
	catalog   *table.Catalog
	remote    func(table int) bool // reading it may wait on the network
	clustered bool                 // and that is because other shards hold parts of it
}

func (s site) sharded(table int) bool { return s.clustered && s.remote(table) }

// Validate finds all that is wrong with a DAG whatever the request.
func Validate(operators []*op.Declaration, catalog *table.Catalog, bounds *limits.Limits, text string) error {
	doc, err := parseDocument(text, "", operators)
	if err != nil {
		return err
	}
	sharded := func(table int) bool { return slices.Contains(catalog.Sharded, catalog.Names[table]) }
	p, err := compile(doc, site{catalog: catalog, remote: sharded, clustered: true}, bounds, nil, nil)
	if err != nil {
		return err
	}
	return p.ChainErr
}

// compile makes the plan for a request's bindings. With nil it only checks the DAG.
func compile(doc *document, at site, bounds *limits.Limits, bindings []Binding, pace func() error) (*Plan, error) {
	checking := bindings == nil
	if checking {
		bindings = doc.defaultBindings()
	}
	c := &compiler{
		doc: doc, site: at, catalog: at.catalog, limits: bounds, bindings: bindings, checking: checking,
		constants: op.NewContext(), pace: pace,
	}
	// Constant terms read nothing of a request, but their size is bounded all the same.
	standIn := &op.Request{Limits: bounds}
	for i := 0; checking && i < len(bindings); i++ {
		standIn.Params = append(standIn.Params, bindings[i].Value)
	}
	c.constants.Join(standIn, nil)
	c.listClusters()
	err := catch(func() {
		c.compileNodes()
		c.schedule()
		c.divide()
	})
	if err != nil {
		return nil, err
	}
	for _, n := range c.Nodes {
		n.finish(at)
	}
	if at.clustered && !checking {
		c.mergeFieldReads(at)
	}
	return c.Plan, nil
}

func (s *scope) compileAll() {
	if s.body.where != "" {
		s.withWhere = append(s.withWhere, s)
	}
	for _, spec := range s.body.nodes {
		s.compiled(spec)
	}
	if s.doc.received != nil {
		return // the sender has checked the definitions, against tables that it did not send
	}
	if s.checking { // a request's plan is spared what unread features would mark as read
		checkFeatures(s)
	}
	for _, name := range keysOf(s.body.definitions) {
		cluster, err := s.clusterWith(s.tablesOfDefinition(name))
		if err == nil {
			err = s.compileIn(cluster, func() { s.checkDefinition(name) })
		}
		if err != nil {
			bailOut(fmt.Errorf("definition %s%s: %w", s.prefix, name, err))
		}
	}
}

// target is what a node's id stands for: a node of the plan, or instances.
type target struct {
	node      *Node
	instances []instance
}

// compiled returns the target of one of the scope's own nodes.
func (s *scope) compiled(spec *nodeSpec) *target {
	name := s.prefix + spec.id
	if t, begun := s.targets[spec]; t != nil {
		return t
	} else if begun {
		cycle := append(slices.Clone(s.path[slices.Index(s.path, name):]), name)
		bailOut(fault.At(name, fault.Bad("the nodes form a cycle: %s", strings.Join(cycle, " needs "))))
	}
	s.targets[spec] = nil
	s.path = append(s.path, name)
	t := new(target)
	err := catch(func() {
		switch {
		case spec.operator != nil:
			t.node = s.placeNode(name, spec)
		case spec.args["each"] == nil:
			t.node = expandOnce(s, spec)
		default:
			t.instances = s.expand(spec)
		}
	})
	if err != nil {
		bailOut(fault.At(name, err))
	}
	s.targets[spec] = t
	s.path = s.path[:len(s.path)-1]
	return t
}

func (s *scope) compileNode(name string, spec *nodeSpec, cluster string) *Node {
	n := &Node{
		Name: name, Operator: spec.operator, controls: controls{Gates: s.gates},
		placement: placement{Cluster: cluster, Remote: cluster != s.self, catalog: s.catalog},
	}
	n.add(s.gateNeeds)
	declared := slices.Concat(spec.operator.Args, op.Common)
	if limit := spec.operator.Limit; limit > 0 {
		i := slices.IndexFunc(declared, func(a op.Arg) bool { return a.Name == op.Limit.Name })
		declared[i].Default = min(limit, s.limits.Limit)
	}
	args := &arguments{scope: s, node: n, declared: declared, given: spec.args, filters: filtersOf(s, name)}
	gated := len(n.After)
	compileInputs(args)
	compileNamedInputs(args)
	if spec.from != nil {
		addInput(args, spec.from, op.Input{})
	}
	fed := len(n.After)
	n.inheritSpelling(s.spellings)
	n.Offset = args.Operand(op.Offset.Name)
	n.Limit = args.Operand(op.Limit.Name)
	n.Optional = args.Operand(op.Optional.Name)
	n.Timeout = args.Operand(op.Timeout.Name)
	if n.Timeout.Term == nil {
		must(NodeTimeout(n.Timeout.Constant, s.limits))
	}
	n.When = args.Expression(op.When.Name, op.Sees{})
	err := errUnknown
	if n.catalog != nil {
		err = catch(func() { n.Run = spec.operator.Compile(args) })
	}
	if errors.Is(err, errUnknown) {
		n.columns.open = true
	} else {
		bailOut(err)
	}
	if spec.readsFeatures() {
		n.rankers = []string{name}
	}
	n.Reads = sortedSet(slices.Concat(n.After[:gated], n.After[fed:]))
	n.ColumnsRead = Distinct(n.ColumnsRead)
	n.After = sortedSet(n.After)
	n.tables = sortedSet(n.tables)
	n.Index = s.nextIndex(name)
	s.Named[name] = n
	s.Nodes = append(s.Nodes, n)
	s.Names = append(s.Names, name)
	return n
}
