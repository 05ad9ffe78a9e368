package dag

import (
	"slices"
	"strings"
	"time"

	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/dag/remote"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

// chain is the unbranched nodes from one that scans a table down to a gather, without
// the gather. If the table is sharded, the chain runs whole on each shard.
type chain struct {
	nodes   []*node
	reads   []int    // the nodes outside it that it needs
	columns []string // that it reads of those
}

func (c *chain) head() *node { return c.nodes[0] }

func (c *chain) last() *node { return c.nodes[len(c.nodes)-1] }

func (c *compiler) findChains() {
	for _, gather := range c.nodes {
		if !gather.operator.Gathers {
			continue
		}
		var nodes []*node
		for n := c.linkAbove(gather); n != nil; n = c.linkAbove(n) {
			if nodes = slices.Insert(nodes, 0, n); n.scan != nil {
				c.addChain(nodes)
				break
			}
		}
	}
}

// linkAbove returns a node's one input, if nothing else needs that.
func (p *plan) linkAbove(n *node) *node {
	if len(n.inputs) != 1 || n.inputs[0].Node >= n.index {
		return nil
	}
	above := p.nodes[n.inputs[0].Node]
	parted := above.away || above.piece != n.piece && !n.operator.Gathers
	if parted || p.returns(above) || above.operator.Gathers || !slices.Equal(p.graph.Successors[above.index], []int32{int32(n.index)}) {
		return nil
	}
	return above
}

func (c *compiler) addChain(nodes []*node) {
	whole := &chain{nodes: nodes}
	for _, n := range nodes {
		n.chain = whole
		whole.reads, whole.columns = append(whole.reads, n.after...), append(whole.columns, n.columnsRead...)
	}
	whole.reads = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(whole.reads))), func(i int) bool { return c.nodes[i].chain == whole })
	whole.columns = distinct(whole.columns)
	c.chains = append(c.chains, whole)
}

// scattered reports whether a node runs on each shard, as part of a chain.
func (r *run) scattered(n *node) bool {
	return n.chain != nil && r.Shards != nil && r.View.Remote(n.chain.head().scanned)
}

// checkChains refuses a chain that needs another shard's rows. Candidates lie on the
// shard that found them until a recall node leads to others.
func (p *plan) checkChains(catalog *table.Catalog, sharded func(table int) bool) error {
	for _, c := range p.chains {
		if !sharded(c.head().scanned) {
			continue
		}
		strayed := false
		for _, n := range c.nodes[1:] {
			foreign := n.byOtherKeys
			if strayed = strayed || n.operator.Recall; strayed {
				foreign = n.tables
			}
			if i := slices.IndexFunc(foreign, sharded); i >= 0 {
				return fault.At(n.name, fault.Bad("it lies between %s and a gather, so it runs on each shard, but needs other shards' rows of %s; "+
					"move it after the gather, or give that table `shard: none`", c.head().name, catalog.Names[foreign[i]]))
			}
		}
	}
	return nil
}

func (r *run) checkChains() error {
	if r.Shards == nil {
		return nil
	}
	return r.plan.checkChains(r.View.Catalog(), r.View.Remote)
}

func (p *plan) scatterChain(x *op.Context, c *chain) ([]remote.FragmentResult, error) {
	piece, err := newFragment(x, p, c.reads, projection{columns: c.columns})
	if err != nil {
		return nil, err
	}
	piece.Kind, piece.Node = remote.Chain, c.last().name
	return p.scatter(x, piece, len(c.nodes), nil)
}

// gather has the shards run a chain, and gives its nodes the union of their outputs.
func (r *run) gather(x *op.Context, c *chain) {
	began := time.Now()
	shares, err := r.plan.scatterChain(x, c)
	if err != nil && (!r.Value(c.head().optional).Bool() || x.Work(0) != nil) {
		r.end(fault.At(c.head().name, err))
		return
	}
	var members []string
	for _, share := range shares {
		members = append(members, share.Member)
	}
	var recall *node
	for i, n := range c.nodes {
		if n.operator.Recall {
			recall = n
		}
		var all remote.NodeOutput
		for _, share := range shares {
			all.Dropped, all.Skipped = all.Dropped+share.Outputs[i].Dropped, share.Outputs[i].Skipped
			if cause := share.Outputs[i].Degraded; cause != nil {
				err = fault.From(cause)
			}
		}
		out, damage := unite(x, shares, i, recall.index)
		if damage != nil {
			r.end(fault.At(n.name, damage))
			return
		}
		r.Outputs[n.index] = out
		r.note(n, note{degraded: err, dropped: all.Dropped})
		if r.records != nil {
			_ = r.resolveOperands(x, n) // for why; the shards have reported any fault in them
			record := &r.records[n.index]
			record.start, record.end, record.worker, record.members = began, time.Now(), -1, strings.Join(members, ",")
			record.skipped, record.err = all.Skipped, err
			record.ended.Store(true)
		}
		err = nil
	}
}

// unite sorts list i of all shares into one. Of an id that several hold, it keeps the best.
func unite(x *op.Context, shares []remote.FragmentResult, i, recall int) (*batch.Batch, error) {
	total := 0
	for _, share := range shares {
		total += len(share.Outputs[i].Scores)
	}
	if total == 0 {
		return batch.None, nil
	}
	all := batch.New(x.Arena, arena.Dirty[ids.Handle](x.Arena, total), arena.Dirty[float64](x.Arena, total))
	scores, at := arena.Dirty[float64](x.Temp, total), 0
	for _, share := range shares {
		list := &share.Outputs[i]
		if len(list.Scores) == 0 {
			continue
		}
		if all.Columns == nil {
			for _, column := range list.Columns {
				all.AddColumn(x.Arena, column.Name, value.NewColumn(x.Arena, column.Values.Type, total))
			}
		}
		if len(list.Columns) != len(all.Columns) || len(list.Channels) != 1 || !x.IDs.Unpack(list.IDs, all.IDs[at:]) {
			return nil, remote.ErrPlanMismatch
		}
		for c := range list.Columns {
			for row := range list.Scores {
				all.Columns[c].Values.Set(at+row, list.Columns[c].Values.At(row))
			}
		}
		copy(all.Scores[at:], list.Channels[0].Scores)
		at += copy(scores[at:], list.Scores)
	}
	all.SetChannel(recall)
	seen := map[ids.Handle]bool{}
	rows := slices.DeleteFunc(x.Rank(all.IDs, scores, total), func(row int32) bool {
		repeated := seen[all.IDs[row]]
		seen[all.IDs[row]] = true
		return repeated
	})
	return all.Pick(x.Arena, rows, scores), nil
}
