package rpc

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/trawl/trawl/internal/base/fault"
)

const (
	// A call is slow once it has lasted from one tick to the next. One clock serves all, because to set a timer
	// for each would wake a thread for each.
	tickEvery = 2 * time.Millisecond

	// The clock stops after so many ticks with no call.
	idleTicks = 4

	// A call that outlasts the longest timeout by so much has a caller that is frozen or gone. Its reply would wait for
	// ever, and hold a release in memory.
	abandonAfter = 20 * time.Second
)

// sockets is those that a server has accepted.
type sockets struct {
	life    context.Context
	cutOff  context.CancelFunc
	serving sync.WaitGroup

	mu        sync.Mutex
	open      map[*socket]struct{}
	busy      []*socket
	ticksLeft int
	draining  bool
}

func newSockets() *sockets {
	s := &sockets{open: map[*socket]struct{}{}}
	s.life, s.cutOff = context.WithCancel(context.Background())
	return s
}

// start serves a socket, unless the server is draining.
func (s *sockets) start(c *socket) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.draining {
		return fault.New(fault.Unavailable, shuttingDown)
	}
	s.open[c] = struct{}{}
	s.serving.Go(func() {
		defer context.AfterFunc(s.life, func() { c.conn.Close() })()
		c.serve(s.life)
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.open, c)
	})
	return nil
}

// drain closes each socket once its call has been answered.
func (s *sockets) drain() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.draining = true
	for c := range s.open {
		s.serving.Go(func() {
			_ = c.close()
			c.conn.Close()
		})
	}
}

func (s *sockets) begin(c *socket) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.busy = append(s.busy, c)
	if s.ticksLeft == 0 {
		go func() {
			for time.Sleep(tickEvery); s.tick(); {
				time.Sleep(tickEvery)
			}
		}()
	}
	s.ticksLeft = idleTicks
}

func (s *sockets) end(c *socket) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.Index(s.busy, c)
	s.busy = slices.Delete(s.busy, i, i+1)
}

// tick reports whether the clock goes on.
func (s *sockets) tick() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.busy {
		c.tick()
	}
	if len(s.busy) == 0 {
		s.ticksLeft--
	}
	return s.ticksLeft > 0
}
