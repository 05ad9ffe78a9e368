package sched

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/cpu"
)

// credit is how far a share that asked for little may lag behind the others, and so go first.
const credit = 4 * slice

// A queue is a burst, in which work may wait longer, until it has stood for so many times maxWait. A pause of the process
// or the machine leaves a backlog that a node with time to spare soon works off. Only one that lasts shows that it has none.
const burstWaits = 20

// Share is a claim on the workers. While several have work waiting, each gets time in proportion to its weight.
type Share struct{ accounts []account } // by group

// NewShare returns a share whose weight is at least 1.
func (s *Grouped) NewShare(weight int) *Share {
	share := &Share{make([]account, len(s.groups))}
	for i := range share.accounts {
		share.accounts[i].weight = int64(weight)
	}
	return share
}

// account is a share's standing in one group.
type account struct {
	weight int64
	cost   atomic.Int64 // a moving mean of the nanoseconds that a task takes

	// The backlog's lock guards these.
	used         time.Duration // the workers' time over the weight, counted only while tasks wait
	begun, fresh lane          // what has begun holds memory, so it goes first
	emptyAt      time.Time     // when both last were
	shedAt       time.Time
	burstAt      time.Time // when the last burst began
	_            cpu.CacheLinePad
}

func (a *account) len() int { return a.begun.len() + a.fresh.len() }

// usual caps a time by what tasks have lately taken: it may be one in which the process did not run.
func (a *account) usual(took time.Duration) time.Duration {
	return min(took, 8*time.Duration(a.cost.Load())+2*slice)
}

// mostWaits returns how long new work may expect to wait, and how long it may really wait, as that estimate may be wrong.
func (a *account) mostWaits(now time.Time, maxWait time.Duration) (expected, actual time.Duration) {
	if a.len() == 0 {
		a.emptyAt = now
	}
	if a.emptyAt.Sub(a.shedAt) > burstWaits*maxWait { // shedding alone can empty a queue of a few long tasks
		a.burstAt = a.emptyAt
	}
	if now.Sub(a.burstAt) > burstWaits*maxWait {
		return maxWait, 2 * maxWait
	}
	return 2 * maxWait, max(2*maxWait, 3*maxWait-time.Duration(a.cost.Load())) // a long task must start sooner
}

func (a *account) noteCost(took time.Duration) {
	cost := a.cost.Load()
	a.cost.Store(cost + (int64(a.usual(took))-cost)/16)
}

// lane is tasks in the order in which they came.
type lane struct {
	tasks []task
	head  int
}

func (l *lane) len() int { return len(l.tasks) - l.head }

func (l *lane) push(t task) {
	if l.head > len(l.tasks)/2 {
		l.tasks = slices.Delete(l.tasks, 0, l.head)
		l.head = 0
	}
	l.tasks = append(l.tasks, t)
}

func (l *lane) pop() task {
	t := l.tasks[l.head]
	l.tasks[l.head] = task{}
	l.head++
	return t
}

// backlog is the tasks that found no idle worker in a group. It is a fair queue: the share that has used least
// goes next.
type backlog struct {
	mu      sync.Mutex
	waiting []*account // those that have tasks here
	tasks   int
	clock   time.Duration // the most that the least served of them has ever used
}

// admit queues new work, unless its own share's tasks would keep it waiting too long, or fill the queue.
func (b *backlog) admit(a *account, t task, workers int, maxWait time.Duration) bool {
	now := time.Now()
	b.mu.Lock()
	defer b.mu.Unlock()
	ahead, weights := a.len(), int64(0)
	for _, other := range b.waiting {
		weights += other.weight
	}
	wait := time.Duration(int64(ahead) * a.cost.Load() / int64(workers) * weights / a.weight)
	crowds := b.tasks >= queueLength/2 && ahead*len(b.waiting) >= b.tasks || b.tasks >= queueLength*3/4
	expected, actual := a.mostWaits(now, maxWait)
	if crowds || ahead > workers && wait > expected {
		a.shedAt = now
		return false
	}
	if t.execution != nil {
		t.execution.shedAfter = now.Add(actual)
	}
	b.add(a, &a.fresh, t)
	return true
}

// noteShed hears of work that was shed after it had been admitted.
func (b *backlog) noteShed(a *account, now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	a.shedAt = now
}

// cost estimates the time that its tasks will take.
func (b *backlog) cost() (total time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, a := range b.waiting {
		total += time.Duration(int64(a.len()) * a.cost.Load())
	}
	return total
}

// resume queues work that has begun.
func (b *backlog) resume(a *account, t task) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.add(a, &a.begun, t)
}

func (b *backlog) add(a *account, to *lane, t task) {
	if a.len() == 0 {
		a.used, a.emptyAt = max(a.used, b.clock-credit), time.Now()
		b.waiting = append(b.waiting, a)
	}
	to.push(t)
	b.tasks++
}

// least returns the index of the waiting share that has used least.
func (b *backlog) least() (at int) {
	for i, a := range b.waiting {
		if a.used < b.waiting[at].used {
			at = i
		}
	}
	b.clock = max(b.clock, b.waiting[at].used)
	return at
}

// pop needs a task to be there.
func (b *backlog) pop() task {
	b.mu.Lock()
	defer b.mu.Unlock()
	at := b.least()
	a := b.waiting[at]
	if a.len() == 1 {
		b.waiting = slices.Delete(b.waiting, at, at+1)
	}
	b.tasks--
	if a.begun.len() > 0 {
		return a.begun.pop()
	}
	return a.fresh.pop()
}

// charge counts a worker's time against a share, and reports whether another that waits has now used less.
func (b *backlog) charge(a *account, took time.Duration) (overtaken bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.tasks == 0 {
		return false
	}
	a.used = max(a.used, b.clock-credit) + a.usual(took)/time.Duration(a.weight)
	return b.waiting[b.least()].used < a.used
}
