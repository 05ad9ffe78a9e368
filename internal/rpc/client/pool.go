package client

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/trawl/trawl/internal/base/fault"
)

// Pool spreads calls over nodes that give the same answers. It is safe for concurrent use.
type Pool struct {
	credentials Credentials
	conns       atomic.Pointer[[]*Conn] // nil once closed

	mu      sync.Mutex // of those who change conns
	leaving map[*Conn]*time.Timer
}

// farewell is how long the calls under way have to end on a node that has left the pool.
const farewell = 30 * time.Second

var errClosed = fault.New(fault.Unavailable, "the client is closed")

// NewPool returns a pool with no nodes.
func NewPool(c Credentials) *Pool {
	p := &Pool{credentials: c, leaving: map[*Conn]*time.Timer{}}
	p.conns.Store(new([]*Conn))
	return p
}

// SetAddresses replaces the nodes, keeping the connections to those that stay. It leaves
// out the addresses that it reports.
func (p *Pool) SetAddresses(addresses []string) (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	old := p.conns.Load()
	if old == nil {
		return errClosed
	}
	var conns []*Conn
	for _, address := range slices.Compact(slices.Sorted(slices.Values(addresses))) {
		if i := slices.IndexFunc(*old, func(c *Conn) bool { return c.Address == address }); i >= 0 {
			conns = append(conns, (*old)[i])
		} else if conn, failure := Dial(address, p.credentials); failure == nil {
			conns = append(conns, conn)
		} else {
			err = errors.Join(err, failure)
		}
	}
	p.conns.Store(&conns)
	for _, conn := range *old {
		if !slices.Contains(conns, conn) {
			p.leaving[conn] = time.AfterFunc(farewell, func() { p.dismiss(conn) })
		}
	}
	return err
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

// pick returns the less loaded of two healthy nodes, or failing that any node but one.
func (p *Pool) pick(not *Conn) (*Conn, error) {
	all := p.conns.Load()
	if all == nil {
		return nil, errClosed
	}
	conns := *all
	if len(conns) == 1 && conns[0] != not {
		return conns[0], nil
	}
	var best, fallback *Conn
	start := rand.Uint32()
	for i := range conns {
		switch c := conns[(int(start>>1)+i)%len(conns)]; {
		case c == not:
		case !c.Healthy():
			fallback = c
		case best == nil:
			best = c
		case c.Load() < best.Load():
			return c, nil
		default:
			return best, nil
		}
	}
	if best == nil && fallback == nil {
		return nil, fault.New(fault.Unavailable, "no node is known")
	} else if best == nil {
		return fallback, nil
	}
	return best, nil
}

// Try calls attempt with a node and, if that is unavailable and attempt allows it, once
// more with another.
func (p *Pool) Try(ctx context.Context, attempt func(*Conn) (mayRetry bool, err error)) error {
	first, err := p.pick(nil)
	if err != nil {
		return err
	}
	mayRetry, err := attempt(first)
	if err == nil || !mayRetry || ctx.Err() != nil || fault.From(err).Code != fault.Unavailable {
		return err
	}
	if second, _ := p.pick(first); second != nil {
		_, err = attempt(second)
	}
	return err
}
