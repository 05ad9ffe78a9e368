package dag

import (
	"slices"

	"github.com/trawl/trawl/dag/internal/sched"
)

// peerPiece is connected nodes that run in one peer cluster, on one call.
type peerPiece struct {
	number  int
	cluster string
	nodes   []*node // in the plan's order
	reads   []int   // the nodes outside it that it needs
}

// leader is the node that stands for the piece in the graph.
func (p *peerPiece) leader() *node { return p.nodes[0] }

// needed reports whether some output depends on a node.
func (p *plan) needed(n *node) bool {
	return len(p.graph.Successors[n.index]) > 0 || p.returns(n)
}

func (p *plan) returns(n *node) bool {
	return slices.ContainsFunc(p.outputs, func(out output) bool { return out.node == n })
}

// cutPieces joins each node of a peer to its neighbours there, unless a path between them
// leads through some other node: one call cannot wait for what needs its answer.
func (p *plan) cutPieces() {
	for _, n := range p.nodes {
		if n.cluster == home || !p.needed(n) {
			continue
		}
		n.piece = &peerPiece{cluster: n.cluster, nodes: []*node{n}}
		for _, earlier := range slices.Backward(n.after) {
			other := p.nodes[earlier].piece
			if other == nil || other == n.piece || other.cluster != n.cluster || p.detours(n.piece, other) || p.detours(other, n.piece) {
				continue
			}
			for _, joining := range n.piece.nodes {
				joining.piece, other.nodes = other, append(other.nodes, joining)
			}
			slices.SortFunc(other.nodes, func(a, b *node) int { return a.index - b.index })
		}
	}
	for _, n := range p.nodes {
		if n.piece != nil && n == n.piece.leader() {
			p.addPiece(n.piece)
		}
	}
}

func (p *plan) addPiece(piece *peerPiece) {
	for _, n := range piece.nodes {
		piece.reads = append(piece.reads, n.after...)
	}
	piece.reads = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(piece.reads))), func(i int) bool { return p.nodes[i].piece == piece })
	piece.number, p.pieces = len(p.pieces), append(p.pieces, piece)
}

// detours reports whether one piece needs another by way of something that is in neither.
func (p *plan) detours(from, to *peerPiece) bool {
	seen, stack := make([]bool, len(p.nodes)), slices.Clone(from.nodes)
	for len(stack) > 0 {
		n := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		for _, i := range n.after {
			switch earlier := p.nodes[i]; {
			case earlier.piece == to && n.piece != from:
				return true
			case earlier.piece == to || earlier.piece == from || seen[i]:
			case earlier.piece == nil:
				seen[i], stack = true, append(stack, earlier)
			default: // all of a piece waits for what any of it needs
				for _, member := range earlier.piece.nodes {
					seen[member.index], stack = true, append(stack, member)
				}
			}
		}
	}
	return false
}

// contract makes each piece one step of the graph, which its leader takes.
func (p *plan) contract() {
	graph := sched.Graph{Successors: make([][]int32, len(p.nodes)), Inputs: make([]int32, len(p.nodes))}
	for _, n := range slices.Backward(p.nodes) {
		if !p.needed(n) || n.standIn() != n {
			continue
		}
		after := n.after
		if n.piece != nil {
			after = n.piece.reads
		}
		for _, i := range after {
			if next := &graph.Successors[p.nodes[i].standIn().index]; !slices.Contains(*next, int32(n.index)) {
				*next = append(*next, int32(n.index))
				graph.Inputs[n.index]++
			}
		}
		if len(after) == 0 {
			graph.Roots = append(graph.Roots, int32(n.index))
		}
		graph.Size++
	}
	p.graph = graph
}

func (n *node) standIn() *node {
	if n.piece == nil {
		return n
	}
	return n.piece.leader()
}
