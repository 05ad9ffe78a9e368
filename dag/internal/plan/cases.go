package plan

import (
	"slices"

	"github.com/trawl/trawl/dag/op"
)

// Case is one input of a switch.
type Case struct {
	Switch *Node
	Input  int
}

// choosing is a node's part in the DAG's switches.
type choosing struct {
	Conditions []*op.Expr // of a switch, one for each input
	Cases      []Case     // unless nil, the node runs only if one of these is chosen
	Awaits     []int      // the nodes that are read to tell that
}

// Chooses implements op.Compiler.
func (a *arguments) Chooses(conditions []*op.Expr) { a.node.Conditions = conditions }

// caseGuard finds what needs each node. Its slices are by the nodes' indexes.
type caseGuard struct {
	*compiler
	always     []bool
	cases      [][]Case
	successors [][]int
}

// guardCases makes each node that only some cases need wait for their conditions. It reports
// whether some node then waits for one with a higher index.
func guardCases(c *compiler) (misordered bool) {
	if !slices.ContainsFunc(c.Nodes, func(n *Node) bool { return n.Conditions != nil }) {
		return false
	}
	size := len(c.Nodes)
	g := caseGuard{c, make([]bool, size), make([][]Case, size), make([][]int, size)}
	for _, out := range c.Outputs {
		g.always[out.Last.Index] = true
	}
	for _, n := range slices.Backward(c.Nodes) {
		if !g.always[n.Index] && g.cases[n.Index] == nil {
			continue
		}
		if !g.always[n.Index] {
			n.Cases = g.decidable(n)
		}
		g.passUp(n)
		g.await(n)
		misordered = misordered || len(n.Awaits) > 0 && slices.Max(n.Awaits) > n.Index
	}
	return misordered
}

// passUp tells the nodes that n depends on when it needs them.
func (g *caseGuard) passUp(n *Node) {
	needed := n.After
	if n.Conditions != nil {
		needed = n.Reads
		for i, input := range n.Inputs {
			g.cases[input.Node] = append(g.cases[input.Node], Case{n, i})
		}
	}
	for _, earlier := range needed {
		g.always[earlier] = g.always[earlier] || n.Cases == nil
		g.cases[earlier] = g.union(g.cases[earlier], n.Cases)
	}
}

func (g *caseGuard) union(cases, more []Case) []Case {
	g.spend(len(more) * (1 + len(cases)/inputCost))
	for _, c := range more {
		if !slices.Contains(cases, c) {
			cases = append(cases, c)
		}
	}
	return cases
}

// await makes a node wait for all that the conditions of its cases read.
func (g *caseGuard) await(n *Node) {
	for _, c := range n.Cases {
		g.spend(len(c.Switch.Reads) + len(c.Switch.Awaits) + len(c.Switch.ColumnsRead))
		n.Awaits = slices.Concat(n.Awaits, c.Switch.Reads, c.Switch.Awaits)
		n.Awaits = sortedSet(n.Awaits)
		n.ColumnsRead = Distinct(slices.Concat(n.ColumnsRead, c.Switch.ColumnsRead))
	}
	n.After = sortedSet(slices.Concat(n.After, n.Awaits))
	for _, earlier := range n.After {
		g.successors[earlier] = append(g.successors[earlier], n.Index)
	}
}

// decidable returns the cases to ask before a node runs, or nil if it always runs. A switch is not
// asked if all its cases need the node, or if its choice depends on the node. The cases that need
// that switch are asked in its place.
func (g *caseGuard) decidable(n *Node) []Case {
	cases := g.cases[n.Index]
	dependent := g.dependents(n)
	replaced := map[*Node]bool{}
	for {
		counts := map[*Node]int{}
		for _, c := range cases {
			counts[c.Switch]++
		}
		i := slices.IndexFunc(cases, func(c Case) bool {
			g.spend(1 + len(c.Switch.Reads) + len(c.Switch.Awaits))
			return counts[c.Switch] == len(c.Switch.Inputs) ||
				slices.ContainsFunc(slices.Concat(c.Switch.Reads, c.Switch.Awaits), func(i int) bool { return dependent[i] })
		})
		if i < 0 {
			return cases
		}
		unasked := cases[i].Switch
		if unasked.Cases == nil {
			return nil
		}
		replaced[unasked] = true
		cases = slices.DeleteFunc(g.union(cases, unasked.Cases), func(c Case) bool { return replaced[c.Switch] })
	}
}

// dependents marks a node and all that wait for it.
func (g *caseGuard) dependents(n *Node) []bool {
	marked := make([]bool, len(g.Nodes))
	var mark func(i int)
	mark = func(i int) {
		if marked[i] {
			return
		}
		marked[i] = true
		g.spend(len(g.successors[i]))
		for _, next := range g.successors[i] {
			mark(next)
		}
	}
	mark(n.Index)
	return marked
}
