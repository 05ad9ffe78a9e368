// Package replay runs the same requests on two sides, and compares the answers.
package replay

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/query/requestlog"
	"github.com/trawl/trawl/tools/internal/load"
)

// Side is one of the two things compared.
type Side struct {
	Label   string
	Query   func(context.Context, *query.Request, func(*query.Result) error) error
	Timeout time.Duration // in place of the requests' own, so that a busy machine fails none

	// One of these, unless both are empty, takes the place of each request's DAG.
	Stored, Inline string
}

// answer is what one side made of one request.
type answer struct {
	outputs map[string][]string // the ids, by node
	trouble error               // a failure, or that of an optional node
	warning string              // the first
	took    time.Duration
}

func (s *Side) ask(ctx context.Context, request query.Request, now time.Time) (a answer) {
	if s.Stored != "" || s.Inline != "" {
		request.Name, request.DAG = s.Stored, s.Inline
		request.Variant = ""
	}
	if request.Now.IsZero() {
		request.Now = now
	}
	request.Timeout = s.Timeout
	request.Debug = nil
	request.Why = nil
	began := time.Now()
	err := s.Query(ctx, &request, func(r *query.Result) error {
		a.took, a.outputs = time.Since(began), map[string][]string{}
		for _, out := range r.Outputs {
			ids := make([]string, len(out.IDs))
			for i, id := range out.IDs {
				ids[i] = strings.Clone(id)
			}
			a.outputs[out.Node] = ids
		}
		if len(r.Warnings) > 0 {
			a.warning = strings.Clone(r.Warnings[0])
		}
		if len(r.Degraded) > 0 {
			a.trouble = errors.New(r.Degraded[0].Message)
		}
		return nil
	})
	if err != nil {
		a.trouble = err
	}
	return a
}

// Run asks both sides each request, one at a time. A request with no now of its own gets
// the one given.
func Run(ctx context.Context, lines []requestlog.Line, base, changed *Side, now time.Time) (*Report, error) {
	r := &Report{
		Requests: len(lines), Now: now, Base: newTotals(base), Changed: newTotals(changed), Worst: []Difference{},
	}
	for i, line := range lines {
		// Whichever goes second finds the caches warm, so they take turns.
		var before, after answer
		if i%2 == 0 {
			before, after = base.ask(ctx, *line.Request, now), changed.ask(ctx, *line.Request, now)
		} else {
			after, before = changed.ask(ctx, *line.Request, now), base.ask(ctx, *line.Request, now)
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		r.add(line.Number, before, after)
	}
	const noCandidates = "there is nothing to compare with, as the base returns no candidate for any request"
	switch {
	case r.Base.Failed == len(lines):
		return nil, fmt.Errorf("there is nothing to compare with, as every request fails on the base: %s",
			r.Base.FirstFailure)
	case r.Base.Candidates == 0 && r.Base.Warned > 0:
		return nil, fmt.Errorf("%s, and warns at %s", noCandidates, r.Base.FirstWarning)
	case r.Base.Candidates == 0:
		return nil, errors.New(noCandidates)
	}
	r.conclude()
	return r, nil
}

func newTotals(s *Side) Totals { return Totals{Label: s.Label, latency: load.NewHistogram()} }
