package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/trawl/trawl/engine/node"
	"github.com/trawl/trawl/internal/source"
	"github.com/trawl/trawl/tools/internal/dataset"
	"github.com/trawl/trawl/tools/internal/derive"
)

func init() { register(datasetCommand) }

type datasetFlags struct {
	holdoutFlags
	events       derive.Options
	join         dataset.Join
	served       []string
	traceID, out string
}

func datasetCommand(a *app) *cobra.Command {
	var f datasetFlags
	command := &cobra.Command{
		Use:   "dataset --dag NAME (--events PATH | --holdout FILE) --out FILE",
		Short: "Write the file that a ranker is trained on",
		Long: `Dataset writes a Parquet file with a row for each candidate of a page: its features,
and a label that tells what the user went on to do. The rows of a request are together.

With --events, the pages are those of the served log. An event labels its item on each
page that its user was served within --window before it, or on the one that --trace-id names.

With --holdout, there need be no log yet. The DAG runs for each held-out user, as in eval,
and a label is 1 for an item that they went on to have.`,
		Example: "  trawl dataset --dag feed --events clicks.csv --user customer --item sku --time at --out train.parquet",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := f.validate(); err != nil {
				return usageError{err}
			}
			return a.dataset(cmd.Context(), f)
		},
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.DAG, "dag", "", "the `NAME` of a stored DAG or, with --events, of an experiment")
	flags.StringVar(&f.out, "out", "", "the Parquet `FILE` to write")
	flags.StringVar(&f.Output, "output", "", "the output `NODE` to take, if there are several")
	flags.StringArrayVar(&f.events.Events, "events", nil, "what users did later: a `PATH`, glob or folder; may be repeated")
	flags.StringArrayVar(&f.served, "served", nil,
		"the served log: a `PATH`, glob or folder; may be repeated (default: data_dir/served)")
	flags.StringVar(&f.events.User, "user", "", "the events' `COL` of user ids, as in derive")
	flags.StringVar(&f.events.Item, "item", "", "the events' `COL` of item ids")
	flags.StringVar(&f.events.Time, "time", "", "the events' `COL` of times")
	flags.StringVar(&f.traceID, "trace-id", "", "the events' `COL` of trace ids, in place of --user and --time")
	flags.StringVar(&f.events.Weight, "weight", "", "an event's `WEIGHT`, as in derive; the largest is the label (default: 1)")
	flags.StringVar(&f.reading.Where, "where", "", "use only the events that pass this `EXPR`")
	flags.DurationVar(&f.join.Window, "window", 24*time.Hour, "how `LONG` after a page an event still counts")
	flags.StringVar(&f.join.UserParam, "user-param", "user", "the logged parameter, by `NAME`, that has the user's id")
	flags.IntVarP(&f.K, "k", "k", 100, "with --holdout, take the first `N` candidates")
	f.addTo(command)
	requireFlags(command, "dag", "out")
	command.MarkFlagsOneRequired("events", "holdout")
	for _, ofLog := range []string{"events", "served", "user", "item", "time", "trace-id", "weight", "where", "window", "user-param"} {
		command.MarkFlagsMutuallyExclusive("holdout", ofLog)
	}
	for _, ofHoldout := range []string{"k", "param", "now", "history", "repeats"} {
		command.MarkFlagsMutuallyExclusive("events", ofHoldout)
	}
	for _, byUser := range []string{"user", "time", "window"} {
		command.MarkFlagsMutuallyExclusive("trace-id", byUser)
	}
	return command
}

func (f datasetFlags) validate() error {
	switch {
	case f.holdout != "":
	case f.events.Item == "" || f.traceID == "" && (f.events.User == "" || f.events.Time == ""):
		return errors.New("--events needs --item, and either --user and --time or else --trace-id")
	case f.join.Window <= 0:
		return fmt.Errorf("--window must be above 0, not %v", f.join.Window)
	}
	return f.holdoutFlags.validate()
}

func (a *app) dataset(ctx context.Context, f datasetFlags) error {
	write := a.joinServedLog
	if f.holdout != "" {
		write = a.replayHoldout
	}
	r, err := write(ctx, f)
	if err != nil {
		return err
	}
	a.noteLeftOut(r.Degraded, "requests: an optional node failed, or a shard did not answer")
	a.noteLeftOut(r.NoUser, "requests: they have no user")
	a.noteLeftOut(r.Repeated, "requests: the log has them twice")
	a.noteLeftOut(r.CutShort, "lines: they are cut short")
	if r.Missing > 0 {
		a.out.note("warning: the served log lacks %d lines, which nodes dropped or which are in other files", r.Missing)
	}
	for _, run := range r.Unclosed {
		a.out.note("the log of writer %s is not closed: unless its node still runs, it may have lost lines from %s on",
			run.Writer, run.Newest.Format(time.RFC3339))
	}
	if r.Warning != "" {
		a.out.note("warning: %s", safe(r.Warning))
	}
	if r.Open > 0 {
		a.out.note("warning: the events end within --window of %d requests, whose labels may be too low", r.Open)
	}
	return a.out.print(r, func(w io.Writer) {
		fmt.Fprintf(w, "Wrote %s: %d rows of %d requests, %d with a label above 0.\nFeatures: %s\n",
			r.Out, r.Rows, r.Requests, r.Positives, strings.Join(r.Features, ", "))
	})
}

func (a *app) noteLeftOut(count int, what string) {
	if count > 0 {
		a.out.note("left out %d of the %s", count, what)
	}
}

func (a *app) replayHoldout(ctx context.Context, f datasetFlags) (*dataset.Report, error) {
	if _, err := listApartFrom(f.out, f.holdout); err != nil {
		return nil, err
	}
	n, err := a.openOneShot(ctx, f.dataDir, "", node.Reading)
	if err != nil {
		return nil, err
	}
	defer n.Close()
	o, err := f.options(n, f.DAG, true)
	if err != nil {
		return nil, err
	}
	if o.Text, err = n.DAG(f.DAG); err != nil {
		return nil, err
	}
	holdout, err := a.readHoldout(ctx, f.holdoutFlags, n)
	if err != nil {
		return nil, err
	}
	return dataset.FromHoldout(ctx, n, holdout, o, f.out)
}

func (a *app) joinServedLog(ctx context.Context, f datasetFlags) (_ *dataset.Report, err error) {
	if f.served == nil {
		cfg, err := a.loadConfig()
		if err != nil {
			return nil, err
		}
		if topic := cfg.ServedLog.Topic; topic != "" {
			return nil, fmt.Errorf("the served log goes to the topic %s: copy it to files, and name them with --served", topic)
		}
		cfg.DataDir = cmp.Or(f.dataDir, cfg.DataDir)
		f.served = []string{cfg.ServedDir()}
	}
	j := f.join
	j.DAG, j.Output, j.ByTraceID = f.DAG, f.Output, f.traceID != ""
	if j.Served, err = listApartFrom(f.out, f.served...); err != nil {
		return nil, fmt.Errorf("the served log: %w", err)
	}
	if _, err := listApartFrom(f.out, f.events.Events...); err != nil {
		return nil, err
	}
	f.events.Reading = f.reading
	f.events.User = cmp.Or(f.traceID, f.events.User)
	var read *derive.Report
	if j.Events, read, err = derive.ReadEvents(ctx, f.events); err != nil {
		return nil, withReadingFlag(err)
	}
	a.noteLeftOut(int(read.NoUser+read.NoItem), "events: they lack an id")
	for _, note := range read.Notes {
		a.out.note("%s", nameFlags(note))
	}
	return dataset.FromLog(ctx, j, f.out)
}

// listApartFrom lists input files, of which the output must not be one.
func listApartFrom(out string, patterns ...string) ([]source.File, error) {
	files, err := source.List(".", patterns...)
	written, _ := os.Stat(out) // a file that is not there is the same as none
	if slices.ContainsFunc(files, func(f source.File) bool {
		read, _ := os.Stat(f.Name())
		return os.SameFile(read, written)
	}) {
		return nil, fmt.Errorf("--out would overwrite %s, which is read", out)
	}
	return files, err
}
