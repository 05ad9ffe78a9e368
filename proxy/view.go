package proxy

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/maypok86/otter/v2"

	"github.com/trawl/trawl/engine/node"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/table"
)

// cluster is the way to every shard, which the views of all requests share.
type cluster struct {
	name      string // of this member
	shards    int
	routes    *atomic.Pointer[routes]
	caller    caller     // of other shards
	responder *responder // for this one
	words     *otter.Cache[wordsKey, *table.WordStats]
	bitmaps   bitmaps
	life      context.Context // of the work that no request waits for
	stop      context.CancelFunc

	served, shed atomic.Int64 // for the status
}

// view is one request's view of the cluster. It implements remote.Shards.
type view struct {
	requestState
	batcher batcher
	tables  []sharded // one for each table of the largest release that it has seen
}

// sharded is a table as it is read across shards.
type sharded struct {
	view  *view
	table int
}

var views = sync.Pool{New: func() any { return new(view) }}

// requestState is the part of a view that is zeroed whole between requests.
type requestState struct {
	*node.View
	cluster *cluster
	shard   int
	partial bool
	dag     string // its name, if it is stored

	mu        sync.Mutex
	lost      map[int]error // the shards that have not answered
	refreshes []*refresh
	kept      []*keptRows
	keptKeys  int
	arenas    []*arena.Arena
}

// newView returns a view that owns the pin of own. encoded is the request as it goes along with fragments.
func (c *cluster) newView(ctx context.Context, own *node.View, req *query.Request, encoded []byte) *view {
	v := views.Get().(*view)
	v.requestState = requestState{View: own, cluster: c, shard: c.routes.Load().shard, partial: req.Partial, dag: req.Name}
	v.batcher.caller, v.batcher.routes, v.batcher.ctx = &c.caller, c.routes, ctx
	v.batcher.header = header{
		shards: c.shards, release: own.Release(), stamp: own.Stamp(), traceID: req.TraceID, request: encoded,
	}
	for t := len(v.tables); t < len(own.Catalog().Schemas); t++ {
		v.tables = append(v.tables, sharded{v, t})
	}
	return v
}

// Unpin follows the end of the request's last node. Another request may then have the view.
func (v *view) Unpin() {
	for _, r := range v.refreshes {
		v.batcher.remove(&r.fanout)
	}
	free := v.batcher.close()
	for _, memory := range v.arenas {
		memory.Release()
	}
	v.View.Unpin()
	if free {
		v.requestState = requestState{}
		views.Put(v)
	}
}

func (v *view) Flush() { v.batcher.flush() }

func (v *view) Count() int { return v.cluster.shards }

func (v *view) Member() string { return v.cluster.name }

func (v *view) Remote(t int) bool { return v.Sharded(t) }

func (v *view) Rows(t int) table.Rows {
	if v.Sharded(t) {
		return (*rows)(&v.tables[t])
	}
	return v.View.Rows(t)
}

func (v *view) Lists(t int) table.Lists {
	if v.Sharded(t) {
		return (*lists)(&v.tables[t])
	}
	return v.View.Lists(t)
}

func (v *view) Vectors(t int) table.Vectors {
	if v.Sharded(t) {
		return (*vectors)(&v.tables[t])
	}
	return v.View.Vectors(t)
}

func (v *view) Own() table.View { return ownView{v} }

// ownView is a shard as its fragments see it.
type ownView struct{ *view }

func (o ownView) Remote(int) bool { return false }

func (o ownView) Rows(t int) table.Rows { return o.View.Rows(t) }

func (o ownView) Lists(t int) table.Lists { return o.View.Lists(t) }

func (v *view) lose(shard int, cause error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.lost == nil {
		v.lost = map[int]error{}
	}
	v.lost[shard] = cause
}

func (v *view) lossOf(shard int) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.lost[shard]
}

// cover adds a warning for each shard that a result lacks, and returns how many answered.
func (v *view) cover(warnings *[]string) int {
	v.mu.Lock()
	defer v.mu.Unlock()
	if len(v.lost) == 0 {
		return v.Count()
	}
	for _, shard := range slices.Sorted(maps.Keys(v.lost)) {
		*warnings = append(*warnings, fmt.Sprintf("the answer lacks shard %d: %v", shard, v.lost[shard]))
	}
	return v.Count() - len(v.lost)
}
