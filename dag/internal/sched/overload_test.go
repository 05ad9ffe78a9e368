package sched

import (
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

const (
	timeout     = 100 * time.Millisecond
	twoWorkers  = 2
	requestCost = time.Millisecond
	capacity    = twoWorkers * float64(time.Second/requestCost)
)

// outcomes counts the requests that came from some time on.
type outcomes struct {
	sync.Mutex
	from             time.Time
	inTime, late     int
	shed             int
	pauseAt, pauseTo time.Time // no work is done between them
	running          sync.WaitGroup
}

// chain is a request whose nodes follow each other, with a call to another server between them.
type chain struct {
	Execution
	scheduler *Grouped
	came      time.Time
	call      time.Duration
	outcomes  *outcomes
}

func (c *chain) Run(node int32, _ int) bool {
	if time.Now().After(c.outcomes.pauseAt) {
		time.Sleep(time.Until(c.outcomes.pauseTo))
	}
	time.Sleep(requestCost / time.Duration(c.Graph.Size))
	if int(node) == c.Graph.Size-1 {
		return false
	}
	time.AfterFunc(c.call, func() { c.scheduler.Resume(&c.Execution, node) })
	return true
}

func (c *chain) Done(shed bool) {
	o := c.outcomes
	defer o.running.Done()
	o.Lock()
	defer o.Unlock()
	switch {
	case c.came.Before(o.from):
	case shed:
		o.shed++
	case time.Since(c.came) > timeout:
		o.late++
	default:
		o.inTime++
	}
}

// offer sends chains at random times for three seconds.
func (o *outcomes) offer(rate float64, nodes int, call time.Duration) {
	s, r := NewGrouped(twoWorkers), rand.New(rand.NewPCG(1, 2))
	defer s.Close()
	graph := &Graph{Roots: []int32{0}, Size: nodes, Inputs: make([]int32, nodes), Successors: make([][]int32, nodes)}
	for node := 1; node < nodes; node++ {
		graph.Inputs[node], graph.Successors[node-1] = 1, []int32{int32(node)}
	}
	for began := time.Now(); time.Since(began) < 3*time.Second; {
		c := &chain{scheduler: s, came: time.Now(), call: call, outcomes: o}
		c.Graph, c.Work = graph, c
		o.running.Add(1)
		s.Submit(&c.Execution, timeout/4)
		time.Sleep(time.Duration(r.ExpFloat64() * float64(time.Second) / rate))
	}
	o.running.Wait()
}

func TestALastingOverloadIsShedAndNotLate(t *testing.T) {
	for nodes, call := range map[int]time.Duration{1: 0, 3: 15 * time.Millisecond, 4: 10 * time.Millisecond} {
		synctest.Test(t, func(t *testing.T) {
			o := outcomes{from: time.Now().Add(time.Second)}
			o.offer(2*capacity, nodes, call)
			if o.late > 0 || float64(o.inTime) < 0.95*2*capacity {
				t.Errorf("of chains of %d, %d were in time, %d late and %d shed", nodes, o.inTime, o.late, o.shed)
			}
		})
	}
}

func TestAPauseOfANodeWithTimeToSpareShedsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		at := time.Now().Add(time.Second)
		o := outcomes{pauseAt: at, pauseTo: at.Add(timeout * 2 / 3)}
		o.offer(capacity/4, 1, 0)
		if o.late+o.shed > 0 || o.inTime == 0 {
			t.Errorf("%d were in time, %d late and %d shed", o.inTime, o.late, o.shed)
		}
	})
}
