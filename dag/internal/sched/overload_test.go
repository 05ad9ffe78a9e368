package sched

import (
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

const (
	ms         = time.Millisecond
	timeout    = 100 * ms
	twoWorkers = 2
)

// shape is a request whose nodes follow each other, with a call to another server between them.
type shape struct {
	nodes      int
	cost, call time.Duration
}

func (s shape) capacity() float64 { return twoWorkers * float64(time.Second/s.cost) }

// outcomes counts the requests that came from some time on.
type outcomes struct {
	sync.Mutex
	from             time.Time
	inTime, late     int
	shed             int
	pauseAt, pauseTo time.Time // no work is done between them
	running          sync.WaitGroup
}

// chain is one request of a shape.
type chain struct {
	Execution
	shape
	scheduler *Grouped
	came      time.Time
	outcomes  *outcomes
}

func (c *chain) Run(node int32, _ int) bool {
	if time.Now().After(c.outcomes.pauseAt) {
		time.Sleep(time.Until(c.outcomes.pauseTo))
	}
	time.Sleep(c.cost / time.Duration(c.Graph.Size))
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
func (o *outcomes) offer(rate float64, of shape) {
	nodes := of.nodes
	s, r := NewGrouped(twoWorkers), rand.New(rand.NewPCG(1, 2))
	defer s.Close()
	graph := &Graph{Roots: []int32{0}, Size: nodes, Inputs: make([]int32, nodes), Successors: make([][]int32, nodes)}
	for node := 1; node < nodes; node++ {
		graph.Inputs[node], graph.Successors[node-1] = 1, []int32{int32(node)}
	}
	for began := time.Now(); time.Since(began) < 3*time.Second; {
		c := &chain{scheduler: s, came: time.Now(), shape: of, outcomes: o}
		c.Graph, c.Work = graph, c
		o.running.Add(1)
		s.Submit(&c.Execution, timeout/4)
		time.Sleep(time.Duration(r.ExpFloat64() * float64(time.Second) / rate))
	}
	o.running.Wait()
}

func TestALastingOverloadIsShedAndNotLate(t *testing.T) {
	for _, s := range []shape{{1, ms, 0}, {3, ms, 15 * ms}, {4, ms, 10 * ms}, {2, 10 * ms, 30 * ms}} {
		synctest.Test(t, func(t *testing.T) {
			o := outcomes{from: time.Now().Add(time.Second)}
			o.offer(2*s.capacity(), s)
			if o.late > 0 || float64(o.inTime) < 0.95*2*s.capacity() {
				t.Errorf("of %v, %d were in time, %d late and %d shed", s, o.inTime, o.late, o.shed)
			}
		})
	}
}

func TestAPauseOfANodeWithTimeToSpareShedsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		at := time.Now().Add(time.Second)
		o := outcomes{pauseAt: at, pauseTo: at.Add(timeout * 2 / 3)}
		s := shape{1, ms, 0}
		o.offer(s.capacity()/4, s)
		if o.late+o.shed > 0 || o.inTime == 0 {
			t.Errorf("%d were in time, %d late and %d shed", o.inTime, o.late, o.shed)
		}
	})
}
