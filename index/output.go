package index

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/trawl/trawl/index/internal/part"
	"github.com/trawl/trawl/index/vector"
	"github.com/trawl/trawl/internal/table"
)

// mostWriters bounds the parts written at once, as each may hold a dictionary of values.
const mostWriters = 6

// Output says where and how parts are written.
type Output struct {
	Dir     string    // must exist; it takes the parts, and scratch files meanwhile
	Now     time.Time // what ttl counts back from; zero expires nothing
	Workers int       // 0 uses all cores

	// Spared is the RowHash, in order, of each row or entry that stays though it has expired.
	Spared []uint64

	// Progress, unless nil, hears how far the stages "write" (rows or entries) and
	// "index" (vectors) have come. PartDone, unless nil, hears of each part that is
	// written, when its file is whole and synced. The calls of each never overlap.
	Progress func(stage string, done, total int64)
	PartDone func(Written) error
}

// Written is a new part, and the rows that did not get into it.
type Written struct {
	table.Part
	Duplicates int64 `json:"duplicates"`
	Expired    int64 `json:"expired"`

	Partitions []table.Part `json:"partitions,omitempty"` // one that is reused has no Path
}

// Built is the outcome of a build or a fold.
type Built struct {
	Parts      []table.Part // by ascending number
	Duplicates int64
	Expired    int64
	Dim        int

	Delta *table.Part // after WriteDelta, unless no row has changed

	origin *listOrigin // after a fold of a memory table's lists
}

// output is what the parts of one build or fold share.
type output struct {
	schema *part.ResolvedSchema
	Output
	dim   int
	total int64

	lifetimes []lifetimes // by part, in a build

	duplicates, expired atomic.Int64

	partDoneMu       sync.Mutex // apart from progressMu, as PartDone may take long
	progressMu       sync.Mutex // also guards written and indexed
	written, indexed int64
}

func newOutput(r *part.ResolvedSchema, o Output, dim int, total int64) *output {
	return &output{schema: r, Output: o, dim: dim, total: total}
}

func workers(asked int) int {
	if asked > 0 {
		return asked
	}
	return runtime.GOMAXPROCS(0)
}

// partFunc writes the part that has a number.
type partFunc func(ctx context.Context, number int) (table.Part, error)

// run writes parts side by side.
func (o *output) run(ctx context.Context, numbers []int, write partFunc) (*Built, error) {
	limit := min(workers(o.Workers), mostWriters)
	if o.schema.VectorSpec.Kind != vector.None {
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
	return &Built{Parts: parts, Duplicates: o.duplicates.Load(), Expired: o.expired.Load(), Dim: o.dim}, nil
}

func (o *output) writerOptions(number int) part.WriterOptions {
	return part.WriterOptions{
		Number: number, Dir: o.Dir, Expiry: o.expiry(o.schema), Dim: o.dim, Workers: o.Workers,
		OnWritten: o.reportWritten, OnIndexed: o.reportIndexed,
	}
}

// finish writes a part's file and tells PartDone. It is given the rows that were dropped before they reached w.
func (o *output) finish(w *part.Writer, duplicates, expired int64) (table.Part, error) {
	info, err := w.Finish()
	if err != nil {
		return info, err
	}
	info.Times = o.timesOf(info.Number)
	return info, o.announce(Written{Part: info, Duplicates: duplicates, Expired: expired + w.Expired()})
}

func (o *output) announce(w Written) error {
	o.duplicates.Add(w.Duplicates)
	o.expired.Add(w.Expired)
	if o.PartDone == nil {
		return nil
	}
	o.partDoneMu.Lock()
	defer o.partDoneMu.Unlock()
	return o.PartDone(w)
}

func (o *output) reportWritten(n int64) { o.report("write", &o.written, n) }

func (o *output) reportIndexed(n int64) {
	if o.schema.VectorSpec.Kind != vector.None {
		o.report("index", &o.indexed, n)
	}
}

func (o *output) report(stage string, done *int64, n int64) {
	if o.Progress == nil {
		return
	}
	o.progressMu.Lock()
	defer o.progressMu.Unlock()
	*done += n
	o.Progress(stage, *done, o.total)
}

// RowHash stands for a row's key, or an entry's key and value.
func RowHash(row *table.Row) uint64 { return part.RowHash(row) }

func (o *Output) expiry(schema *part.ResolvedSchema) part.Expiry {
	e := schema.ExpiryAt(o.Now)
	e.Spared = o.Spared
	return e
}
