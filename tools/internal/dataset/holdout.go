package dataset

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/tools/internal/eval"
)

var errNoFeatures = errors.New(`the DAG has no "features" to train on`)

// replayed is a held-out user's page.
type replayed struct {
	page
	isText   map[string]bool
	degraded bool
	warning  string
}

// FromHoldout runs the DAG, whose JSON is o.Text, for each held-out user. A candidate's label is 1 if they went
// on to have it. The holdout gives only labels and the time: features come from the tables.
func FromHoldout(ctx context.Context, engine eval.Engine, holdout eval.Holdout, o eval.Options, out string,
) (_ *Report, err error) {
	if o.Text, err = returningFeatures(o.Text); err != nil {
		return nil, err
	}
	report := &Report{Out: out}
	var w *writer
	defer func() { w.discard() }()
	read := func(p eval.Page) replayed { return copyPage(p, o.K) }
	err = eval.Replay(ctx, engine, holdout, o, read, func(r replayed) (err error) {
		if r.degraded {
			report.Degraded++
			return nil
		}
		report.Warning = cmp.Or(report.Warning, r.warning)
		if w == nil {
			if w, err = newWriter(report, r.isText); err != nil {
				return err
			}
		}
		r.time = cmp.Or(o.Now, holdout.Start)
		return w.add(&r.page)
	})
	switch {
	case err != nil && strings.Contains(err.Error(), `fields: unknown column "features"`):
		return nil, errNoFeatures
	case err != nil:
		return nil, err
	case w == nil:
		return nil, fmt.Errorf("an optional node failed in all %d requests", report.Degraded)
	}
	return report, w.finish()
}

// returningFeatures gives a DAG its features as its only fields.
func returningFeatures(text string) (string, error) {
	var keys map[string]json.RawMessage
	if err := json.Unmarshal([]byte(text), &keys); err != nil {
		return "", err
	}
	keys["fields"] = json.RawMessage(`"features"`)
	changed, err := json.Marshal(keys)
	return string(changed), err
}

func copyPage(p eval.Page, k int) replayed {
	r := replayed{
		page:   page{user: p.User, release: p.Result.Release},
		isText: map[string]bool{}, degraded: len(p.Result.Degraded) > 0,
	}
	if len(p.Result.Warnings) > 0 {
		r.warning = p.Result.Warnings[0]
	}
	for i, id := range p.Output.IDs[:min(k, len(p.Output.IDs))] {
		one := row{item: strings.Clone(id), position: int64(i + 1), score: p.Output.Scores[i]}
		one.features = make(map[string]value.Value, len(p.Output.Fields))
		if p.Wanted[id] {
			one.label = 1
		}
		r.rows = append(r.rows, one)
	}
	for _, field := range p.Output.Fields {
		name := strings.TrimPrefix(field.Name, featurePrefix)
		r.isText[name] = field.Values.Type.IsString()
		for i := range r.rows {
			r.rows[i].features[name] = field.Values.At(i).Clone()
		}
	}
	return r
}
