package plan

import (
	"slices"

	"github.com/trawl/trawl/internal/base/fault"
)

// Chain is the unbranched nodes from one that scans a table down to a gather, without
// the gather. If the table is sharded, the chain runs whole on each shard.
type Chain struct {
	Nodes     []*Node
	Reads     []int    // the nodes outside it that it needs
	Columns   []string // that it reads of those
	Scattered bool     // its table is sharded
}

// Head returns the node that scans.
func (c *Chain) Head() *Node { return c.Nodes[0] }

// Last returns the gather's input.
func (c *Chain) Last() *Node { return c.Nodes[len(c.Nodes)-1] }

func (c *compiler) findChains() {
	for _, gather := range c.Nodes {
		if !gather.Operator.Gathers {
			continue
		}
		var nodes []*Node
		for n := c.linkAbove(gather); n != nil; n = c.linkAbove(n) {
			nodes = slices.Insert(nodes, 0, n)
			if n.Scan != nil {
				c.addChain(nodes)
				break
			}
		}
	}
}

// linkAbove returns a node's one input, if nothing else needs that.
func (p *Plan) linkAbove(n *Node) *Node {
	if len(n.Inputs) != 1 || n.Inputs[0].Node >= n.Index {
		return nil
	}
	above := p.Nodes[n.Inputs[0].Node]
	parted := above.Remote || above.Fragment != n.Fragment && !n.Operator.Gathers
	branches := !slices.Equal(p.Graph.Successors[above.Index], []int32{int32(n.Index)})
	if parted || branches || p.returns(above) || above.Operator.Gathers || above.Operator.Totals {
		return nil
	}
	return above
}

func (c *compiler) addChain(nodes []*Node) {
	chain := &Chain{Nodes: nodes, Scattered: c.site.sharded(nodes[0].scanned)}
	for _, n := range nodes {
		n.Chain = chain
		chain.Reads = append(chain.Reads, n.After...)
		chain.Columns = append(chain.Columns, n.ColumnsRead...)
	}
	chain.Reads = slices.DeleteFunc(sortedSet(chain.Reads), func(i int) bool { return c.Nodes[i].Chain == chain })
	chain.Columns = Distinct(chain.Columns)
	if chain.Scattered && c.ChainErr == nil {
		c.ChainErr = c.checkChain(chain)
	}
}

// checkChain refuses a scattered chain that needs another shard's rows. Candidates lie on
// the shard that found them until a recall node leads to others.
func (c *compiler) checkChain(chain *Chain) error {
	strayed := false
	for _, n := range chain.Nodes[1:] {
		strayed = strayed || n.Operator.Recall
		foreign := n.byOtherKeys
		if strayed {
			foreign = n.tables
		}
		if i := slices.IndexFunc(foreign, c.site.sharded); i >= 0 {
			return fault.At(n.Name, fault.Bad("it lies between %s and a gather, so it runs on each shard, "+
				"but needs other shards' rows of %s; move it after the gather, or give that table `shard: none`",
				chain.Head().Name, n.catalog.Names[foreign[i]]))
		}
	}
	return nil
}
