package wire

import (
	"sync/atomic"

	"github.com/trawl/trawl/internal/base/parallel"
)

// InParallel works on n chunks with as many cores. A panic comes out in the caller,
// where it can fail one request and not the process.
func InParallel(n int, work func(chunk int)) {
	var panicked atomic.Pointer[any]
	var pool parallel.Pool
	pool.For(pool.Workers(), n, func(_, chunk int) {
		defer func() {
			if cause := recover(); cause != nil {
				panicked.Store(new(cause))
			}
		}()
		work(chunk)
	})
	if cause := panicked.Load(); cause != nil {
		panic(*cause)
	}
}
