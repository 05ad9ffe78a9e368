package plan

import (
	"slices"

	"github.com/trawl/trawl/dag/internal/sched"
)

// Fragment is connected nodes that run in one peer cluster, on one call.
type Fragment struct {
	Number  int
	Cluster string
	Nodes   []*Node // in the plan's order
	Reads   []int   // the nodes outside it that it needs

	Graph sched.Graph // in the peer that runs it, of its nodes alone
}

// Leader is the node that stands for the fragment in the graph.
func (p *Fragment) Leader() *Node { return p.Nodes[0] }

// needed reports whether some output depends on a node.
func (p *Plan) needed(n *Node) bool {
	return len(p.Graph.Successors[n.Index]) > 0 || p.returns(n)
}

func (p *Plan) returns(n *Node) bool {
	return slices.ContainsFunc(p.Outputs, func(out Output) bool { return out.Node == n || out.Last == n })
}

// partition joins each node of a peer to its neighbours there, unless a path between them
// leads through some other node: one call cannot wait for what needs its answer.
func (p *Plan) partition() {
	for _, n := range p.Nodes {
		if n.Cluster == local || !p.needed(n) {
			continue
		}
		n.Fragment = &Fragment{Cluster: n.Cluster, Nodes: []*Node{n}}
		for _, earlier := range slices.Backward(n.After) {
			other := p.Nodes[earlier].Fragment
			if other == nil || other == n.Fragment || other.Cluster != n.Cluster {
				continue
			}
			if p.detours(n.Fragment, other) || p.detours(other, n.Fragment) {
				continue
			}
			for _, joining := range n.Fragment.Nodes {
				joining.Fragment = other
				other.Nodes = append(other.Nodes, joining)
			}
			slices.SortFunc(other.Nodes, func(a, b *Node) int { return a.Index - b.Index })
		}
	}
	for _, n := range p.Nodes {
		if n.Fragment != nil && n == n.Fragment.Leader() {
			p.addFragment(n.Fragment)
		}
	}
}

func (p *Plan) addFragment(fragment *Fragment) {
	for _, n := range fragment.Nodes {
		fragment.Reads = append(fragment.Reads, n.After...)
	}
	inside := func(i int) bool { return p.Nodes[i].Fragment == fragment }
	fragment.Reads = slices.DeleteFunc(sortedSet(fragment.Reads), inside)
	fragment.Number = len(p.Fragments)
	p.Fragments = append(p.Fragments, fragment)
}

// detours reports whether one fragment needs another by way of something that is in neither.
func (p *Plan) detours(from, to *Fragment) bool {
	seen, stack := make([]bool, len(p.Nodes)), slices.Clone(from.Nodes)
	for len(stack) > 0 {
		n := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		for _, i := range n.After {
			switch earlier := p.Nodes[i]; {
			case earlier.Fragment == to && n.Fragment != from:
				return true
			case earlier.Fragment == to || earlier.Fragment == from || seen[i]:
			case earlier.Fragment == nil:
				seen[i] = true
				stack = append(stack, earlier)
			default: // all of a fragment waits for what any of it needs
				for _, member := range earlier.Fragment.Nodes {
					seen[member.Index] = true
					stack = append(stack, member)
				}
			}
		}
	}
	return false
}

// collapse makes each fragment one node of the graph: its leader.
func (p *Plan) collapse() {
	graph := p.emptyGraph()
	for _, n := range slices.Backward(p.Nodes) {
		if !p.needed(n) || n.standIn() != n {
			continue
		}
		after := n.After
		if n.Fragment != nil {
			after = n.Fragment.Reads
		}
		for _, i := range after {
			if next := &graph.Successors[p.Nodes[i].standIn().Index]; !slices.Contains(*next, int32(n.Index)) {
				*next = append(*next, int32(n.Index))
				graph.Inputs[n.Index]++
			}
		}
		if len(after) == 0 {
			graph.Roots = append(graph.Roots, int32(n.Index))
		}
		graph.Size++
	}
	p.Graph = graph
}

func (n *Node) standIn() *Node {
	if n.Fragment == nil {
		return n
	}
	return n.Fragment.Leader()
}

// scheduleFragment makes the graph that a peer runs for a fragment, whose inputs it is given.
func (p *Plan) scheduleFragment(f *Fragment) {
	f.Graph = p.emptyGraph()
	for _, n := range slices.Backward(f.Nodes) {
		for _, i := range n.After {
			if p.Nodes[i].Fragment == f {
				f.Graph.Successors[i] = append(f.Graph.Successors[i], int32(n.Index))
				f.Graph.Inputs[n.Index]++
			}
		}
		if f.Graph.Inputs[n.Index] == 0 {
			f.Graph.Roots = append(f.Graph.Roots, int32(n.Index))
		}
	}
	f.Graph.Size = len(f.Nodes)
}
