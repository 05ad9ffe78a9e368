package op

import (
	"context"
	"math"
	"sync/atomic"
	"time"

	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/dag/remote"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/base/simd"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

// Request is what the nodes of one request share. Later requests reuse its memory.
type Request struct {
	PerRequest

	Space      ids.Space
	Params     []value.Value
	Operands   []value.Value
	Outputs    []*batch.Batch // by node, once it has ended
	Incomplete []bool         // by node: see MarkIncomplete

	Limits    *limits.Limits
	NodeNames []string

	// ScanShards runs a node's scan on every shard, and merges their hits.
	ScanShards func(x *Context, node int, probe table.Probe) ([][]table.Hit, error)

	// SummarizeShards makes a node's summary on every shard.
	SummarizeShards func(x *Context, node int, probe table.Probe) ([]*batch.Batch, error)
}

// PerRequest is the part of a Request that is zeroed whole between requests.
type PerRequest struct {
	View     table.View
	Shards   remote.Shards // the view, if it is that of a cluster
	Traced   bool          // debug or why is asked for
	Now      int64         // microseconds
	Deadline time.Time
	Spent    Counter       // entries
	Tuples   map[int]Tuple // the parameters that are read as such

	// Caller, unless nil, stops the nodes at their next look at the clock once it has ended. It is for a shard's
	// fragment, which has no other goroutine to call Stop.
	Caller context.Context

	Logged       bool        // its pages go to the served log
	FeaturesLost atomic.Bool // features that only the log needs could not be had

	AnyIncomplete atomic.Bool

	state atomic.Uint32
}

// Counter is an atomic.Int64 to which a goroutine that has it to itself can add without locking the bus.
type Counter struct{ n int64 }

// Load returns the count.
func (c *Counter) Load() int64 { return atomic.LoadInt64(&c.n) }

// Store sets the count.
func (c *Counter) Store(n int64) { atomic.StoreInt64(&c.n, n) }

// A request's state changes once, from running to one of the others.
const (
	running   = iota
	succeeded // all its nodes have ended, and its caller may still read tables
	stopped   // no one waits for its nodes any more
)

// Succeed ends the request's run, and reports whether it was still running.
func (r *PerRequest) Succeed() bool { return r.state.CompareAndSwap(running, succeeded) }

// Stop calls off the request's nodes, and reports whether it was still running.
func (r *PerRequest) Stop() bool { return r.state.CompareAndSwap(running, stopped) }

// Stopped reports whether the request's nodes have been called off.
func (r *PerRequest) Stopped() bool { return r.state.Load() == stopped }

// Context is one node's run. What it returns must lie in Arena, which lasts as long
// as the request; Temp is emptied when the node ends.
type Context struct {
	table.Call
	*Request
	Temp *arena.Arena
	View table.View // the request's or, in a shard's fragment of it, the shard's own

	Node         int
	Inputs       []Input
	Need         int       // offset plus limit
	NodeDeadline time.Time // zero unless the node has its own
	Exhaustive   bool      // the run is for an explanation, and must miss nothing
	Dropped      int       // candidates lost to a null or infinite score
	LostShards   []int     // that did not answer the node, in a partial request

	Pacer      Pacer            // may be nil
	Waiter     table.Waiter     // nil unless the node is a coroutine
	Prefetches []table.Prefetch // of the sharded tables that a coroutine reads

	unchecked int // steps since the clock was read
	brief     *arena.Arena
	memo      memo
	env       env
}

// Pacer has long work give way to other requests.
type Pacer interface {
	// Pace is told the time every so often, and may block.
	Pace(now time.Time) error

	// Rest is called before a wait that needs no worker.
	Rest()
}

// NewContext makes a context to be used for one node after another.
func NewContext() *Context {
	x := &Context{Temp: new(arena.Arena), brief: new(arena.Arena)}
	x.Meter, x.env.x = x, x
	return x
}

// Join points the context at a request.
func (x *Context) Join(r *Request, memory *arena.Arena) {
	x.Request, x.View = r, r.View
	x.IDs, x.Arena = &r.Space, memory
	if x.memo.Arena != nil {
		x.memo = memo{}
	}
	x.Time = r.Now
}

// The errors of work that was stopped.
var (
	ErrRequestTimeout = fault.New(fault.Timeout, "the request ran past its deadline (timeout_ms)")
	ErrNodeTimeout    = fault.New(fault.Timeout, "it ran past its own timeout_ms")
)

// Spend implements table.Meter.
func (x *Context) Spend(entries int) error {
	if err := x.Charge(entries); err != nil {
		return err
	}
	return x.Work(entries)
}

// Due implements table.Clock.
func (x *Context) Due() time.Time {
	if !x.NodeDeadline.IsZero() && x.NodeDeadline.Before(x.Deadline) {
		return x.NodeDeadline
	}
	return x.Deadline
}

// Rest lets other requests have the worker while this goroutine waits.
func (x *Context) Rest() {
	if x.Pacer != nil {
		x.Pacer.Rest()
	}
}

// Coroutine implements table.Staged.
func (x *Context) Coroutine() table.Waiter { return x.Waiter }

// Prefetch implements table.Staged.
func (x *Context) Prefetch(t int) *table.Prefetch {
	for i := range x.Prefetches {
		if x.Prefetches[i].Table == t {
			return &x.Prefetches[i]
		}
	}
	return nil
}

// Work stops a loop that is past its deadline, and has a long one give way. It reads the clock after every
// few thousand steps, and whenever it is given none. Hold no lock across it.
func (x *Context) Work(steps int) error {
	const stepsPerCheck = 8192
	if x.unchecked += steps; steps > 0 && x.unchecked < stepsPerCheck {
		return nil
	}
	return x.checkClock() // apart, so that the compiler inlines the rest
}

func (x *Context) checkClock() error {
	x.unchecked = 0
	left := time.Until(x.Deadline) // cheaper than time.Now, which reads two clocks
	switch {
	case x.Stopped() || left < 0 || x.Caller != nil && x.Caller.Err() != nil:
		return ErrRequestTimeout
	case !x.NodeDeadline.IsZero() && time.Until(x.NodeDeadline) < 0:
		return ErrNodeTimeout
	case x.Pacer != nil:
		return x.Pacer.Pace(x.Deadline.Add(-left))
	}
	return nil
}

// Charge counts entries against the request's limit, without a look at the clock.
func (r *Request) Charge(entries int) error {
	if entries > 0 && atomic.AddInt64(&r.Spent.n, int64(entries)) > int64(r.Limits.Entries) {
		return r.TooManyEntries()
	}
	return nil
}

// ChargeAlone is Charge while no other goroutine works on the request. It reports whether that is within the limit.
func (r *Request) ChargeAlone(entries int) bool {
	r.Spent.n += int64(entries)
	return entries == 0 || r.Spent.n <= int64(r.Limits.Entries)
}

// TooManyEntries is the error of a request past its limit of entries.
func (r *Request) TooManyEntries() error {
	return limits.Exceeded("the count of entries read and candidates made", "entries", r.Limits.Entries)
}

// In returns the candidates of the node's first input.
func (x *Context) In() *batch.Batch { return x.Outputs[x.Inputs[0].Node] }

// Briefly runs one round of a long loop with an Arena that the next round reuses.
func (x *Context) Briefly(round func() error) error {
	lasting := x.Arena
	defer func() { x.Arena = lasting }()
	x.brief.Reset()
	x.memo.Arena = lasting
	x.Arena = x.brief
	return round()
}

// Column returns id, score or a named column of some candidates.
func (x *Context) Column(b *batch.Batch, name string, t value.Type) value.Column {
	switch name {
	case "id":
		return idColumn(&x.Call, b.IDs)
	case "score":
		return value.Column{Type: value.Float, Len: b.Len(), Floats: b.Scores}
	}
	return b.Column(x.Arena, name, t, len(x.Outputs))
}

func idColumn(c *table.Call, handles []ids.Handle) value.Column {
	text := arena.Strings.Make(c.Arena, len(handles))
	for i, h := range handles {
		text[i] = c.IDs.ID(h)
	}
	return value.Column{Type: value.String, Len: len(text), Strings: text}
}

// Key returns the handle of a value used as a key. What cannot be an id, null
// included, gets the handle of the empty string, which matches nothing.
func (x *Context) Key(v value.Value) ids.Handle {
	id, _ := v.ID()
	if len(id) > ids.MaxBytes {
		id = ""
	}
	return x.IDs.Handle(id)
}

// DropUnusable counts the new scores that are null or infinite, and makes them NaN.
func (x *Context) DropUnusable(scores []float64) {
	if simd.CountFinite(scores) == len(scores) {
		return
	}
	for i, score := range scores {
		if !(math.Abs(score) <= math.MaxFloat64) {
			scores[i] = math.NaN()
			x.Dropped++
		}
	}
}

// Rank returns the indexes of the best k scores, leaving out NaN.
func (x *Context) Rank(handles []ids.Handle, scores []float64, k int) []int32 {
	return batch.Rank(x.Temp, x.IDs, handles, scores, k)
}

// Rescore returns the candidates that are needed, sorted by new scores, which it
// may change.
func (x *Context) Rescore(b *batch.Batch, scores []float64) *batch.Batch {
	x.DropUnusable(scores)
	return b.Pick(x.Arena, x.Rank(b.IDs, scores, x.Need), scores)
}
