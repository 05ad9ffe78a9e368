// Package parallel spreads a loop over several cores.
package parallel

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// Pool is the workers of a build. The zero Pool is all cores, with no rest and no reports.
type Pool struct {
	Size     int
	Rest     func()         // called by each worker every so often
	Progress func(done int) // gets the number of rows done, on the goroutine that began the build
}

// Workers returns how many workers there are.
func (p Pool) Workers() int {
	if p.Size > 0 {
		return p.Size
	}
	return runtime.GOMAXPROCS(0)
}

// Report calls Progress.
func (p Pool) Report(done int) {
	if p.Progress != nil {
		p.Progress(done)
	}
}

// Pause calls Rest.
func (p Pool) Pause() {
	if p.Rest != nil {
		p.Rest()
	}
}

// For calls do for each i below n, from so many of the workers, and waits for them.
func (p Pool) For(workers, n int, do func(worker, i int)) {
	step := max(1, min(256, n/(workers*32)))
	var next atomic.Int64
	work := func(worker int) {
		for {
			end := int(next.Add(int64(step)))
			for i := end - step; i < min(end, n); i++ {
				do(worker, i)
			}
			p.Pause()
			if end >= n {
				return
			}
		}
	}
	var wg sync.WaitGroup
	for worker := 1; worker < min(workers, n); worker++ {
		wg.Go(func() { work(worker) })
	}
	work(0)
	wg.Wait()
}
