package invariants

import (
	"fmt"
	"strings"
	"testing"
)

// outcome runs steps on a goroutine of their own, and returns their panic.
func outcome(steps func()) string {
	done := make(chan string)
	go func() {
		defer func() { done <- fmt.Sprint(recover()) }()
		steps()
	}()
	return <-done
}

func TestLocksAreTakenInOrder(t *testing.T) {
	first, second, leaf := &Mutex{Rank: 1}, &Mutex{Rank: 2}, new(Mutex)
	a, b := &Mutex{Rank: 3, ManyUnder: 1}, &Mutex{Rank: 3, ManyUnder: 1}
	for _, c := range []struct {
		locks []*Mutex
		want  string
	}{
		{[]*Mutex{first, second, a, leaf}, "<nil>"},
		{[]*Mutex{first, b, a}, "<nil>"},
		{[]*Mutex{second, b, a}, "rank 3 is taken under one of rank 3"},
		{[]*Mutex{second, first}, "rank 1 is taken under one of rank 2"},
		{[]*Mutex{leaf, first}, "under a leaf"},
		{[]*Mutex{first, a, a}, "twice"},
	} {
		got := outcome(func() {
			for _, m := range c.locks {
				acquire(heldLock{m, m.Rank}, m.ManyUnder)
				defer release(m)
				assertHeld(m)
			}
		})
		if !strings.Contains(got, c.want) {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestAnotherGoroutinesLockIsNotHeld(t *testing.T) {
	m := new(Mutex)
	m.Lock()
	defer m.Unlock()
	if got := outcome(m.AssertHeld); strings.Contains(got, "does not hold") != Enabled {
		t.Errorf("with Enabled %t, got %q", Enabled, got)
	}
}
