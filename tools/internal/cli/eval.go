package cli

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/trawl/trawl/engine/node"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/table"
	"github.com/trawl/trawl/tools/internal/eval"
)

func init() { register(evalCommand) }

type evalFlags struct {
	holdoutFlags
	baseDAG string
}

func evalCommand(a *app) *cobra.Command {
	var f evalFlags
	command := &cobra.Command{
		Use:   "eval --dag NAME --holdout FILE",
		Short: "Measure how well a DAG predicts what users went on to have",
		Long: `Eval runs a stored DAG for each user of a holdout, as the parameter user, and reports
recall, ndcg and hit_rate at k as means over the users, the catalogue's coverage, and the
share of the hits that each channel found. A DAG that has the parameter k gets -k.
Each mean has a 95% confidence interval, and so has its difference from --base-dag.

Only new items count: those not in the user's list in the history table, if there is one.
A user with no new item is left out.`,
		Example: "  trawl eval --dag feed --holdout holdout.csv\n" +
			"  trawl eval --dag feed --base-dag popular --holdout holdout.csv -k 50",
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
	flags.StringVar(&f.baseDAG, "base-dag", "", "the `NAME` of another, to compare it with user by user")
	flags.IntVarP(&f.K, "k", "k", 20, "judge the first `N` candidates")
	flags.StringVar(&f.Output, "output", "", "the output `NODE` to judge, if there are several")
	flags.StringVar(&f.Catalogue, "catalogue", "",
		"the kv or dense `TABLE` of all items (default: items, or else item_vectors)")
	f.addTo(command)
	requireFlags(command, "dag", "holdout")
	return command
}

func (a *app) eval(ctx context.Context, f evalFlags) error {
	n, err := a.openOneShot(ctx, f.dataDir, "", node.Reading)
	if err != nil {
		return err
	}
	defer n.Close()
	catalogue, err := chooseTable(n.Status().Tables, "--catalogue", f.Catalogue, []string{"items", "item_vectors"},
		table.KV, table.Dense)
	if err != nil {
		return err
	}
	f.Catalogue, f.CatalogueSize = catalogue.Name, catalogue.Rows
	holdout, err := a.readHoldout(ctx, f.holdoutFlags, n)
	if err != nil {
		return err
	}
	measure := func(dag string, everyParam bool) (*eval.Report, error) {
		o, err := f.options(n, dag, everyParam)
		if err != nil {
			return nil, err
		}
		return eval.Run(ctx, n, holdout, o)
	}
	report, err := measure(f.DAG, true)
	if err != nil {
		return err
	}
	if f.baseDAG != "" {
		base, err := measure(f.baseDAG, false)
		if err != nil {
			return fmt.Errorf("--base-dag: %w", err)
		}
		report.Compare(base)
	}
	if report.ColdUsers == report.Users {
		a.out.note("warning: no held-out user is in the table %s; are their ids written the same way?", report.History)
	} else if report.Hits == 0 {
		a.out.note("warning: no page holds a held-out item; are the items' ids written the same way?")
	}
	return a.out.print(report, func(w io.Writer) { writeEvaluation(w, report) })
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
	if !r.Now.IsZero() {
		fmt.Fprintf(w, "It ran as of %s.\n", r.Now.Format(time.RFC3339))
	}
	switch {
	case r.History == "":
		fmt.Fprintln(w, "Every held-out item counts, new to its user or not.")
	case r.Repeats:
		fmt.Fprintf(w, "Every held-out item counts, new to its user or not. Users with no history: %d.\n", r.ColdUsers)
	default:
		fmt.Fprintf(w,
			"Only items that are not in %s count. Users with no history: %d. Left out, with nothing new: %d.\n",
			r.History, r.ColdUsers, r.NothingNew)
	}
	writeMeans(w, r)
	var g grid
	g.add()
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
	if r.Warned > 0 {
		fmt.Fprintf(w, "\nwarning, one of those on %d pages: %s\n", r.Warned, safe(r.Warning))
	}
}

func writeMeans(w io.Writer, r *eval.Report) {
	var g grid
	g.add()
	heading := []any{"", r.DAG, "95% INTERVAL"}
	if r.Base != nil {
		heading = append(heading, r.Base.DAG, "DIFFERENCE", "95% INTERVAL")
	}
	g.add(heading...)
	for _, name := range eval.Measures {
		own := r.Intervals[name]
		cells := []any{name, fmt.Sprintf("%.4f", own.Mean), fmt.Sprintf("%.4f to %.4f", own.Low, own.High)}
		if d := r.Difference[name]; r.Base != nil {
			cells = append(cells, fmt.Sprintf("%.4f", r.Base.Intervals[name].Mean),
				fmt.Sprintf("%+.4f", d.Mean), fmt.Sprintf("%+.4f to %+.4f", d.Low, d.High))
		}
		g.add(cells...)
	}
	g.write(w)
}
