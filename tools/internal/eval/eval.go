// Package eval measures how well a stored DAG predicts what users went on to have.
package eval

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/query"
)

// Engine answers queries, as a node does.
type Engine interface {
	Query(ctx context.Context, r *query.Request, use func(*query.Result) error) error
}

// Options say what to measure.
type Options struct {
	DAG     string         // a stored DAG with the parameter user
	Params  map[string]any // its other parameters
	Output  string         // may be empty if the DAG has one output
	K       int
	Now     time.Time
	Timeout time.Duration

	History       string // a kvv table of what each user has had, or empty to count repeats too
	Catalogue     string // a kv or dense table of all items, or empty for no coverage
	CatalogueSize int64
}

// Run asks the DAG for each held-out user's page.
func Run(ctx context.Context, engine Engine, holdout Holdout, o Options) (*Report, error) {
	e := evaluation{engine, o}
	users := slices.Sorted(maps.Keys(holdout))
	outcomes := make([]outcome, len(users))
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, user := range users {
		group.Go(func() (err error) {
			if groupCtx.Err() != nil {
				return groupCtx.Err()
			}
			outcomes[i], err = e.measure(groupCtx, user, holdout[user])
			if err != nil {
				return fmt.Errorf("user %s: %w", user, err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	report, recommended := summarise(outcomes, o)
	if report.Users == 0 {
		return nil, errors.New(
			"every held-out item is in its user's history already; was the release built from the whole log?")
	}
	if o.Catalogue != "" && o.CatalogueSize > 0 {
		listed, err := e.countListed(ctx, recommended)
		if err != nil {
			return nil, fmt.Errorf("the catalogue: %w", err)
		}
		report.Coverage = new(float64(listed) / float64(o.CatalogueSize))
	}
	return report, nil
}

type evaluation struct {
	engine Engine
	Options
}

func (e evaluation) measure(ctx context.Context, user string, held map[string]bool) (outcome, error) {
	var out outcome
	wanted := maps.Clone(held)
	if e.History != "" {
		err := e.read(ctx, `"op": "list", "key": "$key"`, e.History, user, func(had []string) {
			out.cold = len(had) == 0
			for _, item := range had {
				delete(wanted, item)
			}
		})
		if err != nil {
			return out, fmt.Errorf("the history: %w", err)
		}
	}
	if len(wanted) == 0 {
		return out, nil
	}
	params := map[string]any{}
	maps.Copy(params, e.Params)
	params["user"] = user
	err := e.engine.Query(ctx, &query.Request{Name: e.DAG, Params: params, Now: e.Now, Timeout: e.Timeout},
		func(r *query.Result) error {
			page, err := e.page(r)
			if err == nil {
				out.degraded = len(r.Degraded) > 0
				out.judge(page, wanted, e.K)
			}
			return err
		})
	return out, err
}

func (e evaluation) page(r *query.Result) (*query.Output, error) {
	var names []string
	for i, output := range r.Outputs {
		if output.Node == e.Output || (e.Output == "" && len(r.Outputs) == 1) {
			return &r.Outputs[i], nil
		}
		names = append(names, output.Node)
	}
	if e.Output == "" {
		return nil, fmt.Errorf("the DAG has the outputs %s; choose one with --output", strings.Join(names, ", "))
	}
	return nil, fault.Unknown("output", e.Output, names)
}

// read runs one node, given its op and how it uses $key, on a table.
func (e evaluation) read(ctx context.Context, node, table string, key any, use func(ids []string)) error {
	request := &query.Request{
		DAG:     `{"params": {"table": {}, "key": {}}, "nodes": [{"id": "read", "table": "$table", ` + node + `}]}`,
		Params:  map[string]any{"table": table, "key": key},
		Timeout: e.Timeout,
	}
	return e.engine.Query(ctx, request, func(r *query.Result) error {
		use(r.Outputs[0].IDs)
		return nil
	})
}

// countListed counts the items that the catalogue holds.
func (e evaluation) countListed(ctx context.Context, items []string) (listed int, err error) {
	for some := range slices.Chunk(items, 1000) {
		if err := e.read(ctx, `"op": "get", "keys": "$key"`, e.Catalogue, some, func(found []string) {
			listed += len(found)
		}); err != nil {
			return 0, err
		}
	}
	return listed, nil
}
