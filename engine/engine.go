package engine

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/trawl/trawl/engine/build"
	"github.com/trawl/trawl/engine/node"
	"github.com/trawl/trawl/internal/config"
	"github.com/trawl/trawl/internal/query"
)

// Engine is an open deployment. It is safe for concurrent use, and every error that it
// returns is an [*Error].
type Engine struct{ node *node.Node }

// Open reads a trawl.yaml, and returns once the current release serves with its updates.
// If the store has no release yet, Open succeeds, and queries fail as "unavailable"
// until one is built. ctx bounds the opening alone.
func Open(ctx context.Context, configFile string) (*Engine, error) {
	cfg, err := config.Load(configFile)
	if err != nil {
		return nil, public(ctx, err)
	}
	n, err := node.Open(ctx, node.Options{Config: cfg, Logger: slog.Default()})
	if err != nil {
		return nil, public(ctx, err)
	}
	if err := n.Reload(ctx); err != nil && !errors.Is(err, node.ErrNoRelease) {
		return nil, public(ctx, errors.Join(err, n.Close()))
	}
	return &Engine{n}, nil
}

// BuildOptions is the arguments of the build command. The zero value builds everything.
type BuildOptions struct {
	// Names says what to build: a table, "dags", "dags/NAME", "models/NAME", "experiments" or "aliases".
	Names []string

	// AsOf, unless zero, says that the sources hold every update made before then.
	// Otherwise the updates that the tables had are applied to them again.
	AsOf time.Time

	// KeepUpdates lets updates override the rows that a source has changed since.
	KeepUpdates bool

	// Force publishes even if a stored DAG breaks, or a table loses most of its rows or some updates.
	Force bool

	_ struct{} // fields must be named, so that more can be added
}

// Build reads the sources that the config named at Open, publishes a release, and
// returns once the engine serves it.
func (e *Engine) Build(ctx context.Context, options BuildOptions) error {
	o := build.Options{Names: options.Names, AsOf: options.AsOf, KeepUpdates: options.KeepUpdates, Force: options.Force}
	if _, err := build.Run(ctx, e.node.Config, o); err != nil {
		return public(ctx, err)
	}
	return public(ctx, e.node.Reload(ctx))
}

// Query takes the body of POST /v1/query and returns that of its response, which the
// caller may keep. The earlier of ctx's deadline and the request's timeout_ms holds.
func (e *Engine) Query(ctx context.Context, request []byte) ([]byte, error) {
	if err := e.node.Config.Limits.CheckRequestSize(int64(len(request))); err != nil {
		return nil, public(ctx, err)
	}
	parsed, err := query.ParseRequest(request)
	if err != nil {
		return nil, public(ctx, err)
	}
	response, err := e.node.AppendAnswer(ctx, nil, parsed)
	return response, public(ctx, err)
}

// Update takes JSON Lines of updates to a table, and returns how many there were. The
// batch is applied whole or not at all, and is on disk and visible when Update returns.
// For a table with a stream it is in the topic by then, and a failure may leave part of
// it there.
func (e *Engine) Update(ctx context.Context, table string, updates []byte) (int, error) {
	applied, err := e.node.Update(ctx, table, updates)
	return applied, public(ctx, err)
}

// Applied is the reply to a batch of updates.
type Applied struct {
	Updates        int      // how many the batch had
	IgnoredColumns []string // those of its columns that the table does not have
	NotFound       int      // its patches that found no row or entry; always 0 for a table with a stream

	_ struct{}
}

// Apply is [Engine.Update], and also tells what the batch named that the table does not have.
func (e *Engine) Apply(ctx context.Context, table string, updates []byte) (Applied, error) {
	a, err := e.node.Apply(ctx, table, updates)
	return Applied{Updates: a.Updates, IgnoredColumns: a.IgnoredColumns, NotFound: a.NotFound}, public(ctx, err)
}

// SendEvents is [Engine.Apply] for JSON Lines of a stream's events, which show in all its tables at once.
func (e *Engine) SendEvents(ctx context.Context, stream string, events []byte) (Applied, error) {
	a, err := e.node.SendEvents(ctx, stream, events)
	return Applied{Updates: a.Updates, IgnoredColumns: a.IgnoredColumns}, public(ctx, err)
}

// Close waits for running queries and gives up the data_dir. Later queries and updates
// fail as "unavailable".
func (e *Engine) Close() error { return public(context.Background(), e.node.Close()) }
