package sched

import "sync"

// woken is the suspended nodes of an execution that may go on. One task takes them all.
type woken struct {
	mu    sync.Mutex
	nodes []int32
}

// add reports whether the node is the first, and so needs a task.
func (w *woken) add(node int32) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.nodes = append(w.nodes, node)
	return len(w.nodes) == 1
}

func (w *woken) moveTo(ready []int32) []int32 {
	w.mu.Lock()
	defer w.mu.Unlock()
	ready = append(ready, w.nodes...)
	w.nodes = w.nodes[:0]
	return ready
}

// Wake has a worker run a suspended node again. Any goroutine may call it, and it does not wait.
func (s *Grouped) Wake(e *Execution, node int32) {
	if e.woken.add(node) {
		e.beginTask()
		s.resume(e.Share, task{execution: e, kind: wakeNodes}, s.nextGroup())
	}
}

func (e *Execution) beginTask() {
	if e.Stalled != nil {
		e.tasks.Add(1)
	}
}

func (e *Execution) endTask() {
	if e.Stalled != nil && e.tasks.Add(-1) == 0 {
		e.Stalled()
	}
}

// handOff gives a node to an idle worker, if there is one. Its caller is one of the execution's tasks.
func (s *Grouped) handOff(e *Execution, node int32, home int) bool {
	if e.alone { // other workers may be reading it otherwise
		e.alone = false
	}
	e.beginTask()
	if s.offer(task{execution: e, node: node, kind: runNode}, home) {
		return true
	}
	e.endTask()
	return false
}
