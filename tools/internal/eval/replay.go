package eval

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/query"
)

// Page is what a held-out user was shown. Result and Output are valid only during the call that gets them.
type Page struct {
	User   string
	Wanted map[string]bool // the held-out items that count
	Cold   bool
	Result *query.Result
	Output *query.Output
}

// usersAtOnce bounds the pages that wait for their turn.
const usersAtOnce = 256

// Replay runs the DAG for each held-out user who has an item that counts. It calls read for many pages at once,
// and then use, one at a time and in the order of the users' ids.
func Replay[T any](ctx context.Context, engine Engine, holdout Holdout, o Options, read func(Page) T, use func(T) error,
) error {
	e, used := evaluation{engine, holdout, o}, false
	for users := range slices.Chunk(slices.Sorted(maps.Keys(holdout.Items)), usersAtOnce) {
		results := make([]*T, len(users))
		group, groupCtx := errgroup.WithContext(ctx)
		group.SetLimit(runtime.GOMAXPROCS(0))
		for i, user := range users {
			group.Go(func() error {
				if err := e.ask(groupCtx, user, func(p Page) { results[i] = new(read(p)) }); err != nil {
					return fmt.Errorf("user %s: %w", user, err)
				}
				return nil
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
		for _, result := range results {
			if result == nil {
				continue
			}
			used = true
			if err := use(*result); err != nil {
				return err
			}
		}
	}
	if !used {
		return errors.New("every held-out item is in its user's history already; was the release built from the whole log?")
	}
	return nil
}

type evaluation struct {
	engine  Engine
	holdout Holdout
	Options
}

func (e evaluation) ask(ctx context.Context, user string, read func(Page)) error {
	p, err := e.begin(ctx, user)
	if err != nil || len(p.Wanted) == 0 {
		return err
	}
	request := &query.Request{Name: e.DAG, Params: map[string]any{}, Now: e.now(), Timeout: e.Timeout}
	if e.Text != "" {
		request.Name, request.DAG = "", e.Text
	}
	maps.Copy(request.Params, e.Params)
	request.Params["user"] = user
	return e.engine.Query(ctx, request, func(r *query.Result) error {
		p.Result = r
		if p.Output, err = e.page(r); err == nil {
			read(p)
		}
		return err
	})
}

// begin finds which of a user's held-out items count.
func (e evaluation) begin(ctx context.Context, user string) (Page, error) {
	p := Page{User: user, Wanted: map[string]bool{}}
	for item := range e.holdout.Items[user] {
		p.Wanted[item] = true
	}
	if e.History == "" {
		return p, nil
	}
	err := e.read(ctx, `"op": "list", "key": "$key"`, e.History, user, func(had *query.Output) error {
		p.Cold = len(had.IDs) == 0
		for i, item := range had.IDs {
			if e.holdout.leaked(user, item, had.Scores[i]) {
				return fmt.Errorf("it has the held-out event of item %s, so the tables know the future; "+
					"was the release built from the whole log?", item)
			}
			if !e.Repeats {
				delete(p.Wanted, item)
			}
		}
		return nil
	})
	if err != nil {
		return p, fmt.Errorf("the history: %w", err)
	}
	return p, nil
}

func (e evaluation) page(r *query.Result) (*query.Output, error) {
	var names []string
	for _, output := range r.Outputs {
		names = append(names, output.Node)
	}
	name, err := ChooseOutput(e.Output, names)
	if err != nil {
		return nil, err
	}
	return &r.Outputs[slices.Index(names, name)], nil
}

// ChooseOutput returns the output that --output names, or else the only one.
func ChooseOutput(given string, names []string) (string, error) {
	switch {
	case slices.Contains(names, given):
		return given, nil
	case given != "":
		return "", fault.Unknown("output", given, names)
	case len(names) != 1:
		return "", fmt.Errorf("the DAG has the outputs %s; choose one with --output", strings.Join(names, ", "))
	}
	return names[0], nil
}

// read runs one node, given its op and how it uses $key, on a table.
func (e evaluation) read(ctx context.Context, node, table string, key any, use func(*query.Output) error) error {
	request := &query.Request{
		DAG:    `{"params": {"table": {}, "key": {}}, "nodes": [{"id": "read", "table": "$table", ` + node + `}]}`,
		Params: map[string]any{"table": table, "key": key},
		Now:    e.now(), Timeout: e.Timeout,
	}
	return e.engine.Query(ctx, request, func(r *query.Result) error { return use(&r.Outputs[0]) })
}
