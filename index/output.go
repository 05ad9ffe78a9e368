package index

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/trawl/trawl/index/vector"
	"github.com/trawl/trawl/internal/table"
)

// mostWriters bounds the parts written at once, as each may hold a dictionary of values.
const mostWriters = 6

// output is what the parts of one build or fold share.
type output struct {
	*rules
	table.Output
	dim   int
	total int64

	duplicates, expired atomic.Int64

	handing          sync.Mutex // for PartDone, which may take long
	mu               sync.Mutex // for Progress, and what it is told
	written, indexed int64
}

func newOutput(r *rules, o table.Output, dim int, total int64) *output {
	return &output{rules: r, Output: o, dim: dim, total: total}
}

func workers(asked int) int {
	if asked > 0 {
		return asked
	}
	return runtime.GOMAXPROCS(0)
}

// run writes parts side by side.
func (o *output) run(ctx context.Context, numbers []int, write func(context.Context, int) (table.Part, error)) (*table.Built, error) {
	limit := min(workers(o.Workers), mostWriters)
	if o.spec.Kind != vector.None {
		limit = 1 // one vector index takes all workers
	}
	parts := make([]table.Part, len(numbers))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(limit)
	for i, number := range numbers {
		group.Go(func() (err error) {
			if err := ctx.Err(); err != nil {
				return err
			}
			parts[i], err = write(ctx, number)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return &table.Built{Parts: parts, Duplicates: o.duplicates.Load(), Expired: o.expired.Load(), Dim: o.dim}, nil
}

func (o *output) hand(part table.Written) error {
	o.duplicates.Add(part.Duplicates)
	o.expired.Add(part.Expired)
	if o.PartDone == nil {
		return nil
	}
	o.handing.Lock()
	defer o.handing.Unlock()
	return o.PartDone(part)
}

func (o *output) reportWritten(n int64) { o.report("write", &o.written, n) }

func (o *output) reportIndexed(n int64) {
	if o.spec.Kind != vector.None {
		o.report("index", &o.indexed, n)
	}
}

func (o *output) report(stage string, done *int64, n int64) {
	if o.Progress == nil {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	*done += n
	o.Progress(stage, *done, o.total)
}
