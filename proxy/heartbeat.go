package proxy

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/trawl/trawl/engine/node"
	"github.com/trawl/trawl/internal/discovery"
	"github.com/trawl/trawl/internal/rpc"
	"github.com/trawl/trawl/internal/rpc/client"
	"github.com/trawl/trawl/internal/wire"
)

const (
	greetEvery   = time.Second
	greetTimeout = 1500 * time.Millisecond

	// shunned is how long a peer that failed or was slow is called only for want of another.
	shunned = time.Second
)

// peer is another node of this shard count. It is kept while ZooKeeper lists it or it answers.
type peer struct {
	conn      *client.Conn
	wake      chan struct{}
	shunUntil atomic.Int64 // in Unix nanoseconds

	// Under the proxy's lock.
	node.Member
	listed  bool
	silence error // why it is unreachable
}

func (pr *peer) shun() {
	pr.shunUntil.Store(time.Now().Add(shunned).UnixNano())
}

// greetSoon has the peer greeted out of turn.
func (pr *peer) greetSoon() {
	select {
	case pr.wake <- struct{}{}:
	default:
	}
}

// setMembers takes ZooKeeper's list.
func (p *Proxy) setMembers(members []discovery.Member) {
	p.change(func() {
		p.others = nil
		for _, pr := range p.peers {
			pr.listed = false
		}
		for _, m := range members {
			switch pr := p.peers[m.Name]; {
			case m.Name == p.name:
			case m.Shards != p.cluster.Shards:
				p.others = append(p.others, m)
			case pr == nil:
				p.addPeer(m)
			default:
				if pr.listed = true; m.Version > pr.Version {
					pr.Member.Member = m
				}
			}
		}
	})
}

func (p *Proxy) addPeer(m discovery.Member) {
	conn, err := client.Dial(m.RPC, p.credentials)
	if err != nil {
		p.logger.Warn("a member cannot be called", "member", m.Name, "error", err)
		return
	}
	pr := &peer{conn: conn, wake: make(chan struct{}, 1), Member: node.Member{Member: m, Unreachable: true}, listed: true}
	p.peers[m.Name] = pr
	p.background.Go(func() { p.attend(pr, m.Name) })
}

// attend greets a peer for as long as it is one.
func (p *Proxy) attend(pr *peer, name string) {
	defer pr.conn.Close()
	for {
		// One miss may be this node's own, if it was paused.
		err := p.greet(p.life, pr, name)
		if err != nil {
			err = p.greet(p.life, pr, name)
		}
		if p.life.Err() != nil || err != nil && !p.giveUpOn(pr, err) {
			return
		}
		select {
		case <-pr.wake:
		case <-time.After(greetEvery):
		case <-p.life.Done():
		}
	}
}

// giveUpOn routes around a peer, and reports whether it is still a member.
func (p *Proxy) giveUpOn(pr *peer, cause error) (member bool) {
	p.change(func() {
		if !pr.Unreachable && pr.Away != discovery.Draining {
			p.logger.Warn("a member does not answer", "member", pr.Name, "shard", pr.Shard, "error", cause)
		}
		if pr.Unreachable, pr.silence, member = true, cause, pr.listed; !member {
			delete(p.peers, pr.Name)
		}
	})
	return member
}

// greet tells a peer how this node stands, and hears the same of it.
func (p *Proxy) greet(ctx context.Context, pr *peer, name string) error {
	ctx, cancel := context.WithTimeout(ctx, greetTimeout)
	defer cancel()
	var heard node.Member
	err := pr.conn.Call(ctx, greetMethod, p.greeting().Take(), func(reply []byte) (more bool, err error) {
		heard, err = readGreeting(reply)
		return false, err
	})
	if err != nil {
		return err
	}
	if heard.Name != name {
		return fmt.Errorf("%s is now the address of %s", pr.conn.Address, heard.Name)
	}
	p.hear(heard, true)
	return nil
}

// greetAll returns the names of the peers that have heard how this node stands now.
func (p *Proxy) greetAll(ctx context.Context) map[string]bool {
	answered := map[string]bool{}
	var greeting sync.WaitGroup
	p.mu.Lock()
	for name, pr := range p.peers {
		if pr.Unreachable {
			continue
		}
		greeting.Go(func() {
			err := p.greet(ctx, pr, name)
			p.mu.Lock()
			defer p.mu.Unlock()
			answered[name] = err == nil
		})
	}
	p.mu.Unlock()
	greeting.Wait()
	return answered
}

func (p *Proxy) handleGreeting(_ context.Context, x *rpc.Exchange) error {
	heard, err := readGreeting(x.Request)
	if err == nil {
		p.hear(heard, false)
		x.Replies = append(x.Replies, p.greeting())
	}
	return err
}

// hear takes what a member says of itself, in answer to this node or not.
func (p *Proxy) hear(m node.Member, answer bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	pr := p.peers[m.Name]
	if pr == nil {
		return
	}
	news := m.Version > pr.Version || answer && pr.Unreachable
	if m.Version >= pr.Version {
		pr.Member.Member, pr.Lag = m.Member, m.Lag
	}
	if answer {
		pr.Unreachable, pr.silence = false, nil
	} else if pr.Unreachable {
		pr.greetSoon()
	}
	if news {
		p.reroute()
	}
}

// A greeting, and its reply, hold a member as JSON in this slot.
const greetingMember = 1

func (p *Proxy) greeting() *wire.Builder {
	p.mu.Lock()
	text, _ := json.Marshal(p.self) // strings and numbers
	p.mu.Unlock()
	b := wire.NewBuilder()
	return finish(b, b.PutTable([]wire.Offset{greetingMember: b.CreateByteVector(text)}))
}

func readGreeting(message []byte) (m node.Member, err error) {
	t := wire.Root(message)
	t.Require(t.Has(0) || json.Unmarshal(wire.Vector[byte](t, greetingMember), &m) == nil)
	return m, t.ReplyErr()
}
