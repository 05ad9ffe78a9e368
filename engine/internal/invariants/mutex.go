// Package invariants has mutexes that check the order in which they are taken. The checks
// run with the race detector or the build tag "invariants", and otherwise cost nothing.
package invariants

import "sync"

// Rank orders locks: a goroutine may take a lock only if all that it holds rank lower.
type Rank uint8

// Leaf is the zero Rank, and comes last: no lock may be taken while one is held.
const Leaf Rank = 0

// Mutex is a sync.Mutex with a rank. The goroutine that locks it must unlock it.
type Mutex struct {
	Rank Rank

	// ManyUnder, if set, lets a goroutine hold several locks of this rank, in any order,
	// while it holds the one lock of that rank.
	ManyUnder Rank

	mu sync.Mutex
}

// Lock panics if it is out of order.
func (m *Mutex) Lock() {
	if Enabled {
		acquire(heldLock{m, m.Rank}, m.ManyUnder)
	}
	m.mu.Lock()
}

// Unlock implements sync.Locker.
func (m *Mutex) Unlock() {
	if Enabled {
		release(m)
	}
	m.mu.Unlock()
}

// AssertHeld panics unless this goroutine holds the lock.
func (m *Mutex) AssertHeld() {
	if Enabled {
		assertHeld(m)
	}
}

// RWMutex is a sync.RWMutex with a rank, which holds for readers too.
type RWMutex struct {
	Rank Rank

	mu sync.RWMutex
}

// Lock panics if it is out of order.
func (m *RWMutex) Lock() {
	if Enabled {
		acquire(heldLock{m, m.Rank}, Leaf)
	}
	m.mu.Lock()
}

// Unlock implements sync.Locker.
func (m *RWMutex) Unlock() {
	if Enabled {
		release(m)
	}
	m.mu.Unlock()
}

// RLock panics if it is out of order.
func (m *RWMutex) RLock() {
	if Enabled {
		acquire(heldLock{m, m.Rank}, Leaf)
	}
	m.mu.RLock()
}

// RUnlock undoes RLock.
func (m *RWMutex) RUnlock() {
	if Enabled {
		release(m)
	}
	m.mu.RUnlock()
}
