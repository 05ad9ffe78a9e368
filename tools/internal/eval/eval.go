// Package eval measures how well a stored DAG predicts what users went on to have.
package eval

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/trawl/trawl/internal/query"
)

// Engine answers queries, as a node does.
type Engine interface {
	Query(ctx context.Context, r *query.Request, use func(*query.Result) error) error
}

// Options say what to measure.
type Options struct {
	DAG     string         // a stored DAG with the parameter user
	Text    string         // unless empty, the JSON to run in its place
	Params  map[string]any // its other parameters
	Output  string         // may be empty if the DAG has one output
	K       int
	Now     time.Time // zero is the holdout's start or, if it has none, the clock's time
	Timeout time.Duration

	History       string // a kvv table of what each user has had; may be empty
	Repeats       bool   // the items in it count too
	Catalogue     string // a kv or dense table of all items, or empty for no coverage
	CatalogueSize int64
}

func (e evaluation) now() time.Time { return cmp.Or(e.Now, e.holdout.Start) }

// Run asks the DAG for each held-out user's page.
func Run(ctx context.Context, engine Engine, holdout Holdout, o Options) (*Report, error) {
	var outcomes []outcome
	err := Replay(ctx, engine, holdout, o, func(p Page) outcome { return judge(p, o.K) }, func(out outcome) error {
		outcomes = append(outcomes, out)
		return nil
	})
	if err != nil {
		return nil, err
	}
	e := evaluation{engine, holdout, o}
	report, recommended := summarise(outcomes, o)
	report.Now = e.now()
	report.NothingNew = len(holdout.Items) - report.Users
	if o.Catalogue != "" && o.CatalogueSize > 0 {
		listed, err := e.countListed(ctx, recommended)
		if err != nil {
			return nil, fmt.Errorf("the catalogue: %w", err)
		}
		report.Coverage = new(float64(listed) / float64(o.CatalogueSize))
	}
	return report, nil
}

// countListed counts the items that the catalogue holds.
func (e evaluation) countListed(ctx context.Context, items []string) (listed int, err error) {
	for some := range slices.Chunk(items, 1000) {
		if err := e.read(ctx, `"op": "get", "keys": "$key"`, e.Catalogue, some, func(found *query.Output) error {
			listed += len(found.IDs)
			return nil
		}); err != nil {
			return 0, err
		}
	}
	return listed, nil
}
