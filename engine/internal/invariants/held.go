package invariants

import (
	"bytes"
	"fmt"
	"runtime"
	"slices"
	"sync"
)

type heldLock struct {
	lock sync.Locker
	rank Rank
}

// held has a []heldLock for each goroutine that holds any.
var held sync.Map

// heldHere returns this goroutine's id and locks. Go tells the id only in a stack trace,
// which begins "goroutine 7 [running]".
func heldHere() (goroutine string, locks []heldLock) {
	var trace [48]byte
	goroutine = string(bytes.Fields(trace[:runtime.Stack(trace[:], false)])[1])
	found, _ := held.Load(goroutine)
	locks, _ = found.([]heldLock)
	return goroutine, locks
}

func acquire(next heldLock, manyUnder Rank) {
	goroutine, locks := heldHere()
	many := slices.ContainsFunc(locks, func(h heldLock) bool { return h.rank == manyUnder })
	for _, h := range locks {
		switch {
		case h.lock == next.lock:
			panic("invariants: a lock is taken twice")
		case h.rank == Leaf:
			panic("invariants: a lock is taken under a leaf lock")
		case next.rank == Leaf, h.rank < next.rank, h.rank == next.rank && many:
		default:
			panic(fmt.Sprintf("invariants: a lock of rank %d is taken under one of rank %d", next.rank, h.rank))
		}
	}
	held.Store(goroutine, append(locks, next))
}

func release(lock sync.Locker) {
	goroutine, locks := heldHere()
	i := mustFind(locks, lock)
	if len(locks) == 1 {
		held.Delete(goroutine)
		return
	}
	held.Store(goroutine, slices.Delete(locks, i, i+1))
}

func assertHeld(lock sync.Locker) {
	_, locks := heldHere()
	mustFind(locks, lock)
}

func mustFind(locks []heldLock, lock sync.Locker) int {
	i := slices.IndexFunc(locks, func(h heldLock) bool { return h.lock == lock })
	if i < 0 {
		panic("invariants: this goroutine does not hold the lock")
	}
	return i
}
