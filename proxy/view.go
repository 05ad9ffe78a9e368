package proxy

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/trawl/trawl/dag/remote"
	"github.com/trawl/trawl/engine/node"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/parallel"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/table"
	"github.com/trawl/trawl/internal/wire"
)

// Requests that wait for other shards stand in no worker's queue, so the scheduler cannot
// see them pile up. Past so many, they are shed here.
var mostRequests = int64(128 * runtime.GOMAXPROCS(0))

var errOverloaded = fault.New(fault.Overloaded, "the node is past its capacity, and shed this request")

// view is one request's view of the cluster. It implements remote.Shards.
type view struct {
	*node.View
	proxy   *Proxy
	ctx     context.Context
	shard   int
	partial bool
	traceID string
	request []byte // as pieces carry it

	mu   sync.Mutex
	lost map[int]error // the shards that have not answered
}

// pin returns this node's view of the release that requests run on.
func (p *Proxy) pin() (*node.View, error) {
	for range 2 { // the routes may have changed in between
		if own := p.node.PinRelease(p.routes.Load().release); own != nil {
			return own, nil
		}
	}
	return nil, p.whyNoRelease()
}

func (p *Proxy) Query(ctx context.Context, req *query.Request, emit func(*query.Result) error) error {
	return p.coordinate(ctx, req, func(v *view) error {
		return p.node.Run(v.ctx, req, v.View, v, func(r *query.Result) error {
			r.Shards = v.shards()
			r.Answered = v.cover(&r.Warnings)
			return emit(r)
		})
	})
}

// AnswerPeer runs a fragment of another cluster's request on all shards.
func (p *Proxy) AnswerPeer(ctx context.Context, req *query.Request, fragment *remote.FragmentRequest,
	emit func(*remote.FragmentResult) error,
) error {
	return p.coordinate(ctx, req, func(v *view) error {
		return p.node.RunFragment(v.ctx, req, v, fragment, func(r *remote.FragmentResult) error {
			r.Release, r.Shards = v.Release(), v.shards()
			r.Answered = v.cover(&r.Warnings)
			return emit(r)
		})
	})
}

// coordinate does a request's work on a view of all shards, which the work must unpin.
func (p *Proxy) coordinate(ctx context.Context, req *query.Request, work func(*view) error) error {
	defer p.requests.Add(-1)
	if p.requests.Add(1) > mostRequests {
		p.traffic.shed.Add(1)
		return errOverloaded
	}
	began := time.Now()
	release, err := p.run(ctx, req, work)
	if err != nil && fault.From(err).Code == fault.Unavailable && release != p.routes.Load().release {
		ctx, cancel := context.WithDeadline(ctx, began.Add(cmp.Or(req.Timeout, query.DefaultTimeout)))
		defer cancel()
		_, err = p.run(ctx, req, work)
	}
	return err
}

func (p *Proxy) run(ctx context.Context, req *query.Request, work func(*view) error) (release string, err error) {
	own, err := p.pin()
	if err != nil {
		return "", err
	}
	v := &view{View: own, proxy: p, ctx: ctx, shard: p.routes.Load().shard, partial: req.Partial, traceID: req.TraceID}
	// A node may outlive the response, so this cannot wait until a piece needs it.
	carried := query.Request{Name: req.Name, Params: req.Params, Partial: req.Partial}
	if req.Name == "" {
		carried.DAG = req.DAG
	}
	if v.request, err = wire.EncodeQuery(&carried, 0); err != nil {
		own.Unpin()
		return "", err
	}
	release = own.Release()
	return release, work(v)
}

// cover adds a warning for each shard that a result lacks, and returns how many answered.
func (v *view) cover(warnings *[]string) int {
	v.mu.Lock()
	defer v.mu.Unlock()
	if len(v.lost) == 0 {
		return v.shards()
	}
	for _, shard := range slices.Sorted(maps.Keys(v.lost)) {
		*warnings = append(*warnings, fmt.Sprintf("the answer lacks shard %d: %v", shard, v.lost[shard]))
	}
	return v.shards() - len(v.lost)
}

func (v *view) shards() int { return v.proxy.cluster.Shards }

func (v *view) Count() int { return v.shards() }

func (v *view) Member() string { return v.proxy.name }

func (v *view) Remote(t int) bool { return v.Sharded(t) }

func (v *view) Rows(t int) table.Rows {
	if v.Sharded(t) {
		return &rows{v.View.Rows(t), v, t}
	}
	return v.View.Rows(t)
}

func (v *view) Lists(t int) table.Lists {
	if v.Sharded(t) {
		return &lists{v, t}
	}
	return v.View.Lists(t)
}

func (v *view) Vectors(t int) table.Vectors {
	if v.Sharded(t) {
		return &vectors{v.View.Vectors(t), v, t}
	}
	return v.View.Vectors(t)
}

func (v *view) Own() table.View { return ownView{v} }

// ownView is a shard as its pieces see it.
type ownView struct{ *view }

func (o ownView) Remote(int) bool { return false }

func (o ownView) Rows(t int) table.Rows { return o.View.Rows(t) }

func (o ownView) Lists(t int) table.Lists { return o.View.Lists(t) }

// step is the calls that one read of a table makes: at most one to each shard.
type step struct {
	*view
	call     *table.Call
	kind     kind
	deadline time.Time
	messages [][]byte // by shard
}

func (v *view) newStep(c *table.Call, k kind) *step {
	s := &step{view: v, call: c, kind: k, deadline: c.Meter.(table.Clock).Due(), messages: make([][]byte, v.shards())}
	if v.partial { // leave time to go on without a shard that is silent
		s.deadline = s.deadline.Add(-time.Until(s.deadline) / 3)
	}
	return s
}

// take makes the calls at once, and runs meanwhile, unless that is nil, while they are
// under way. It passes each reply that there is to read, in the order of shards.
func (s *step) take(meanwhile func() error, read func(shard int, reply wire.Table)) error {
	ctx, cancel := context.WithDeadline(s.ctx, s.deadline)
	defer cancel()
	outcomes, mine := make([]outcome, len(s.messages)), -1
	var calls sync.WaitGroup
	for shard, message := range s.messages {
		switch {
		case message == nil:
		case meanwhile == nil && mine < 0:
			mine = shard
		default:
			calls.Go(func() {
				parallel.GrowStack()
				outcomes[shard] = s.ask(ctx, shard)
			})
		}
	}
	if mine >= 0 {
		outcomes[mine] = s.ask(ctx, mine)
	} else if meanwhile != nil {
		if err := meanwhile(); err != nil {
			return err
		}
	}
	calls.Wait()
	for shard, o := range outcomes {
		if o.err != nil {
			if err := s.fail(shard, o.err); err != nil {
				return err
			}
		} else if o.reply != nil {
			reply := wire.Root(o.reply)
			if read(shard, reply); reply.Err() != nil {
				return fmt.Errorf("shard %d: %w", shard, wire.ErrDamagedReply)
			}
		}
	}
	return nil
}

func (s *step) ask(ctx context.Context, shard int) outcome {
	p := s.proxy
	if shard == s.shard {
		call := wire.Root(s.messages[shard])
		reply, err := p.answer(ctx, readHeader(call), call)
		if err != nil {
			return outcome{err: err}
		}
		return outcome{reply: reply.Take()}
	}
	if s.partial {
		if err := s.lossOf(shard); err != nil {
			return outcome{err: err}
		}
	}
	replicas := p.routes.Load().replicas[place{s.Release(), shard}]
	if len(replicas) == 0 {
		return outcome{err: fault.New(fault.Unavailable, "no replica is serving release %s", s.Release())}
	}
	return p.call(ctx, replicas, s.kind, s.messages[shard])
}

func (v *view) lossOf(shard int) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.lost[shard]
}

// fail returns the error of a step in which a shard failed, or nil if it may go on without.
func (s *step) fail(shard int, err error) error {
	if stopped := cmp.Or(s.call.Meter.Spend(0), s.ctx.Err()); stopped != nil {
		return stopped
	}
	switch cause := fault.From(err); {
	case cause.Node != "", cause.Code == fault.BadRequest, cause.Code == fault.TooLarge:
		return err // the request's own fault, which reads as it would on one node
	case cause.Code == fault.Unauthorized:
		err = fault.New(fault.Unavailable, "its tokens differ from this node's")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lost == nil {
		s.lost = map[int]error{}
	}
	if s.lost[shard] = err; s.partial {
		return nil
	}
	return fmt.Errorf("shard %d: %w", shard, err)
}
