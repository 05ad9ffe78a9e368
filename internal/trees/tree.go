package trees

import (
	"fmt"
	"math"
	"slices"
)

// rule holds the exceptions to a split's plain comparison.
type rule struct {
	missingRight  bool // NaN goes right
	zeroIsMissing bool // 0 goes where NaN does
	membersRight  bool // at a categorical split, the listed categories go right and the others left
}

// node is a split. A child is a node's number, or the complement (^) of a leaf's.
type node struct {
	threshold   float64   // greater values go right
	categories  []float64 // sorted
	left, right int32
	feature     int32
	column      int32 // where a block holds the feature
	categorical bool
	rule
}

func (n *node) goesRight(v float64) bool {
	switch {
	case math.IsNaN(v), n.zeroIsMissing && v == 0:
		return n.missingRight
	case n.categorical:
		_, member := slices.BinarySearch(n.categories, v)
		return member == n.membersRight
	default:
		return v > n.threshold
	}
}

// tree has its nodes in preorder and its leaves from left to right.
type tree struct {
	root         int32
	nodes        []node
	leaves       []float64
	instructions []instruction // the bit-sliced form, unless the tree is too large for one
}

// walk returns the leaf value that one row of a block reaches.
func (t *tree) walk(values [][blockRows]float64, row int) float64 {
	at := t.root
	for at >= 0 {
		if n := &t.nodes[at]; n.goesRight(values[n.column][row]) {
			at = n.right
		} else {
			at = n.left
		}
	}
	return t.leaves[^at]
}

// addTree checks a tree as its file numbers it, and adds the part that the root reaches.
func (m *Model) addTree(root int32, nodes []node, leaves []float64) error {
	o := orderer{nodes: nodes, leaves: leaves, features: len(m.features), seen: make([]bool, len(nodes))}
	o.tree.root = o.visit(root)
	m.trees = append(m.trees, o.tree)
	return o.err
}

// orderer copies a file's nodes and leaves into a tree.
type orderer struct {
	nodes    []node
	leaves   []float64
	features int
	seen     []bool
	tree     tree
	err      error
}

// visit copies a subtree and returns its new number.
func (o *orderer) visit(at int32) int32 {
	if o.err == nil {
		o.err = o.check(at)
	}
	if o.err != nil {
		return 0
	}
	if at < 0 {
		o.tree.leaves = append(o.tree.leaves, o.leaves[^at])
		return ^int32(len(o.tree.leaves) - 1)
	}
	o.seen[at] = true
	n, number := o.nodes[at], len(o.tree.nodes)
	o.tree.nodes = append(o.tree.nodes, n)
	n.left = o.visit(n.left)
	n.right = o.visit(n.right)
	o.tree.nodes[number] = n
	return int32(number)
}

func (o *orderer) check(at int32) error {
	if at < 0 {
		if int(^at) >= len(o.leaves) {
			return fmt.Errorf("leaf %d does not exist", ^at)
		}
		return nil
	}
	if int(at) >= len(o.nodes) {
		return fmt.Errorf("node %d does not exist", at)
	}
	switch n := &o.nodes[at]; {
	case o.seen[at]:
		return fmt.Errorf("node %d is reached twice", at)
	case n.feature < 0 || int(n.feature) >= o.features:
		return fmt.Errorf("node %d reads feature %d of %d", at, n.feature, o.features)
	case math.IsNaN(n.threshold):
		return fmt.Errorf("the threshold of node %d is not a number", at)
	}
	return nil
}
