package plan

import (
	"slices"
	"sync"

	"github.com/trawl/trawl/dag/internal/sched"
	"github.com/trawl/trawl/dag/op"
)

// Plan is a DAG expanded, checked and compiled. It holds no view, and any number of
// requests run it at once.
type Plan struct {
	Nodes   []*Node // each after all that it depends on
	Running []*Node // those that some output depends on
	Names   []string
	Named   map[string]*Node
	Graph   sched.Graph
	Outputs []Output
	Fetches []TableFields // the table fields returned with each candidate
	Log     *Log          // nil unless the DAG logs its pages
	Wanted  []string      // the columns that anything reads

	// ChainErr, unless nil, is why a chain cannot run on the shards. Such a plan can still be traced.
	ChainErr error

	// If some nodes run in peer clusters.
	Fragments   []*Fragment
	RemotePlans map[string]string // what each peer is sent
	Received    string            // in a peer, the remote plan that this copy was compiled from

	Operands int            // how many are not constant
	Bound    []BoundOperand // those known before any node runs
	Tuples   []int          // the parameters that are read as lists of mixed types

	// Runs keeps the memory of finished runs, which is sized for this plan.
	Runs sync.Pool

	structural []int // the parameters whose values the plan depends on
	cost       int   // of compiling it
	expanded   int   // the bytes of its expressions, with templates and definitions written out
}

// BoundOperand is an argument of a node that parameters alone decide.
type BoundOperand struct {
	Node string
	*op.Operand
}

func (p *Plan) emptyGraph() sched.Graph {
	return sched.Graph{Successors: make([][]int32, len(p.Nodes)), Inputs: make([]int32, len(p.Nodes))}
}

// schedule makes the graph of the nodes that some output depends on.
func (p *Plan) schedule() {
	runs := make([]bool, len(p.Nodes))
	for _, out := range p.Outputs {
		runs[out.Last.Index] = true
	}
	p.Graph = p.emptyGraph()
	// Going backwards lists later nodes first, and workers take from the end.
	for _, n := range slices.Backward(p.Nodes) {
		if !runs[n.Index] {
			continue
		}
		for _, earlier := range n.After {
			runs[earlier] = true
			p.Graph.Successors[earlier] = append(p.Graph.Successors[earlier], int32(n.Index))
		}
		if len(n.After) == 0 {
			p.Graph.Roots = append(p.Graph.Roots, int32(n.Index))
		}
		p.Graph.Inputs[n.Index] = int32(len(n.After))
		p.Graph.Size++
		p.Running = append(p.Running, n)
	}
	inputs := make([][]op.Input, len(p.Nodes))
	for i, n := range p.Nodes {
		inputs[i] = n.Inputs
	}
	layTogether(inputs)
	layTogether(p.Graph.Successors)
	for i, n := range p.Nodes {
		n.Inputs = inputs[i]
	}
}

// layTogether moves short lists into one array, so that a run touches fewer cache lines.
func layTogether[T any](lists [][]T) {
	together := slices.Concat(lists...)
	for i, list := range lists {
		if len(list) > 0 {
			lists[i] = together[:len(list):len(list)]
			together = together[len(list):]
		}
	}
}
