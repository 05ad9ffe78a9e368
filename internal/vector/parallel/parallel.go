// Package parallel spreads a loop over all cores.
package parallel

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// Workers returns how many workers a build should use.
func Workers() int { return runtime.GOMAXPROCS(0) }

// For calls do for each i below n, from the given number of workers, and waits for them.
func For(workers, n int, do func(worker, i int)) {
	step := max(1, min(256, n/(workers*32)))
	var next atomic.Int64
	work := func(worker int) {
		for {
			end := int(next.Add(int64(step)))
			for i := end - step; i < min(end, n); i++ {
				do(worker, i)
			}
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
