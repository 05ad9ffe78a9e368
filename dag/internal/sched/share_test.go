package sched

import (
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"
)

func TestTheBacklogSharesTimeByWeight(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 20 {
		var b backlog
		accounts := make([]account, 2+r.IntN(4))
		costs, served, weights := make([]time.Duration, len(accounts)), make([]time.Duration, len(accounts)), int64(0)
		for i := range accounts {
			accounts[i].weight, costs[i] = 1+r.Int64N(5), slice/time.Duration(1+r.IntN(20))
			weights += accounts[i].weight
			for range 2 + r.IntN(100) { // a longer queue earns nothing
				b.resume(&accounts[i], task{node: int32(i)})
			}
		}
		const total = 2000 * slice
		for now := time.Duration(0); now < total; {
			next := b.pop()
			b.charge(&accounts[next.node], costs[next.node])
			b.resume(&accounts[next.node], next)
			served[next.node] += costs[next.node]
			now += costs[next.node]
		}
		for i := range accounts {
			if due := total * time.Duration(accounts[i].weight) / time.Duration(weights); (served[i] - due).Abs() > 10*slice {
				t.Errorf("weight %d of %d got %v, not %v", accounts[i].weight, weights, served[i], due)
			}
		}
	}
}

func TestTheBacklogIsWhatWaitsTimesItsCostOverTheWorkers(t *testing.T) {
	s := &Grouped{groups: make([]group, 2), turns: make([]*Turn, 8)}
	heavy, light := s.NewShare(1), s.NewShare(5)
	heavy.accounts[0].cost.Store(int64(10 * time.Millisecond))
	light.accounts[1].cost.Store(int64(time.Millisecond))
	for range 8 {
		s.groups[0].backlog.resume(&heavy.accounts[0], task{})
		s.groups[1].backlog.resume(&light.accounts[1], task{})
	}
	if got := s.Backlog(); got != 11*time.Millisecond {
		t.Errorf("the backlog is %v", got)
	}
	for range 8 {
		s.groups[0].backlog.pop()
	}
	if got := s.Backlog(); got != time.Millisecond {
		t.Errorf("without the heavy tasks it is %v", got)
	}
}

func TestIdlenessEarnsLittleCredit(t *testing.T) {
	var b backlog
	busy, idle := &account{weight: 1}, &account{weight: 1}
	b.resume(busy, task{})
	for range 1000 {
		b.charge(busy, slice)
	}
	slices := 1
	for !b.charge(idle, slice) {
		slices++
	}
	if slices != int(credit/slice)+1 {
		t.Errorf("the newcomer ran for %d slices", slices)
	}
}

func TestSheddingFallsOnTheShareThatQueues(t *testing.T) {
	for _, cost := range []time.Duration{0, slice} { // by the length of the queue, and by the wait
		var b backlog
		heavy, light := &account{weight: 1}, &account{weight: 1}
		heavy.cost.Store(int64(cost))
		light.cost.Store(int64(cost))
		queued := 0
		for b.admit(heavy, task{}, 1, 100*slice) {
			queued++
		}
		if want := map[time.Duration]int{0: queueLength / 2, slice: 201}[cost]; queued != want {
			t.Errorf("at a cost of %v, %d were queued, not %d", cost, queued, want)
		}
		for range 10 {
			if !b.admit(light, task{}, 1, 100*slice) || b.admit(heavy, task{}, 1, 100*slice) {
				t.Fatalf("at a cost of %v, the wrong share was shed", cost)
			}
		}
	}
}

func TestABurstMayWaitTwiceAsLongAsALastingQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const maxWait = 25 * slice
		var b backlog
		a := &account{weight: 1}
		a.cost.Store(int64(slice))
		refill := func(left, want int, when string) {
			for a.len() > left {
				b.pop()
			}
			for b.admit(a, task{}, 1, maxWait) {
			}
			if a.len() != want {
				t.Errorf("%s, %d are queued, not %d", when, a.len(), want)
			}
		}
		refill(0, 51, "at first")
		time.Sleep(burstWaits * maxWait)
		refill(1, 51, "at the end of the burst")
		time.Sleep(slice)
		refill(1, 26, "after the burst")
		refill(0, 26, "when the queue has been empty, but soon after shedding")
		time.Sleep(burstWaits*maxWait + slice)
		refill(0, 51, "when it has been empty long after")
	})
}

func TestInABurstLongWorkMustStartSooner(t *testing.T) {
	for cost, want := range map[time.Duration]time.Duration{slice: 74 * slice, 10 * slice: 65 * slice, 90 * slice: 50 * slice} {
		var a account
		a.cost.Store(int64(cost))
		if _, got := a.mostWaits(time.Now(), 25*slice); got != want {
			t.Errorf("work of %v may wait %v, not %v", cost, got, want)
		}
	}
}

func TestAWaiterThatLeavesKeepsNoWorker(t *testing.T) {
	s := NewGrouped(1)
	defer s.Close()
	first, second := s.NewTurn(s.common), s.NewTurn(s.common)
	if !first.Begin(nil, time.Hour) || second.Begin(nil, time.Microsecond) || second.Wait(time.After(0)) {
		t.Fatal("want the one worker lent to the first alone")
	}
	first.Rest()
	if <-submit(s, 1, time.Hour, func(int32) bool { return false }).done {
		t.Error("the graph was shed")
	}
}
