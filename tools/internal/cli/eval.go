package cli

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/trawl/trawl/engine/node"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/source"
	"github.com/trawl/trawl/internal/table"
	"github.com/trawl/trawl/tools/internal/eval"
)

func init() { register(evalCommand) }

type evalFlags struct {
	eval.Options
	holdout, dataDir string
	params           []string
	repeats          bool
	reading          source.Options
}

func evalCommand(a *app) *cobra.Command {
	var f evalFlags
	command := &cobra.Command{
		Use:   "eval --dag NAME --holdout FILE",
		Short: "Measure how well a DAG predicts what users went on to have",
		Long: `Eval runs a stored DAG for each user of a holdout, as the parameter user, and reports
recall, ndcg and hit_rate at k as means over the users, the catalogue's coverage, and the
share of the hits that each channel found. A DAG that has the parameter k gets -k.

Only new items count: those not in the user's list in the history table, if there is one.
A user with no new item is left out.`,
		Example: "  trawl eval --dag feed --holdout holdout.csv\n" +
			"  trawl eval --dag popular --holdout holdout.csv -k 50",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := f.validate(); err != nil {
				return usageError{err}
			}
			return a.eval(cmd.Context(), f)
		},
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.DAG, "dag", "", "the `NAME` of a stored DAG")
	flags.StringVar(&f.holdout, "holdout", "", "a `FILE` with the columns user and item")
	flags.IntVarP(&f.K, "k", "k", 20, "judge the first `N` candidates")
	flags.StringArrayVarP(&f.params, "param", "p", nil, "another parameter, as `NAME=VALUE`; may be repeated")
	flags.StringVar(&f.Output, "output", "", "the output `NODE` to judge, if there are several")
	flags.TimeVar(&f.Now, "now", time.Time{}, []string{time.RFC3339, time.DateOnly}, "the `TIME` that now() returns")
	flags.StringVar(&f.History, "history", "", "the kvv `TABLE` of what users have had (default: history)")
	flags.BoolVar(&f.repeats, "repeats", false, "count held-out items that the user has had before too")
	flags.StringVar(&f.Catalogue, "catalogue", "",
		"the kv or dense `TABLE` of all items (default: items, or else item_vectors)")
	addReadingFlags(command, &f.reading)
	dataDirFlag(command, &f.dataDir)
	requireFlags(command, "dag", "holdout")
	command.MarkFlagsMutuallyExclusive("history", "repeats")
	return command
}

func (f evalFlags) validate() error {
	if f.K < 1 {
		return fmt.Errorf("-k must be at least 1, not %d", f.K)
	}
	for _, param := range f.params {
		if !strings.Contains(param, "=") || strings.HasPrefix(param, "user=") {
			return fmt.Errorf("-p needs NAME=VALUE for a parameter other than user, not %q", param)
		}
	}
	return f.reading.Validate()
}

func (a *app) eval(ctx context.Context, f evalFlags) error {
	files, err := source.List(".", f.holdout)
	if err != nil {
		return err
	}
	n, err := a.openOneShot(ctx, f.dataDir, "", node.Reading)
	if err != nil {
		return err
	}
	defer n.Close()
	if err := f.complete(n); err != nil {
		return err
	}
	holdout, read, err := eval.ReadHoldout(ctx, source.Input{Files: files, Options: f.reading, Limits: n.Config.Limits})
	if err != nil {
		return withReadingFlag(err)
	}
	if read.Bad > 0 {
		a.out.note("warning: skipped %d of the rows, the first at %s", read.Bad, read.FirstBad[0])
	}
	for _, warning := range read.Warnings {
		a.out.note("warning: %s", warning)
	}
	report, err := eval.Run(ctx, n, holdout, f.Options)
	if err != nil {
		return err
	}
	if report.ColdUsers == report.Users {
		a.out.note("warning: no held-out user is in the table %s; are their ids written the same way?", report.History)
	} else if report.Hits == 0 {
		a.out.note("warning: no page holds a held-out item; are the items' ids written the same way?")
	}
	return a.out.print(report, func(w io.Writer) { writeEvaluation(w, report) })
}

// complete fills in the options that depend on the release.
func (f *evalFlags) complete(n *node.Node) error {
	text, err := n.DAG(f.DAG)
	if err != nil {
		return err
	}
	declared, err := query.ParamsOf(text)
	if err != nil {
		return err
	}
	types := map[string]query.Param{}
	for _, param := range declared {
		types[param.Name] = param
	}
	f.Params, f.Timeout = map[string]any{}, query.Milliseconds(float64(n.Config.Limits.TimeoutMS))
	if _, ok := types["k"]; ok {
		f.Params["k"] = f.K
	}
	for _, param := range f.params {
		name, text, _ := strings.Cut(param, "=")
		given := paramValue(text, types[name].Type)
		if _, isText := given.(string); !isText {
			if err := query.DecodeJSON([]byte(text), &given); err != nil {
				return err
			}
		}
		f.Params[name] = given
	}
	tables := n.Status().Tables
	if !f.repeats {
		history, err := chooseTable(tables, "--history", f.History, []string{"history"}, table.KVV)
		if err != nil {
			return err
		}
		f.History = history.Name
	}
	catalogue, err := chooseTable(tables, "--catalogue", f.Catalogue, []string{"items", "item_vectors"}, table.KV,
		table.Dense)
	f.Catalogue, f.CatalogueSize = catalogue.Name, catalogue.Rows
	return err
}

// chooseTable finds the table that a flag names, or else the first of the usual ones, or else none.
func chooseTable(
	tables []node.TableStatus, flag, given string, usual []string, kinds ...table.Kind,
) (node.TableStatus, error) {
	suitable := map[string]node.TableStatus{}
	for _, t := range tables {
		if slices.Contains(kinds, t.Kind) {
			suitable[t.Name] = t
		}
	}
	if _, ok := suitable[given]; ok {
		return suitable[given], nil
	} else if given != "" {
		return node.TableStatus{}, fault.Unknown(flag+" table", given, slices.Collect(maps.Keys(suitable)))
	}
	for _, name := range usual {
		if t, ok := suitable[name]; ok {
			return t, nil
		}
	}
	return node.TableStatus{}, nil
}

func writeEvaluation(w io.Writer, r *eval.Report) {
	fmt.Fprintf(w, "%s at %d, over %d users\n", r.DAG, r.K, r.Users)
	if r.History == "" {
		fmt.Fprintln(w, "Every held-out item counts, new to its user or not.")
	} else {
		fmt.Fprintf(w,
			"Only items that are not in %s count. Users with no history: %d. Left out, with nothing new: %d.\n",
			r.History, r.ColdUsers, r.NothingNew)
	}
	var g grid
	g.add()
	g.add("recall", fmt.Sprintf("%.4f", r.Recall))
	g.add("ndcg", fmt.Sprintf("%.4f", r.NDCG))
	g.add("hit_rate", fmt.Sprintf("%.4f", r.HitRate))
	if r.Coverage != nil {
		g.add("coverage", fmt.Sprintf("%.4f of %s", *r.Coverage, r.Catalogue))
	}
	g.add("short pages", r.ShortPages)
	g.add("degraded", r.Degraded)
	g.add()
	g.add("CHANNEL", fmt.Sprintf("SHARE OF %d HITS", r.Hits))
	for _, name := range slices.Sorted(maps.Keys(r.Channels)) {
		g.add(name, fmt.Sprintf("%.1f%%", 100*r.Channels[name]))
	}
	g.write(w)
}
