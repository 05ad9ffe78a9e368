package dag

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/operators"
)

// with replaces the rig's runner by one with some shares, and with an operator "custom".
func (r *rig) with(shares map[string]limits.Share, compile func(op.Compiler) op.Run) *rig {
	r.Close()
	custom := &op.Declaration{Name: "custom", Args: []op.Arg{{Name: "where", Type: op.Condition}}, Compile: compile}
	r.Runner = New(slices.Concat(operators.All(), r.misbehaving(), []*op.Declaration{custom}),
		Options{Limits: limits.Default(), Workers: 2, Shares: shares})
	return r
}

func running(run func(*op.Context) error) func(op.Compiler) op.Run {
	return func(op.Compiler) op.Run {
		return func(x *op.Context) (*batch.Batch, error) { return x.In(), run(x) }
	}
}

// chainOf is a DAG of so many nodes of one operator, one after another.
func chainOf(count int, operator string) string {
	nodes := []string{`{"id": "n0", "op": "items", "ids": ["a", "b"]}`}
	for i := range count {
		nodes = append(nodes, fmt.Sprintf(`{"id": "n%d", "op": %q, "in": "n%d"}`, i+1, operator, i))
	}
	return `{"nodes": [` + strings.Join(nodes, ",") + `]}`
}

// askAs runs a DAG as if it were stored under a name.
func (r *rig) askAs(ctx context.Context, name, dag string) error {
	request := &query.Request{Name: name, DAG: dag, Timeout: 10 * time.Second}
	return r.Run(ctx, request, r.view, func(*query.Result) error { return nil })
}

func TestLightRequestsPassEndlessHeavyOnes(t *testing.T) {
	began := make(chan struct{}, 8)
	r := newRig(t, limits.Default()).with(nil, running(func(x *op.Context) (err error) {
		for began <- (struct{}{}); err == nil; {
			err = x.Work(100)
		}
		return err
	}))
	ctx, stop := context.WithCancel(t.Context())
	var heavy sync.WaitGroup
	for range cap(began) {
		heavy.Go(func() {
			if err := r.askAs(ctx, "heavy", chainOf(1, "custom")); ctx.Err() == nil && fault.From(err).Code != fault.Overloaded {
				t.Errorf("a heavy request ended first: %v", err)
			}
		})
	}
	<-began
	<-began
	for i := range 20 {
		if err := r.askAs(t.Context(), []string{"light", ""}[i%2], chainOf(1+i%4, "sort")); err != nil {
			t.Error(err)
		}
	}
	stop()
	heavy.Wait()
}

func TestAWeightGivesItsDAGMoreTurns(t *testing.T) {
	const turns = 200
	var favoured, other atomic.Int32
	began := make(chan struct{}, 3)
	var runs atomic.Int32
	r := newRig(t, limits.Default()).with(map[string]limits.Share{"favoured": {Weight: 100}}, running(func(x *op.Context) (err error) {
		own := &favoured
		if runs.Add(1) == 3 {
			own = &other
		}
		for began <- (struct{}{}); err == nil && favoured.Load()+other.Load() < turns; err = x.Work(0) {
			time.Sleep(time.Millisecond) // a whole slice
			if runs.Load() == 3 {
				own.Add(1)
			}
		}
		return err
	}))
	var callers sync.WaitGroup
	for _, name := range []string{"favoured", "favoured", "other"} { // the first two can fill both workers
		callers.Go(func() {
			if err := r.askAs(t.Context(), name, chainOf(1, "custom")); err != nil {
				t.Error(err)
			}
		})
		<-began
	}
	if callers.Wait(); other.Load() > turns/5 {
		t.Errorf("a hundredth of the weight got %d turns of %d", other.Load(), turns)
	}
}

func TestNodesThatGiveWayKeepTheirMemory(t *testing.T) {
	var active, most, mark atomic.Int32
	r := newRig(t, limits.Default()).with(nil, running(func(x *op.Context) error {
		own, node := mark.Add(1), x.Node
		held := [][]int32{}
		for range 3 {
			held = append(held, batch.Repeat(x.Arena, own, 64), batch.Repeat(x.Temp, own, 64))
			if now := active.Add(1); now > 2 {
				most.Store(now)
			}
			time.Sleep(time.Millisecond) // a whole slice
			active.Add(-1)
			if err := x.Work(0); err != nil {
				return err
			}
		}
		if x.Node != node || slices.ContainsFunc(slices.Concat(held...), func(n int32) bool { return n != own }) {
			return errors.New("another node used this one's context")
		}
		return nil
	}))
	const dag = `{"outputs": ["p", "q", "s"], "nodes": [{"id": "in", "op": "items", "ids": ["a"]},
		{"id": "p", "op": "custom", "in": "in"}, {"id": "q", "op": "custom", "in": "in"},
		{"id": "r", "op": "custom", "in": "q"}, {"id": "s", "op": "custom", "in": "r"}]}`
	var callers sync.WaitGroup
	for caller := range 4 {
		callers.Go(func() {
			for range 3 + 2*caller {
				if err := r.askAs(t.Context(), fmt.Sprint("dag", caller), dag); err != nil {
					t.Error(err)
				}
			}
		})
	}
	if callers.Wait(); most.Load() > 0 {
		t.Errorf("%d nodes ran at once on two workers", most.Load())
	}
}

func TestARateLimitsItsOwnDAGAlone(t *testing.T) {
	r := newRig(t, limits.Default()).with(map[string]limits.Share{"rare": {Rate: 1}, limits.Inline: {Rate: 1}}, nil)
	for name, setting := range map[string]string{"rare": "shares.rare.rate", "": "shares.inline.rate", "free": ""} {
		answered, began := 0, time.Now()
		for range 50 {
			if err := r.askAs(t.Context(), name, chainOf(1, "sort")); err == nil {
				answered++
			} else if setting == "" || fault.From(err).Code != fault.Overloaded || !strings.Contains(err.Error(), setting) {
				t.Fatalf("%q: %v", name, err)
			}
		}
		if allowed := 1 + int(time.Since(began).Seconds()); answered == 0 || setting != "" && answered > allowed {
			t.Errorf("%q: %d were answered", name, answered)
		}
	}
}

func TestCompilingEndsWithItsRequest(t *testing.T) {
	const nodes = 1000
	var compiled atomic.Int32
	var meanwhile func()
	r := newRig(t, limits.Default()).with(nil, func(c op.Compiler) op.Run {
		if compiled.Add(1) == 1 {
			meanwhile()
		}
		return running(func(*op.Context) error { return nil })(c)
	})
	ctx, leave := context.WithCancel(t.Context())
	meanwhile = leave
	if err := r.askAs(ctx, "", chainOf(nodes, "custom")); err == nil || compiled.Load() > 10 {
		t.Errorf("after the caller left: %v, with %d nodes compiled", err, compiled.Load())
	}

	compiled.Store(0)
	meanwhile = func() { time.Sleep(50 * time.Millisecond) }
	request := &query.Request{DAG: chainOf(nodes, "custom"), Timeout: 40 * time.Millisecond}
	if err := r.Run(t.Context(), request, r.view, nil); err == nil || compiled.Load() > 10 {
		t.Errorf("after the deadline: %v, with %d nodes compiled", err, compiled.Load())
	}

	compiled.Store(0)
	ctx, leave = context.WithCancel(t.Context())
	defer leave()
	meanwhile = leave
	err := r.askAs(ctx, "stored", chainOf(nodes, "custom"))
	if r.Close(); err == nil || compiled.Load() < nodes {
		t.Errorf("a stored DAG should be finished for the next caller: %v, with %d nodes compiled", err, compiled.Load())
	}
}

func TestCompilingNeedsAWorker(t *testing.T) {
	began, end := make(chan struct{}), make(chan struct{})
	r := newRig(t, limits.Default()).with(nil, running(func(*op.Context) error {
		began <- struct{}{}
		<-end
		return nil
	}))
	for range 2 {
		go func() { _ = r.askAs(t.Context(), "stuck", chainOf(1, "custom")) }()
		<-began
	}
	err := r.Run(t.Context(), &query.Request{DAG: chainOf(1, "probe"), Timeout: 20 * time.Millisecond}, r.view, nil)
	if close(end); err == nil || r.compiled > 0 {
		t.Errorf("got %v, with %d nodes compiled", err, r.compiled)
	}
}

func TestAListCostsItsLengthOnceForAllBlocks(t *testing.T) {
	const length, blocks = 20_000, 5
	var passed, grown int
	r := newRig(t, limits.Default()).with(nil, func(c op.Compiler) op.Run {
		where := c.Expression("where", op.InputCandidates)
		return func(x *op.Context) (_ *batch.Batch, err error) {
			for block := 0; block < blocks && err == nil; block++ {
				lasting := x.Arena
				before := lasting.Grown()
				err = x.Briefly(func() error {
					pass, err := x.Test(where, op.Of(x.In()))
					passed += len(batch.Where(nil, pass, op.All))
					grown += x.Arena.Grown()
					return err
				})
				if block > 0 {
					grown += lasting.Grown() - before
				}
				arena.Dirty[int64](lasting, 1<<21) // so that any later use of it shows as growth
			}
			return x.In(), err
		}
	})
	seen := make([]string, length)
	for i := range seen {
		seen[i] = fmt.Sprint("seen", i)
	}
	seen[length/2] = "b"
	for _, where := range []string{
		"id not in values($seen.id)", "!(id in $list)", "overlap([id], $list) == 0", "lookup($seen, id) == nil",
	} {
		passed, grown = 0, 0
		request := &query.Request{Params: map[string]any{"list": seen}, Timeout: 10 * time.Second, DAG: `{
			"params": {"list": {}}, "nodes": [{"id": "seen", "op": "items", "ids": "$list"},
			{"id": "in", "op": "items", "ids": ["a", "b", "c"]}, {"id": "o", "op": "custom", "in": "in", "where": "` + where + `"}]}`}
		err := r.Run(t.Context(), request, r.view, func(*query.Result) error { return nil })
		if err != nil || passed != 2*blocks || grown > 2*length {
			t.Errorf("%s: %v; %d passed, and the blocks took %d bytes", where, err, passed, grown)
		}
	}
}

func TestAShareCostsARequestNoAllocation(t *testing.T) {
	r := newRig(t, limits.Default()).with(map[string]limits.Share{"stored": {Weight: 2, Rate: 1e9}}, nil)
	request := &query.Request{Name: "stored", DAG: chainOf(3, "sort"), Timeout: 10 * time.Second}
	run := func() {
		if err := r.Run(t.Context(), request, r.view, func(*query.Result) error { return nil }); err != nil {
			t.Error(err)
		}
	}
	fewest := testing.AllocsPerRun(1, run)
	for range 200 { // the race detector empties pools at random
		fewest = min(fewest, testing.AllocsPerRun(1, run))
	}
	if fewest > 2 {
		t.Errorf("a request allocates %v times", fewest)
	}
}
