package cli

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"

	"github.com/trawl/trawl/internal/source"
	"github.com/trawl/trawl/internal/source/formats"
	"github.com/trawl/trawl/internal/source/spec"
	"github.com/trawl/trawl/tools/internal/derive"
)

func init() { register(deriveCommand) }

func deriveCommand(a *app) *cobra.Command {
	var o derive.Options
	cmd := &cobra.Command{
		Use:   "derive --events FILES --user COL --item COL --out DIR",
		Short: "Turn a log of who had what into the sources of a recommender",
		Long: `Derive writes Parquet sources for the tables history, audience, linear, similar,
popular, item_vectors, user_vectors and tuning. It chooses the feed's settings on a
part of the log, and says what it chose. It also writes a trawl.yaml and the DAGs
feed, popular and vectors, unless they exist. COL:int reads ids as whole numbers,
COL:string keeps an id such as 17850.0 as written, and COL,COL joins several
columns into one id.`,
		Example: `  trawl derive --events purchases.csv --user customer --item sku --time bought_at \
    --where 'quantity > 0' --items products.csv --out shop`,
		// A shell turns --events *.csv into one value and further arguments.
		Args: func(_ *cobra.Command, more []string) error {
			for _, arg := range more {
				if _, err := source.List(".", arg); err != nil {
					return fmt.Errorf(
						"%q is neither a flag nor a file of events; does the value before it need quotes?", arg)
				}
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, more []string) error {
			o.Events, o.Step = append(o.Events, more...), func(doing string) { a.out.note("%s", doing) }
			if err := o.Validate(); err != nil {
				return usageError{err}
			}
			report, err := derive.Run(cmd.Context(), o)
			if err != nil {
				return withReadingFlag(err)
			}
			return a.out.reportDerived(o, report)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringArrayVar(&o.Events, "events", nil, "the log: `FILES` as a path, glob or folder; may be repeated")
	flags.StringVar(&o.User, "user", "", "the `COL` of the user's id")
	flags.StringVar(&o.Item, "item", "", "the `COL` of the item's id")
	flags.StringVar(&o.Time, "time", "", "the `COL` of the event's time (default: later rows are later)")
	flags.StringVar(&o.Weight, "weight", "",
		"the event's weight: a column, or an `EXPR` such as 'type == \"buy\" ? 5 : 1' (default: 1 each)")
	flags.StringVar(&o.Reading.Where, "where", "", "use only the events that pass this `EXPR`")
	flags.StringVar(&o.Items, "items", "",
		"a catalogue `FILE` with the --item column; its fields come back with the feed")
	flags.Float64Var(&o.Holdout, "holdout", 0,
		"keep this `FRACTION` of the events, the latest, out, in DIR/holdout.csv")
	flags.StringVar(&o.Similarity, "similarity", derive.DefaultSimilarity,
		"the `MEASURE` of similar: cosine or jaccard")
	flags.IntVar(&o.Neighbours, "neighbours", derive.DefaultNeighbours, "keep `N` similar items for each item")
	flags.StringVar(&o.Out, "out", "", "the `DIR` to write to")
	addTimeFlags(cmd, &o.Reading)
	flags.StringSliceVar(&o.Reading.Latest, "latest", nil,
		"read only the newest of the folders named `COL`=VALUE")
	addReadingFlags(cmd, &o.Reading)
	requireFlags(cmd, "events", "user", "item", "out")
	return cmd
}

func requireFlags(cmd *cobra.Command, names ...string) {
	for _, name := range names {
		cobra.CheckErr(cmd.MarkFlagRequired(name))
	}
}

// addTimeFlags adds the settings for reading times and other numbers.
func addTimeFlags(cmd *cobra.Command, o *source.Options) {
	flags := cmd.Flags()
	flags.StringVar(&o.Decimal, "decimal", "", "the decimal `MARK` of numbers such as 1,234: . or ,")
	flags.StringVar(&o.DateOrder, "date-order", "", "the `ORDER` of dates such as 03/04/2011: dmy or mdy")
	flags.StringVar(&o.TimeUnit, "time-unit", "", "the `UNIT` of a time that is a bare number: s, ms or us")
	flags.StringVar(&o.TimeFormat, "time-format", "",
		"the `PATTERN` of times, such as %Y%m%d, or excel for a spreadsheet's day numbers")
}

// addReadingFlags adds the reading settings that matter even to a file of ids alone.
func addReadingFlags(cmd *cobra.Command, o *source.Options) {
	flags := cmd.Flags()
	known := spec.Enumerate(formats.WithExtension(), "or")
	flags.StringVar(&o.Format, "format", "", "the `FORMAT`, in place of the extension: "+known)
	flags.StringVar(&o.Encoding, "encoding", "", "the `ENCODING` of text that is not UTF-8, such as windows-1252")
	flags.StringSliceVar(&o.Columns, "columns", nil,
		"the `NAMES` of the columns, separated by commas, if there is no header")
	flags.StringVar(&o.Separator, "separator", "", "the `TEXT` between the cells of CSV, such as ::")
	flags.StringVar(&o.Quote, "quote", "", "the `MARK` that encloses a cell: \", ' or none")
	flags.StringVar(&o.Escape, "escape", "", "`backslash`, if one stands before a quote inside a cell")
	flags.StringSliceVar(&o.NullValues, "null-values", nil, "the `WORDS` that stand for null, separated by commas")
	flags.StringVar(&o.Totals, "totals", "", "the `ACTION` for a row whose id is Total or the like: skip or keep")
	flags.IntVar(&o.MaxBadRows, "max-bad-rows", 0, "skip and report up to `N` unreadable rows")
}

var tableSetting = regexp.MustCompile(`the table's (date_order|time_unit|time_format|decimal|encoding|columns|format|` +
	`separator|quote|escape|null_values|totals)( setting)?`)

// withReadingFlag names the flag where a message names a table's reading setting.
func withReadingFlag(err error) error {
	setting := tableSetting.FindStringSubmatch(err.Error())
	if setting == nil {
		return err
	}
	if strings.HasPrefix(err.Error(), "--items:") && (setting[1] == "format" || setting[1] == "columns") {
		return fmt.Errorf("%w; derive has no such setting for the catalogue, which needs an extension and a header",
			err)
	}
	return errors.New(nameFlags(err.Error()))
}

func nameFlags(message string) string {
	return tableSetting.ReplaceAllStringFunc(message, func(words string) string {
		return "--" + strings.ReplaceAll(tableSetting.FindStringSubmatch(words)[1], "_", "-")
	})
}

func (p *printer) reportDerived(o derive.Options, r *derive.Report) error {
	filtered := "fail --where"
	if o.Reading.Totals == "skip" {
		filtered += " or are totals"
	}
	for _, left := range []struct {
		count int64
		why   string
	}{
		{r.Filtered, filtered},
		{r.NoUser, "have no user"},
		{r.NoItem, "have no item"},
		{r.BadRows, "cannot be read"},
	} {
		if left.count > 0 {
			p.note("left out %d of the rows: they %s", left.count, left.why)
		}
	}
	for _, note := range r.Notes {
		p.note("note: %s", nameFlags(note))
	}
	err := p.print(r, func(w io.Writer) {
		fmt.Fprintf(w, "Derived from %d events of %d users and %d items, with %d more held out:\n",
			r.Events, r.Users, r.Items, r.HeldOut)
		for _, path := range r.Written {
			fmt.Fprintln(w, " ", path)
		}
		printTuning(w, r.Tuning)
	})
	config := filepath.Join(o.Out, "trawl.yaml")
	p.note("Next:\n  %s", shellquote.Join("trawl", "build", "-c", config))
	p.note("  %s", shellquote.Join("trawl", "query", "-c", config, "--dag", "feed", "-p", "user="+r.ExampleUser))
	if r.HeldOut > 0 {
		p.note("  %s", shellquote.Join("trawl", "eval", "-c", config, "--dag", "feed", "--holdout",
			filepath.Join(o.Out, "holdout.csv")))
	}
	return err
}

func printTuning(w io.Writer, t derive.Tuning) {
	if t.Split == "" {
		fmt.Fprintln(w, "The log is too small to choose settings by, so they are the defaults:")
	} else {
		fmt.Fprintf(w, "Chosen by hiding a fifth of the events (%s) from %d users, for whom recall@20 was %.4f, "+
			"and %.4f with trending alone:\n", t.Split, t.Users, t.Recall, t.TrendingRecall)
	}
	fmt.Fprintf(w, "  weights: linear %g, related %g, near %g, latest %g, trending %g\n",
		t.Weights.Linear, t.Weights.Related, t.Weights.Near, t.Weights.Latest, t.Weights.Trending)
	fmt.Fprintf(w, "  regularisation %.4g, half_life %g, trend_power %g, popularity_power %g, decay %g, weight_power %g\n",
		t.Regularisation, t.HalfLife, t.TrendPower, t.PopularityPower, t.Decay, t.WeightPower)
}
