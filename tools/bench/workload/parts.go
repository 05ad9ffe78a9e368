package workload

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/trawl/trawl/tools/internal/load"
)

// Part is a measurement that can be run alone.
type Part struct {
	Name string
	Run  func(context.Context) error
}

// Parts is a benchmark, in the order in which it runs.
type Parts []Part

// String returns the names, as Only takes them.
func (all Parts) String() string {
	var names []string
	for _, part := range all {
		names = append(names, part.Name)
	}
	return strings.Join(names, ",")
}

// Only returns the parts that a list with commas names.
func (all Parts) Only(list string) (Parts, error) {
	names := strings.Split(list, ",")
	for _, name := range names {
		if !slices.ContainsFunc(all, func(p Part) bool { return p.Name == name }) {
			return nil, fmt.Errorf("there is no part %q, only %s", name, all)
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(p Part) bool { return !slices.Contains(names, p.Name) }), nil
}

// Run runs the parts until one fails.
func (all Parts) Run(ctx context.Context) error {
	for _, part := range all {
		began := time.Now()
		if err := cmp.Or(part.Run(ctx), ctx.Err()); err != nil {
			return fmt.Errorf("%s: %w", part.Name, err)
		}
		log.Printf("measured %s in %.0f s", part.Name, time.Since(began).Seconds())
	}
	return nil
}

// Capacity returns the answers a second that enough callers to keep every core busy get.
func Capacity(ctx context.Context, duration time.Duration, call load.Call) (float64, error) {
	r := load.Closed(ctx, Callers(), duration, call)
	return r.Rate(), cmp.Or(ctx.Err(), r.Err())
}

// Callers is how many callers keep every core busy.
func Callers() int { return 4 * runtime.GOMAXPROCS(0) }

// LongTimeout is the timeout of requests that are to be answered however long they queue.
const LongTimeout = 10 * time.Second
