package dataset

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/source"
	"github.com/trawl/trawl/tools/internal/derive"
	"github.com/trawl/trawl/tools/internal/eval"
)

// Join says which pages of the served log to take, and how events find them.
type Join struct {
	Served      []source.File
	DAG, Output string
	UserParam   string

	// An event labels its item on each page that its user was served, up to Window before it.
	// With ByTraceID, its User is the trace id of its one page instead, and its time does not matter.
	Events    iter.Seq[derive.Event]
	Window    time.Duration
	ByTraceID bool
}

// shown is an item, and the user or request that it was shown to.
type shown struct{ to, item string }

// FromLog joins the served log with events. It reads the log twice, first for its features, and holds only
// the events and trace ids in memory.
func FromLog(ctx context.Context, j Join, out string) (*Report, error) {
	isText, served, err := j.survey(ctx)
	if err != nil {
		return nil, err
	}
	events, last := map[shown][]derive.Event{}, int64(math.MinInt64)
	for e := range j.Events {
		last = max(last, e.Time)
		if served[e.User] {
			events[shown{e.User, e.Item}] = append(events[shown{e.User, e.Item}], e)
		}
	}
	report := &Report{Out: out}
	w, err := newWriter(report, isText)
	if err != nil {
		return nil, err
	}
	defer w.discard()
	err = j.pages(ctx, report, func(p *page) error {
		for i := range p.rows {
			p.rows[i].label = j.label(p, events[shown{j.key(p), p.rows[i].item}])
		}
		if !j.ByTraceID && len(p.rows) > 0 && p.time.Add(j.Window).UnixMicro() > last {
			report.Open++
		}
		return w.add(p)
	})
	if err != nil {
		return nil, err
	}
	return report, w.finish()
}

func (j *Join) key(p *page) string {
	if j.ByTraceID {
		return p.traceID
	}
	return p.user
}

// label is the largest weight of the events that follow a page, or 0.
func (j *Join) label(p *page, events []derive.Event) float64 {
	label, from, to := math.Inf(-1), p.time.UnixMicro(), p.time.Add(j.Window).UnixMicro()
	for _, e := range events {
		if j.ByTraceID || from <= e.Time && e.Time <= to {
			label = max(label, e.Weight)
		}
	}
	if math.IsInf(label, -1) {
		return 0
	}
	return label
}

// survey finds the features, whether each is text, and the keys that events may have.
func (j *Join) survey(ctx context.Context) (isText, served map[string]bool, err error) {
	isText, served = map[string]bool{}, map[string]bool{}
	typed, left := map[string]bool{}, new(Report)
	err = j.pages(ctx, left, func(p *page) error {
		served[j.key(p)] = true
		for _, r := range p.rows {
			for name, v := range r.features {
				text := v.Type().IsString()
				if typed[name] && !v.IsNull() && text != isText[name] {
					return fmt.Errorf("the feature %q is text in some pages and a number in others; "+
						"give --served only the files from after it changed", name)
				}
				isText[name] = isText[name] || text
				typed[name] = typed[name] || !v.IsNull()
			}
		}
		return nil
	})
	switch {
	case err != nil:
	case len(served) == 0:
		err = fmt.Errorf("no page is left: %d are degraded, and %d lack the parameter %q, which the DAG's log.params "+
			"must have; or name another with --user-param", left.Degraded, left.NoUser, j.UserParam)
	case len(isText) == 0:
		err = errNoFeatures
	}
	return isText, served, err
}

// pages visits the DAG's pages that can be learnt from, and counts the others.
func (j *Join) pages(ctx context.Context, report *Report, visit func(*page) error) error {
	type request struct{ traceID, user string }
	dags, seen := map[string]bool{}, map[request]bool{}
	losses := writers{}
	take := func(line *logged) error {
		if line == nil {
			report.CutShort++
			return nil
		}
		losses.add(line)
		if line.Closed {
			return nil
		}
		dags[line.DAG] = true
		if line.DAG != j.DAG {
			return nil
		}
		p, err := j.pageOf(line)
		switch {
		case err != nil:
			return err
		case line.Degraded:
			report.Degraded++
		case j.key(p) == "":
			report.NoUser++
		case seen[request{p.traceID, p.user}]: // a topic or a copy can hold a line twice
			report.Repeated++
		default:
			seen[request{p.traceID, p.user}] = true
			return visit(p)
		}
		return nil
	}
	for _, file := range j.Served {
		if err := readLog(ctx, file, take); err != nil {
			return err
		}
	}
	losses.report(report)
	if !dags[j.DAG] {
		return fault.Unknown("DAG of the served log", j.DAG, slices.Sorted(maps.Keys(dags)))
	}
	return nil
}

func (j *Join) pageOf(line *logged) (*page, error) {
	output, err := eval.ChooseOutput(j.Output, slices.Sorted(maps.Keys(line.Results)))
	if err != nil {
		return nil, err
	}
	p := &page{time: line.Time, traceID: line.TraceID, release: line.Release, variant: line.Variant}
	if user, err := value.Of(line.Params[j.UserParam]); err == nil {
		p.user, _ = user.ID()
	}
	for i, c := range line.Results[output] {
		r := row{item: c.ID, position: cmp.Or(c.Position, int64(i+1)), score: c.Score}
		r.features = make(map[string]value.Value, len(c.Features))
		for name, raw := range c.Features {
			v, err := value.Of(raw)
			if err != nil || v.Type().IsList() {
				return nil, fmt.Errorf("the feature %q is neither a number, a bool nor text", name)
			}
			r.features[name] = v
		}
		p.rows = append(p.rows, r)
	}
	return p, nil
}
