package node

import (
	"runtime/debug"
	"sync/atomic"

	"github.com/trawl/trawl/index"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/table"
)

// refCount counts a node's views and stateRefs that have not been released. It is zero
// once the node is closed and its views are unpinned, or else a table stays mapped.
type refCount struct{ atomic.Int64 }

// stateRef owns one reference to a table's state. Whoever gets one releases it.
type stateRef struct {
	snapshot *index.Snapshot // nil once released, so that a later use panics
	count    *refCount
}

// adopt takes over the reference with which the index returned a snapshot.
func (c *refCount) adopt(snapshot *index.Snapshot) stateRef {
	c.Add(1)
	return stateRef{snapshot, c}
}

func (r *stateRef) held() bool { return r.snapshot != nil }

// clone returns a second reference to the same state.
func (r *stateRef) clone() stateRef {
	r.snapshot.Retain()
	return r.count.adopt(r.snapshot)
}

func (r *stateRef) release() {
	if !r.held() {
		panic("node: a table's state was released twice")
	}
	r.snapshot.Release()
	r.snapshot = nil
	r.count.Add(-1)
}

// apply moves r to the state after some updates. After an error r is as it was.
func (r *stateRef) apply(updates []table.Update) error {
	if len(updates) == 0 {
		return nil
	}
	return r.advance(func(s *index.Snapshot) (*index.Snapshot, error) { return s.Apply(updates) })
}

// advance moves r to the state that is made from it. After an error r is as it was.
func (r *stateRef) advance(makeNext func(*index.Snapshot) (*index.Snapshot, error)) (err error) {
	defer fault.CatchMapped(&err, debug.SetPanicOnFault(true))
	next, err := makeNext(r.snapshot)
	if err != nil {
		return err
	}
	r.snapshot.Release()
	r.snapshot = next
	return nil
}
