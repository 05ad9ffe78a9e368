package plan

import (
	"slices"

	"github.com/trawl/trawl/dag/op"
)

// hindsight is what earlier passes over a DAG have found, which no node can know while it is compiled.
type hindsight struct {
	filtered  map[filtering]bool
	spellings map[string]op.Spelling // by node
	indexes   map[string]int         // of the nodes, by name; nil numbers them as they come
	kept      []string               // the features that are returned or logged, in order
	keepers   map[string]bool        // the nodes that evaluate those
}

// compileNodes makes the plan's nodes and outputs. Most DAGs take one pass. One with a where, or with features
// to keep, takes another. So does one whose given ids are respelled or in which a case must wait for a later node.
// The deadline covers all passes. The limits on size hold for each, since they describe the DAG.
func (c *compiler) compileNodes() {
	c.pass()
	if c.withWhere != nil || c.keepers != nil {
		c.filtered = findFiltered(c)
		c.pass()
	}
	if c.checking {
		return
	}
	c.spellings = findSpellings(c)
	if guardCases(c) {
		c.indexes = sortedIndexes(c.Nodes)
	} else if len(c.spellings) == 0 {
		return
	}
	c.pass()
	guardCases(c)
	slices.SortFunc(c.Nodes, func(a, b *Node) int { return a.Index - b.Index })
	for i, n := range c.Nodes {
		c.Names[i] = n.Name
	}
}

func (c *compiler) pass() {
	c.Plan = &Plan{Named: map[string]*Node{}, Received: c.doc.remoteText, Log: c.doc.log}
	c.columns = map[string]*op.Column{}
	c.size = 0
	c.withWhere = nil
	c.constants.Spent.Store(0)
	top := c.newScope(nil, "", &c.doc.body)
	top.compileAll()
	c.compileOutputs(top)
}

// nextIndex numbers a node that has just been compiled.
func (c *compiler) nextIndex(name string) int {
	if c.indexes != nil {
		return c.indexes[name]
	}
	return len(c.Nodes)
}

// sortedIndexes numbers each node after all that it waits for.
func sortedIndexes(nodes []*Node) map[string]int {
	indexes := map[string]int{}
	var number func(n *Node)
	number = func(n *Node) {
		if _, done := indexes[n.Name]; done {
			return
		}
		for _, earlier := range n.After {
			number(nodes[earlier])
		}
		indexes[n.Name] = len(indexes)
	}
	for _, n := range nodes {
		number(n)
	}
	return indexes
}
