package table

import (
	"time"

	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/ids"
)

// Call is what a table needs from the request that reads it. What a table returns
// lies in Arena or in the table's own memory: read-only, and valid until the
// request ends.
type Call struct {
	Arena *arena.Arena
	IDs   *ids.Space
	Meter Meter
	Time  int64 // the request's now, in microseconds since 1970, at which a ttl holds
}

// Meter stops work that has run out of time or read too much.
type Meter interface {
	// Spend counts entries read, perhaps none, and checks the deadline. Long loops
	// call it every few thousand steps and return its error.
	Spend(entries int) error
}

// Clock is a Meter that can tell its deadline beforehand, for calls that wait.
type Clock interface {
	Due() time.Time
}

// Rest is called before a wait on the network, so that the request holds no worker meanwhile.
func (c *Call) Rest() {
	if paced, ok := c.Meter.(interface{ Rest() }); ok {
		paced.Rest()
	}
}

// Partial is a Meter that hears when a read goes on without a shard.
type Partial interface {
	LoseShard(shard int)
}

// Staged is a Meter whose reads may share calls with those of the request's other nodes.
type Staged interface {
	// Coroutine returns how to wait, or nil for a read that has a goroutine to itself. A coroutine's reads
	// are sent when the request has nothing else to run.
	Coroutine() Waiter

	// Prefetch returns what else will be read of a table's rows, or nil.
	Prefetch(table int) *Prefetch
}

// Prefetch is the fields of a table that a request will read of one node's candidates.
type Prefetch struct {
	Table    int
	Own      []int // in the node's expressions
	Later    []int // in those of the nodes that it feeds
	Returned []int // with the response
}

// Waiter waits without holding a worker.
type Waiter interface {
	// Park returns after Wake, which another goroutine calls once for each Park, and may call first.
	Park()
	Wake()
}
