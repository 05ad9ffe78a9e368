package plan

import (
	"slices"
	"time"

	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/table"
)

// Node is one operator in a plan, with its arguments.
type Node struct {
	// Most nodes run on these alone, which share a cache line.
	Index    int
	Operator *op.Declaration
	Run      op.Run
	Inputs   []op.Input
	Executor Executor
	Guarded  bool // it has gates, cases, a when, a timeout, or operands that read other nodes
	Limited  bool // it has an offset or a limit

	KeepsAll bool // it drops no candidate, even if a shard is lost

	Name    string
	Explain op.Explain // may be nil
	Checks  []int      // the nodes that decide which candidates pass it
	columns columns
	feeders []*Node // the inputs whose candidates it can pass on, or counts

	controls
	choosing
	featuring
	identities
	needs
	sharding
	placement
}

// Executor says what runs a node when its turn comes.
type Executor uint8

// The executors.
const (
	OnWorker    Executor = iota // the worker that took it
	OnCoroutine                 // the workers, which it leaves while it waits for other shards
	OnGoroutine                 // a goroutine of its own, as it may wait for a feature store
	OnShards                    // every shard, which runs the whole chain that ends in it
	WithChain                   // nothing yet: it runs with the last node of its chain
	OnPeer                      // a peer cluster, which runs the whole fragment that it leads
)

// controls is the arguments that any node may have, and that the runner applies.
type controls struct {
	Offset, Limit, Optional, Timeout *op.Operand

	Gates    []*op.Expr    // the "when" of each instance that the node is in
	When     *op.Expr      // nil if it always runs
	Operands []*op.Operand // those that read other nodes
}

// sharding is what shards need, to run a node's scan or chain from their own copy of the plan.
type sharding struct {
	Scan  op.Scan // may be nil
	Reads []int   // the nodes that it names other than as an input
	Chain *Chain  // nil unless it is in one

	Summary    op.Summary       // may be nil
	Prefetches []table.Prefetch // of the sharded tables that it reads

	scanned     int   // the table of Scan
	byOtherKeys []int // tables
}

// placement is the cluster that a node runs in, and what it uses there besides tables.
type placement struct {
	Cluster  string
	Remote   bool      // that is not the cluster of this process
	Fragment *Fragment // nil in the cluster that the request came to
	Exported bool      // something outside its fragment needs its output

	catalog        *table.Catalog // that cluster's, which its tables index; nil if not known
	stores, models []string
}

// needs is what a node, or an instance's "when", reads.
type needs struct {
	After       []int // nodes
	tables      []int
	fields      []tableField
	ColumnsRead []string // of those nodes
}

func (n *needs) add(other needs) {
	n.After = append(n.After, other.After...)
	n.tables = append(n.tables, other.tables...)
	n.ColumnsRead = append(n.ColumnsRead, other.ColumnsRead...)
}

// Compiled reports whether the tables of the node's cluster are known, and so whether it was compiled.
func (n *Node) Compiled() bool { return n.catalog != nil }

// Scattered reports whether the node runs on each shard, as part of a chain.
func (n *Node) Scattered() bool { return n.Chain != nil && n.Chain.Scattered }

// LocalTables returns the tables that the node reads in this cluster.
func (n *Node) LocalTables() []int {
	if n.Remote {
		return nil
	}
	return n.tables
}

// TableNames names the tables that the node reads.
func (n *Node) TableNames() (names []string) {
	for _, t := range n.tables {
		names = append(names, n.catalog.Names[t])
	}
	return names
}

// finish settles how the node runs, once the plan is whole.
func (n *Node) finish(t site) {
	given := func(o *op.Operand) bool { return o.Term != nil || !o.Constant.IsNull() }
	n.Guarded = n.Gates != nil || n.Cases != nil || n.When != nil || n.Operands != nil || given(n.Timeout)
	n.Limited = given(n.Limit) || n.Offset.Term != nil || n.Offset.Constant.Int() > 0
	switch {
	case n.Remote:
		n.Executor = OnPeer
	case n.Scattered() && n == n.Chain.Last():
		n.Executor = OnShards
	case n.Scattered():
		n.Executor = WithChain
	case n.stores == nil && slices.ContainsFunc(n.tables, t.sharded):
		n.Executor = OnCoroutine
	case n.stores != nil || slices.ContainsFunc(n.tables, t.remote):
		n.Executor = OnGoroutine
	}
}

// NodeTimeout checks a node's timeout_ms, and gives 0 for none.
func NodeTimeout(ms value.Value, bounds *limits.Limits) (time.Duration, error) {
	switch {
	case ms.IsNull():
		return 0, nil
	case ms.Float() <= 0:
		return 0, fault.Bad("timeout_ms is %s, but needs a number above 0", ms)
	case ms.Float() > float64(bounds.TimeoutMS):
		return 0, limits.Exceeded("timeout_ms "+ms.String(), "timeout_ms", bounds.TimeoutMS)
	}
	return query.Milliseconds(ms.Float()), nil
}
