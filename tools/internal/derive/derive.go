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
	Events       []string // paths, globs and folders
	User, Item   string   // columns; "COL:int" reads one as whole numbers
	Time, Weight string   // columns, or empty
	Items        string   // the catalogue, or empty
	Reading      source.Options
	Holdout      float64 // the share of the events to keep out
	Similarity   string
	Neighbours   int
	Out          string
	Step         func(doing string) // unless nil, told as each long step starts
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
	plan := deployment{Timed: o.Time != "", Reading: o.Reading, Stream: newStream(o, log.columns)}
	if o.Items != "" {
		o.step("reading the items")
		plan.Catalogue, err = copyCatalogue(ctx, o, log, out, report)
		if err != nil {
			return nil, fmt.Errorf("--items: %w", err)
		}
	}
	if o.Holdout > 0 {
		if err := writeHoldout(o, log, out, report); err != nil {
			return nil, err
		}
	}
	report.Events = int64(len(log.events))
	met := log.fold()
	plan.DecimalUsers = describe(met, o, report)
	if err := writeSources(ctx, o, met, out); err != nil {
		return nil, err
	}
	if err := plan.write(out, report); err != nil {
		return nil, err
	}
	report.Written, err = out.publish()
	return report, err
}

func writeSources(ctx context.Context, o Options, met *interactions, out *folder) error {
	liked := met.byUser.liked()
	likedByItem := group(liked, len(met.items), itemOf)
	if !slices.ContainsFunc(liked, func(row []event) bool { return len(row) > 0 }) {
		return fmt.Errorf("no user has an item whose %s adds up to more than 0", o.Weight)
	}
	o.step("finding similar items")
	similar := similarItems(ctx, liked, len(met.items), measures[o.Similarity], o.Neighbours)
	o.step("fitting vectors")
	userVectors, itemVectors := factorise(ctx, liked, likedByItem)
	if err := ctx.Err(); err != nil {
		return err
	}
	o.step("writing the sources")
	popular := [][]scored{popularItems(likedByItem, onceEach), popularItems(likedByItem, byRecency(liked))}
	return errors.Join(
		writeParquet(out, "history", met.pairRows(met.byUser, o.Time != "")),
		writeParquet(out, "audience", met.pairRows(group(met.byUser, len(met.items), itemOf), o.Time != "")),
		writeParquet(out, "similar", met.similarRows(similar)),
		writeParquet(out, "popular", met.popularRows([]string{"all", "recent"}, popular)),
		writeParquet(out, "item_vectors", vectorRows(met.items, itemVectors)),
		writeParquet(out, "user_vectors", vectorRows(met.users, userVectors)),
	)
}
