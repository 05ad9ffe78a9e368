// Package derive turns a log of who had what into the sources of a recommender,
// with a config and a feed that use them. The same log gives the same bytes, on
// any number of cores.
package derive

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/source"
)

// The defaults of the command.
const (
	DefaultSimilarity = "cosine"
	DefaultNeighbours = 100
)

// Options say what to read and where to write.
type Options struct {
	Events     []string // paths, globs and folders
	User, Item string   // columns; "COL:int" reads one as whole numbers
	Time       string   // a column, or empty
	Weight     string   // a column or an expression, or empty
	Items      string   // the catalogue, or empty
	Reading    source.Options
	Holdout    float64 // the share of the events to keep out
	Similarity string
	Neighbours int
	Out        string
	Step       func(doing string) // unless nil, told as each long step starts
}

// Validate checks what can be checked without reading a file.
func (o Options) Validate() error {
	switch {
	case measures[o.Similarity] == nil:
		return fault.Unknown("--similarity", o.Similarity, slices.Collect(maps.Keys(measures)))
	case o.Neighbours < 1:
		return fmt.Errorf("--neighbours must be at least 1, not %d", o.Neighbours)
	case !(o.Holdout >= 0 && o.Holdout < 1):
		return fmt.Errorf("--holdout must be a fraction from 0 to below 1, such as 0.2, not %v", o.Holdout)
	case idColumn(o.User).Name == idColumn(o.Item).Name:
		return errors.New("--user and --item name the same column")
	}
	return o.Reading.Validate()
}

func (o Options) step(doing string) {
	if o.Step != nil {
		o.Step(doing)
	}
}

// Report is what a run read and wrote.
type Report struct {
	Events   int64 `json:"events"` // that the sources were made from
	HeldOut  int64 `json:"held_out"`
	Filtered int64 `json:"filtered"`
	NoUser   int64 `json:"no_user"`
	NoItem   int64 `json:"no_item"`
	BadRows  int64 `json:"bad_rows"`

	Users       int      `json:"users"`
	Items       int      `json:"items"`
	ExampleUser string   `json:"example_user"` // one with a history of the usual length
	Tuning      Tuning   `json:"tuning"`
	Written     []string `json:"written"`
	Notes       []string `json:"notes"`
}

func (r *Report) note(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}

// Run derives the sources. If it fails, the files of an earlier run stay as they were.
func Run(ctx context.Context, o Options) (*Report, error) {
	if err := o.Validate(); err != nil {
		return nil, err
	}
	report := &Report{Notes: []string{}}
	out := &folder{dir: o.Out}
	defer out.discard()

	o.step("reading the events")
	log, err := readEvents(ctx, o, out, report)
	if err != nil {
		return nil, err
	}
	plan := deployment{Timed: o.Time != "", Reading: o.Reading}
	if o.Items != "" {
		o.step("reading the items")
		plan.Catalogue, err = copyCatalogue(ctx, o, log, out, report)
		if err != nil {
			return nil, fmt.Errorf("--items: %w", err)
		}
	}
	plan.IntUsers, plan.IntItems = log.users.spelling.isInt(), log.items.spelling.isInt()
	plan.Stream = newStream(o, log)
	if o.Holdout > 0 {
		if err := writeHoldout(o, log, out, report); err != nil {
			return nil, err
		}
	}
	report.Events = int64(len(log.events))
	met := log.fold()
	describe(met, report)
	fitted, err := fitFeed(ctx, o, met, report)
	if err != nil {
		return nil, err
	}
	report.Tuning = fitted.tuning
	o.step("writing the sources")
	if err := writeSources(met, fitted, out); err != nil {
		return nil, err
	}
	if err := plan.write(out, report); err != nil {
		return nil, err
	}
	report.Written, err = out.publish()
	return report, err
}
