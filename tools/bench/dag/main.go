// Command dag measures what the scheduler and planner cost, on a DAG whose operators do
// nothing, against one shared queue and a lock on each graph.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/trawl/trawl/dag"
	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/testutil/tabletest"
	"github.com/trawl/trawl/operators"
	"github.com/trawl/trawl/tools/bench/locked"
	"github.com/trawl/trawl/tools/bench/report"
)

const (
	nodes, width    = 300, 20
	rounds          = 7
	roundTime       = 2 * time.Second
	callersEachCore = 4
)

var pass = &op.Declaration{
	Name: "pass", Inputs: op.WeightedInputs,
	Compile: func(op.Compiler) op.Run {
		return func(x *op.Context) (*batch.Batch, error) { return x.In(), nil }
	},
}

// layeredDAG has one source, then layers in which each node waits for two of the layer
// before, then one sink that waits for all that nothing else does.
func layeredDAG() string {
	list, loose := []string{`{"id": "n0", "op": "items", "ids": "$id"}`}, map[int]bool{}
	for i := 1; i < nodes-1; i++ {
		a, b := 0, 0
		if before := (i-1)/width*width - width + 1; before > 0 {
			a, b = before+(i-1)%width, before+(i+6)%width
		}
		loose[i], loose[a], loose[b] = true, false, false
		list = append(list, fmt.Sprintf(`{"id": "n%d", "op": "pass", "in": ["n%d", "n%d"]}`, i, a, b))
	}
	var last []string
	for i := range nodes {
		if loose[i] {
			last = append(last, fmt.Sprintf(`"n%d"`, i))
		}
	}
	list = append(list, fmt.Sprintf(`{"id": "sink", "op": "pass", "in": [%s]}`, strings.Join(last, ", ")))
	return fmt.Sprintf(`{"params": {"id": {"type": "string"}}, "nodes": [%s]}`, strings.Join(list, ", "))
}

// measure keeps all cores busy with requests, and returns their rate and allocations.
func measure(runner *dag.Runner, view *tabletest.View, text string) (perSecond, allocations float64) {
	var answered atomic.Int64
	var callers sync.WaitGroup
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	began := time.Now()
	for range callersEachCore * runtime.GOMAXPROCS(0) {
		callers.Go(func() {
			request := &query.Request{DAG: text, Params: map[string]any{"id": "a"}, Timeout: 10 * time.Second}
			for time.Since(began) < roundTime {
				if err := runner.Run(context.Background(), request, view, check); err != nil {
					log.Fatal(err)
				}
				answered.Add(1)
			}
		})
	}
	callers.Wait()
	took := time.Since(began)
	runtime.ReadMemStats(&after)
	return float64(answered.Load()) / took.Seconds(), float64(after.Mallocs-before.Mallocs) / float64(answered.Load())
}

func check(r *query.Result) error {
	if !slices.Equal(r.Outputs[0].IDs, []string{"a"}) {
		return fmt.Errorf("the answer is %v", r.Outputs[0].IDs)
	}
	return nil
}

func main() {
	view, err := tabletest.Build("", 1, false)
	if err != nil {
		log.Fatal(err)
	}
	declarations := append(operators.All(), pass)
	text := layeredDAG()
	cores := runtime.GOMAXPROCS(0)
	runners := []*dag.Runner{
		dag.New(declarations, dag.Options{Limits: limits.Default()}),
		dag.New(declarations, dag.Options{Limits: limits.Default(), Scheduler: locked.New(cores)}),
	}
	var rates, allocations [2][]float64
	for round := range 1 + rounds {
		for i, runner := range runners {
			if rate, allocated := measure(runner, view, text); round > 0 { // the first compiles and warms
				rates[i], allocations[i] = append(rates[i], rate), append(allocations[i], allocated)
			}
		}
	}
	fmt.Printf("%d nodes that do nothing, %d workers, %d callers; medians of %d rounds\n",
		nodes, cores, callersEachCore*cores, rounds)
	var out report.Report
	out.Row("scheduler", "requests/s", "ns a node", "allocations a request")
	for i, name := range []string{"grouped", "one queue, graph lock"} {
		rate := report.Median(rates[i])
		out.Row(name, int(rate), int(1e9*float64(cores)/rate/nodes), fmt.Sprintf("%.1f", report.Median(allocations[i])))
	}
	out.Figure("locked_ratio", report.Median(rates[0])/report.Median(rates[1]))
	out.Figure("allocs", report.Median(allocations[0]))
	if err := out.Print(os.Stdout); err != nil {
		log.Fatal(err)
	}
}
