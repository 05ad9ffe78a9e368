package query

import (
	"context"

	"github.com/trawl/trawl/internal/limits"
	"github.com/trawl/trawl/internal/sched"
	"github.com/trawl/trawl/internal/table"
)

// Runner plans and runs requests. It is safe for concurrent use.
type Runner interface {
	// Run answers a request from a view, calling respond unless it fails. It unpins
	// the view exactly once, perhaps after it returns: a node that has run out of
	// time can outlive the response.
	Run(ctx context.Context, request *Request, view table.View, respond func(*Result) error) error

	// RunPiece runs one shard's part of a request on the calling goroutine, and unpins
	// the view as Run does. The share is valid only in respond.
	RunPiece(ctx context.Context, request *Request, view Shards, piece *Piece, respond func(*Share) error) error

	// Close waits for the requests under way and stops the workers.
	Close()
}

// Options configures a Runner.
type Options struct {
	Limits  limits.Limits
	Workers int   // 0 is one for each core
	Peers   Peers // may be nil

	// Observer, unless nil, hears the timings of the requests that it picks.
	Observer Observer

	// Scheduler, unless nil, replaces the grouped one, for benchmarks to compare.
	Scheduler sched.Scheduler
}
