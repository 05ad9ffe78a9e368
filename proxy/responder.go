package proxy

import (
	"context"
	"runtime"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/trawl/trawl/engine/monitor"
	"github.com/trawl/trawl/engine/node"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/rpc"
	"github.com/trawl/trawl/internal/wire"
	"github.com/trawl/trawl/internal/wire/fb"
)

const (
	// Other members' reads run on the goroutines of their streams, so many at a time of each allowance.
	readsPerCore = 4

	// A read may queue for its timeout divided by this.
	queueShare = 4
)

// responder answers calls from the shard that this server holds.
type responder struct {
	node       *node.Node
	cluster    *cluster
	log        *monitor.CallLog
	allowances sync.Map // a semaphore for each
}

// allowance is the reads that queue together. Those of one DAG do not keep another's waiting, and chains
// are apart because they may call on in turn.
type allowance struct {
	kind fb.ReadKind
	dag  string // of a scan or chain, if it is stored
}

func newResponder(n *node.Node, c *cluster) *responder {
	return &responder{node: n, cluster: c, log: monitor.NewCallLog(n.Logger, n.Config.Monitoring.SlowRequest)}
}

// admit returns the semaphore of which it has taken one, or sheds the read.
func (s *responder) admit(ctx context.Context, r *read, dag string) (*semaphore.Weighted, error) {
	found, ok := s.allowances.Load(allowance{r.kind, dag})
	if !ok {
		atOnce := semaphore.NewWeighted(int64(readsPerCore * runtime.GOMAXPROCS(0)))
		found, _ = s.allowances.LoadOrStore(allowance{r.kind, strings.Clone(dag)}, atOnce)
	}
	slots := found.(*semaphore.Weighted)
	if slots.TryAcquire(1) {
		return slots, nil
	}
	waiting, cancel := context.WithTimeout(ctx, r.timeout/queueShare)
	defer cancel()
	if slots.Acquire(waiting, 1) != nil {
		s.cluster.shed.Add(1)
		return nil, errOverloaded
	}
	return slots, nil
}

func (s *responder) handle(ctx context.Context, x *rpc.Exchange) error {
	s.cluster.served.Add(1)
	reply, err := s.answer(ctx, x.Request, x)
	if err == nil {
		x.Replies = append(x.Replies, reply)
	}
	return err
}

// answer returns the last reply to a call, and sends any earlier ones through the exchange.
func (s *responder) answer(ctx context.Context, message []byte, x *rpc.Exchange) (_ *wire.Builder, err error) {
	call := serverCalls.Get().(*serverCall)
	defer call.release()
	call.responder, call.ctx, call.exchange, call.began = s, ctx, x, time.Now()
	if call.header, call.reads, err = decodeCall(call.reader.Root(message), call.reads); err != nil {
		return nil, err
	}
	if call.own, err = s.pinFor(call.header); err != nil {
		for i := range call.reads {
			s.note(ctx, call.header.traceID, kindNames[call.reads[i].kind], call.began, err)
		}
		return nil, err
	}
	defer call.own.Unpin()
	return call.run()
}

// note logs a read if it failed or was slow.
func (s *responder) note(ctx context.Context, traceID, kind string, began time.Time, failure error) {
	if failure != nil && ctx.Err() != nil { // the caller gave up, perhaps because another replica had answered
		failure = nil
	}
	s.log.Note(traceID, kind, time.Since(began), failure)
}

// pinFor checks that this server is what the caller takes it for: addresses get reused.
func (s *responder) pinFor(h header) (*node.View, error) {
	c := s.cluster
	if shard := c.routes.Load().shard; h.shard != shard || h.shards != c.shards {
		return nil, fault.New(fault.Unavailable,
			"%s holds shard %d of %d, not %d of %d", c.name, shard, c.shards, h.shard, h.shards)
	}
	own := s.node.PinRelease(h.release)
	if own == nil {
		return nil, fault.New(fault.Unavailable, "%s does not hold release %.20s", c.name, h.release)
	}
	if own.Stamp() != h.stamp {
		own.Unpin()
		return nil, fault.New(fault.Unavailable,
			"%s has another release %s; all nodes of a cluster need the same store", c.name, h.release)
	}
	if err := own.Gap(); err != nil {
		own.Unpin()
		return nil, err
	}
	return own, nil
}
