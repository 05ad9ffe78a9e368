package client

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/ids"
)

// Pool spreads calls over nodes that give the same answers. It is safe for concurrent use.
type Pool struct {
	credentials Credentials
	conns       atomic.Pointer[[]Replica] // nil once closed

	mu      sync.Mutex // of those who change conns
	leaving map[*Conn]*time.Timer
}

// drainTimeout is how long the calls under way have to end on a node that has left the pool.
const drainTimeout = 30 * time.Second

var errClosed = fault.New(fault.Unavailable, "the client is closed")

// NewPool returns a pool with no nodes.
func NewPool(c Credentials) *Pool {
	p := &Pool{credentials: c, leaving: map[*Conn]*time.Timer{}}
	p.conns.Store(new([]Replica))
	return p
}

// Node is where a node listens and, unless Shards is 0, which shard it holds.
type Node struct {
	Address       string
	Shard, Shards int
}

// SetAddresses is SetNodes for nodes whose shards are not known.
func (p *Pool) SetAddresses(addresses []string) error {
	nodes := make([]Node, len(addresses))
	for i, address := range addresses {
		nodes[i].Address = address
	}
	return p.SetNodes(nodes)
}

// SetNodes replaces the nodes, keeping the connections to those that stay. It leaves
// out the addresses that it reports.
func (p *Pool) SetNodes(nodes []Node) (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	old := p.conns.Load()
	if old == nil {
		return errClosed
	}
	var conns []Replica
	for _, n := range nodes {
		if connTo(conns, n.Address) != nil {
			continue
		}
		conn := connTo(*old, n.Address)
		if conn == nil {
			var failure error
			if conn, failure = Dial(n.Address, p.credentials); failure != nil {
				err = errors.Join(err, failure)
				continue
			}
		}
		conns = append(conns, Replica{Conn: conn, Shard: n.Shard, Shards: n.Shards})
	}
	p.conns.Store(&conns)
	for _, r := range *old {
		if connTo(conns, r.Address) == nil {
			p.leaving[r.Conn] = time.AfterFunc(drainTimeout, func() { p.dismiss(r.Conn) })
		}
	}
	return err
}

func connTo(replicas []Replica, address string) *Conn {
	if i := slices.IndexFunc(replicas, func(r Replica) bool { return r.Address == address }); i >= 0 {
		return replicas[i].Conn
	}
	return nil
}

func (p *Pool) dismiss(conn *Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.leaving, conn)
	_ = conn.Close() // fails only if it is closed already
}

// Close ends every connection, and the calls on them.
func (p *Pool) Close() (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	conns := p.conns.Swap(nil)
	if conns == nil {
		return nil
	}
	for conn, timer := range p.leaving {
		timer.Stop()
		err = errors.Join(err, conn.Close())
	}
	for _, conn := range *conns {
		err = errors.Join(err, conn.Close())
	}
	return err
}

// Len counts the nodes.
func (p *Pool) Len() int {
	if conns := p.conns.Load(); conns != nil {
		return len(*conns)
	}
	return 0
}

// pick returns the node to call, other than those that have been tried. It favours the shard of a key, unless
// that is empty.
func (p *Pool) pick(key string, tried ...*Conn) (*Conn, error) {
	conns := p.conns.Load()
	if conns == nil {
		return nil, errClosed
	}
	untried := func(r *Replica) bool { return !slices.Contains(tried, r.Conn) }
	best := chooseAmong(*conns, untried)
	if best < 0 {
		return nil, fault.New(fault.Unavailable, "no node is known")
	}
	if key != "" && len(*conns) > 1 {
		owns := func(r *Replica) bool { return r.Shards > 0 && ids.Part(key, r.Shards) == r.Shard && untried(r) }
		if owner := chooseAmong(*conns, owns); owner >= 0 && Favour((*conns)[owner], (*conns)[best]) {
			best = owner
		}
	}
	return (*conns)[best].Conn, nil
}

// Try is TryFor with no key.
func (p *Pool) Try(ctx context.Context, attempt func(*Conn) (mayRetry bool, err error)) error {
	return p.TryFor(ctx, "", attempt)
}

// TryFor calls attempt with a node, of the key's shard if it can. If that is unavailable and attempt allows it,
// it tries another, and after that any that are healthy. Nodes that fail at once look idle, so two may well be picked
// in a row. Each failure ejects its node, so these further tries cost a node little.
func (p *Pool) TryFor(ctx context.Context, key string, attempt func(*Conn) (mayRetry bool, err error)) error {
	conn, err := p.pick(key)
	for tried := make([]*Conn, 0, 4); conn != nil && (len(tried) < 2 || conn.Healthy()); conn, _ = p.pick(key, tried...) {
		var mayRetry bool
		mayRetry, err = attempt(conn)
		if err == nil || !mayRetry || ctx.Err() != nil || fault.From(err).Code != fault.Unavailable {
			break
		}
		tried = append(tried, conn)
	}
	return err
}
