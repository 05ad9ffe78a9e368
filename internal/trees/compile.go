package trees

import (
	"fmt"
	"math"
	"math/bits"
	"slices"
)

// maxSlicedLeaves lets a leaf's number fit a byte. Larger trees are walked, which costs by depth and not by size.
const maxSlicedLeaves = 256

// column is a feature as the trees read it: as a number or as a category.
type column struct {
	feature     int
	categorical bool
	// cuts are the thresholds or categories of its conditions, sorted, then +Inf up to a power of two.
	cuts       []float64
	usedCuts   int
	conditions []condition
}

// condition is a split that any number of nodes share.
type condition struct {
	number  int32
	cut     int32   // the threshold's position in the column's cuts
	members []int32 // or those of the categories
	rule
}

// instruction stands for one node of a bit-sliced tree. Boundary k is the set of rows that end in leaf k or further
// right, and each node parts the leaves at a boundary of its own. The rows that reach the node are those
// past the boundary on its left and not past the one on its right, and so
//
//	boundary[own] = boundary[right] | boundary[left] & goesRight[condition]
type instruction struct {
	condition int32
	own, left uint8
	right     uint16
}

// compile gives the trees their columns and their bit-sliced form.
func (m *Model) compile() {
	m.assignColumns()
	numbers := map[conditionKey]int32{}
	var levels int
	for i := range m.trees {
		t := &m.trees[i]
		if len(t.nodes) == 0 || len(t.leaves) > maxSlicedLeaves {
			continue
		}
		t.instructions = make([]instruction, len(t.nodes))
		t.setBoundaries(t.root, 0, len(t.leaves))
		for j := range t.nodes {
			t.instructions[j].condition = m.conditionOf(&t.nodes[j], numbers)
		}
		levels += bits.Len(uint(len(t.nodes)))
		m.minSliced += len(t.nodes)
		// With room for any byte, looking a leaf up needs no bounds check.
		t.leaves = slices.Grow(t.leaves, maxSlicedLeaves-len(t.leaves))
	}
	m.conditions = len(numbers)
	// An instruction for a whole block takes about as long as one row takes to walk down a level.
	m.minSliced /= max(levels, 1)
}

func (m *Model) assignColumns() {
	type use struct {
		feature     int32
		categorical bool
	}
	numbers := map[use]int32{}
	for _, t := range m.trees {
		for i := range t.nodes {
			n := &t.nodes[i]
			number, ok := numbers[use{n.feature, n.categorical}]
			if !ok {
				number = int32(len(m.columns))
				numbers[use{n.feature, n.categorical}] = number
				m.columns = append(m.columns, column{feature: int(n.feature), categorical: n.categorical})
			}
			n.column = number
			switch c := &m.columns[number]; {
			case len(t.leaves) > maxSlicedLeaves:
			case n.categorical:
				c.cuts = append(c.cuts, n.categories...)
			default:
				c.cuts = append(c.cuts, n.threshold)
			}
		}
	}
	for i := range m.columns {
		c := &m.columns[i]
		slices.Sort(c.cuts)
		cuts := slices.Compact(c.cuts)
		c.cuts = slices.Repeat([]float64{math.Inf(1)}, 1<<bits.Len(uint(len(cuts))))
		c.usedCuts = copy(c.cuts, cuts)
	}
}

// setBoundaries sets the boundaries of a subtree's instructions, given those on either side of it.
func (t *tree) setBoundaries(at int32, left, right int) {
	if at < 0 {
		return
	}
	n := &t.nodes[at]
	first := n.right
	for first >= 0 {
		first = t.nodes[first].left
	}
	own := int(^first)
	t.instructions[at] = instruction{own: uint8(own), left: uint8(left), right: uint16(right)}
	t.setBoundaries(n.left, left, own)
	t.setBoundaries(n.right, own, right)
}

type conditionKey struct {
	column, cut int32
	members     string
	rule
}

// conditionOf returns the number of a node's condition, adding it if it is new.
func (m *Model) conditionOf(n *node, numbers map[conditionKey]int32) int32 {
	col := &m.columns[n.column]
	position := func(v float64) int32 {
		i, _ := slices.BinarySearch(col.cuts, v)
		return int32(i)
	}
	c := condition{number: int32(len(numbers)), rule: n.rule}
	key := conditionKey{column: n.column, rule: n.rule}
	if n.categorical {
		for _, category := range n.categories {
			c.members = append(c.members, position(category))
		}
		key.members = fmt.Sprint(c.members)
	} else {
		c.cut = position(n.threshold)
		key.cut = c.cut
	}
	if number, ok := numbers[key]; ok {
		return number
	}
	numbers[key] = c.number
	col.conditions = append(col.conditions, c)
	return c.number
}
