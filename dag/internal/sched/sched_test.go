package sched

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// sums is work whose nodes add up their inputs' values. The values are plain
// memory, so the race detector sees any node that starts before its inputs end.
type sums struct {
	Execution
	scheduler Scheduler
	inputs    [][]int32
	suspends  []bool
	values    []uint64
	busy      []atomic.Bool // by worker, shared between executions
	clashes   *atomic.Int32
	done      chan bool
}

func (s *sums) evaluate(node int32) {
	s.values[node] += uint64(node) + 1 // += shows a node that runs twice
	for _, input := range s.inputs[node] {
		s.values[node] += 31 * s.values[input]
	}
}

func (s *sums) Run(node int32, worker int) bool {
	if s.busy[worker].Swap(true) {
		s.clashes.Add(1)
	}
	defer s.busy[worker].Store(false)
	if s.suspends[node] {
		go func() {
			s.evaluate(node)
			s.scheduler.Resume(&s.Execution, node)
		}()
		return true
	}
	s.evaluate(node)
	return false
}

func (s *sums) Done(shed bool) { s.done <- shed }

func randomSums(r *rand.Rand) *sums {
	n := 1 + r.IntN(60)
	s := &sums{inputs: make([][]int32, n), suspends: make([]bool, n), values: make([]uint64, n), done: make(chan bool, 2)}
	s.Graph, s.Work = &Graph{Successors: make([][]int32, n), Inputs: make([]int32, n), Size: n}, s
	for node := range int32(n) {
		for _, input := range r.Perm(int(node))[:min(int(node), r.IntN(4))] {
			s.inputs[node], s.Graph.Successors[input] = append(s.inputs[node], int32(input)), append(s.Graph.Successors[input], node)
		}
		if s.Graph.Inputs[node] = int32(len(s.inputs[node])); s.inputs[node] == nil {
			s.Graph.Roots = append(s.Graph.Roots, node)
		}
		s.suspends[node] = r.IntN(8) == 0
	}
	return s
}

func TestRandomGraphsGiveWhatRunningInOrderGives(t *testing.T) {
	for _, workers := range []int{1, 2, 5, 16} {
		scheduler, busy := NewGrouped(workers), make([]atomic.Bool, workers)
		var clashes atomic.Int32
		var callers sync.WaitGroup
		for caller := range uint64(6) {
			callers.Go(func() {
				r := rand.New(rand.NewPCG(caller, uint64(workers)))
				for range 100 {
					s := randomSums(r)
					s.scheduler, s.busy, s.clashes = scheduler, busy, &clashes
					checkSums(t, s)
				}
			})
		}
		callers.Wait()
		scheduler.Close()
		if clashes.Load() > 0 {
			t.Errorf("%d workers: two nodes ran on one worker at once", workers)
		}
	}
}

func checkSums(t *testing.T, s *sums) {
	for node := range s.values {
		s.evaluate(int32(node))
	}
	want := s.values
	for range 2 { // an execution can be used again
		s.values = make([]uint64, len(want))
		s.scheduler.Submit(&s.Execution, time.Hour)
		if shed := <-s.done; shed || len(s.done) > 0 {
			t.Errorf("shed %v, or done twice", shed)
		}
		for node := range want {
			if s.values[node] != want[node] {
				t.Errorf("node %d of %v: got %d, want %d", node, s.inputs, s.values[node], want[node])
				return
			}
		}
	}
}

// scripted is work whose nodes have no inputs and run a function.
type scripted struct {
	Execution
	run  func(node int32) bool
	done chan bool
}

func submit(s Scheduler, nodes int32, maxWait time.Duration, run func(int32) bool) *scripted {
	w := &scripted{run: run, done: make(chan bool, 1)}
	w.Graph, w.Work = &Graph{Successors: make([][]int32, nodes), Inputs: make([]int32, nodes), Size: int(nodes)}, w
	for node := range nodes {
		w.Graph.Roots = append(w.Graph.Roots, node)
	}
	s.Submit(&w.Execution, maxWait)
	return w
}

func (w *scripted) Run(node int32, _ int) bool { return w.run(node) }
func (w *scripted) Done(shed bool)             { w.done <- shed }

func TestIdleWorkersInEveryGroupTakeReadyNodes(t *testing.T) {
	const workers = 9
	s := NewGrouped(workers)
	defer s.Close()
	var arrived sync.WaitGroup
	arrived.Add(workers)
	// No node ends until all have begun, so this hangs unless each has its own worker.
	w := submit(s, workers, time.Hour, func(int32) bool {
		arrived.Done()
		arrived.Wait()
		return false
	})
	if <-w.done {
		t.Error("the graph was shed")
	}
}

func TestSuspendedNodeHoldsNoWorker(t *testing.T) {
	s := NewGrouped(1)
	defer s.Close()
	waiting := submit(s, 1, time.Hour, func(int32) bool { return true })
	if <-submit(s, 1, time.Hour, func(int32) bool { return false }).done || len(waiting.done) > 0 {
		t.Fatal("the second graph was shed, or the first ended by itself")
	}
	s.Resume(&waiting.Execution, 0)
	<-waiting.done
}

func TestWorkThatWaitedTooLongIsShedUnrun(t *testing.T) {
	s, gate := NewGrouped(1), make(chan struct{})
	defer s.Close()
	submit(s, 1, time.Hour, func(int32) bool { _, open := <-gate; return open })
	impatient := submit(s, 1, -time.Second, func(int32) bool { t.Error("shed work ran"); return false })
	patient := submit(s, 1, time.Hour, func(int32) bool { return false })
	close(gate)
	if !<-impatient.done || <-patient.done {
		t.Error("want the impatient graph shed, and the patient one run")
	}
}
