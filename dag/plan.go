package dag

import (
	"maps"
	"slices"
	"sync"

	"github.com/trawl/trawl/dag/internal/sched"
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

// plan is a DAG expanded, checked and compiled. It holds no view, and any number of
// requests run it at once.
type plan struct {
	nodes   []*node // each after all that it depends on
	names   []string
	graph   sched.Graph
	outputs []output
	fetches []tableFields // the table fields returned with each candidate

	chains []*chain

	// If some nodes run in peer clusters.
	shipped   bool   // this is a peer's copy of the plan
	received  string // the remote plan that such a copy was compiled from
	pieces    []*peerPiece
	shipments map[string]string // the document for each peer
	named     map[string]*node
	wanted    []string // the columns that anything reads

	operands   int            // how many are not constant
	bound      []boundOperand // those known before any node runs
	structural []int          // the parameters whose values the plan depends on

	cost int // of compiling it
	runs sync.Pool
}

type boundOperand struct {
	node string
	*op.Operand
}

// node is one step of a plan.
type node struct {
	// Most nodes run on these alone, which share a cache line.
	index                  int
	operator               *op.Declaration
	run                    op.Run
	inputs                 []op.Input
	mayWait, guarded, cuts bool

	name    string
	explain op.Explain // may be nil

	offset, limit, optional, timeout *op.Operand

	gates    []*op.Expr    // the "when" of each instance that the node is in
	when     *op.Expr      // nil if it always runs
	operands []*op.Operand // those that read other nodes

	needs
	columns columns

	// For shards, which run scans and chains from their own copy of the plan.
	scan        op.Scan // may be nil
	scanned     int     // its table
	reads       []int   // the nodes that it names other than as an input
	byOtherKeys []int   // tables
	chain       *chain  // nil unless it is in one

	cluster        string
	catalog        *table.Catalog // that cluster's, in which its tables are places; nil if not known
	away           bool           // that is not the cluster of this process
	piece          *peerPiece     // nil at home
	exported       bool           // something outside its piece needs its output
	stores, models []string
}

// needs is what a node, or an instance's "when", reads.
type needs struct {
	after       []int // nodes
	tables      []int
	columnsRead []string // of those nodes
}

func (n *needs) add(other needs) {
	n.after, n.tables = append(n.after, other.after...), append(n.tables, other.tables...)
	n.columnsRead = append(n.columnsRead, other.columnsRead...)
}

// columns is the columns of a node's output. Nodes share types until one adds to it.
type columns struct {
	types map[string]value.Type
	open  bool // a parameter with no value hides what they are
}

// clash is the type of a column to which a node's inputs give types that do not mix.
const clash = value.Type(255)

func (c columns) with(name string, t value.Type) columns {
	types := map[string]value.Type{}
	maps.Copy(types, c.types)
	types[name] = t
	return columns{types, c.open}
}

func (c columns) union(other columns) columns {
	if len(c.types) == 0 {
		return columns{other.types, c.open || other.open}
	}
	types := maps.Clone(c.types)
	for name, t := range other.types {
		types[name] = mix(types[name], t)
	}
	return columns{types, c.open || other.open}
}

func mix(a, b value.Type) value.Type {
	switch {
	case a == clash || b == clash:
		return clash
	case a == b || b == value.Null || b == value.Empty && a.IsList():
		return a
	case a == value.Null || a == value.Empty && b.IsList():
		return b
	case a.IsNumber() && b.IsNumber():
		return value.Float
	}
	return clash
}

// schedule makes the graph of the nodes that some output depends on.
func (p *plan) schedule() {
	runs := make([]bool, len(p.nodes))
	for _, out := range p.outputs {
		runs[out.node.index] = true
	}
	p.graph = sched.Graph{Successors: make([][]int32, len(p.nodes)), Inputs: make([]int32, len(p.nodes))}
	// Going backwards lists later nodes first, and workers take from the end.
	for _, n := range slices.Backward(p.nodes) {
		if !runs[n.index] {
			continue
		}
		for _, earlier := range n.after {
			runs[earlier] = true
			p.graph.Successors[earlier] = append(p.graph.Successors[earlier], int32(n.index))
		}
		if len(n.after) == 0 {
			p.graph.Roots = append(p.graph.Roots, int32(n.index))
		}
		p.graph.Inputs[n.index] = int32(len(n.after))
		p.graph.Size++
	}
	inputs := make([][]op.Input, len(p.nodes))
	for i, n := range p.nodes {
		inputs[i] = n.inputs
	}
	layTogether(inputs)
	layTogether(p.graph.Successors)
	for i, n := range p.nodes {
		n.inputs = inputs[i]
	}
}

// layTogether moves short lists into one array, so that a run touches fewer cache lines.
func layTogether[T any](lists [][]T) {
	together := slices.Concat(lists...)
	for i, list := range lists {
		if len(list) > 0 {
			lists[i], together = together[:len(list):len(list)], together[len(list):]
		}
	}
}

// summarise notes what a run of the node must look into.
func (n *node) summarise() {
	given := func(o *op.Operand) bool { return o.Term != nil || !o.Constant.IsNull() }
	n.mayWait = n.away || n.stores != nil || n.chain != nil || n.tables != nil
	n.guarded = n.away || n.gates != nil || n.when != nil || n.operands != nil || given(n.timeout)
	n.cuts = given(n.limit) || n.offset.Term != nil || n.offset.Constant.Int() > 0
}
