package client

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/trawl/trawl/internal/base/fault"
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

// SetAddresses replaces the nodes, keeping the connections to those that stay. It leaves
// out the addresses that it reports.
func (p *Pool) SetAddresses(addresses []string) (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	old := p.conns.Load()
	if old == nil {
		return errClosed
	}
	var conns []Replica
	for _, address := range slices.Compact(slices.Sorted(slices.Values(addresses))) {
		if i := slices.IndexFunc(*old, func(r Replica) bool { return r.Address == address }); i >= 0 {
			conns = append(conns, (*old)[i])
		} else if conn, failure := Dial(address, p.credentials); failure == nil {
			conns = append(conns, Replica{Conn: conn})
		} else {
			err = errors.Join(err, failure)
		}
	}
	p.conns.Store(&conns)
	for _, r := range *old {
		if !slices.Contains(conns, r) {
			p.leaving[r.Conn] = time.AfterFunc(drainTimeout, func() { p.dismiss(r.Conn) })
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

// pick returns the node to call, other than one.
func (p *Pool) pick(not *Conn) (*Conn, error) {
	conns := p.conns.Load()
	if conns == nil {
		return nil, errClosed
	}
	i := Choose(*conns, not)
	if i < 0 {
		return nil, fault.New(fault.Unavailable, "no node is known")
	}
	return (*conns)[i].Conn, nil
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
