package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/trawl/trawl/internal/query/requestlog"
	"github.com/trawl/trawl/tools/internal/replay"
)

func init() { register(replayCommand) }

type replayFlags struct {
	replay.Thresholds
	base, changed      replaySide
	only, now, dataDir string
}

func replayCommand(a *app) *cobra.Command {
	var f replayFlags
	command := &cobra.Command{
		Use:   "replay FILE|-",
		Short: "Compare two releases or DAGs on the same requests",
		Long: `Replay runs a file of requests, one JSON object a line, on a base and on a changed side, in
its own process. It compares their overlap, fill and latency, and exits with 1 if the change
fails a threshold.

Each side is the current release with the requests' own DAGs, except as its flags say. With no
such flag, the base is the release before the current one. A DAG is a stored one's name, or a
file that ends in .json, so that an edit can be tried before it is built.`,
		Example: "  trawl replay data/requests.jsonl --only feed --dag dags/feed.json\n" +
			"  trawl replay requests.jsonl --base-release 41 --release 42 --min-overlap 0.8",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.replay(cmd.Context(), f, args[0], cmd.InOrStdin())
		},
	}
	flags := command.Flags()
	flags.StringVar(&f.changed.dag, "dag", "", "the changed side's DAG, a `NAME` or file")
	flags.StringVar(&f.base.dag, "base-dag", "", "the base's DAG, a `NAME` or file")
	flags.StringVar(&f.changed.release, "release", "", "the changed side's `RELEASE`")
	flags.StringVar(&f.base.release, "base-release", "", "the base's `RELEASE`")
	flags.StringVar(&f.base.config, "base-config", "",
		"the base's config `FILE`, to compare a trial store with the live one")
	flags.StringVar(&f.only, "only", "", "replay only the requests for the stored DAG of this `NAME`")
	flags.StringVar(&f.now, "now", "",
		"the RFC 3339 `TIME` for requests with no now, on both sides (default: the start)")
	flags.Float64Var(&f.MinOverlap, "min-overlap", 0.5, "the least mean `SHARE` of candidates that both sides return")
	flags.Float64Var(&f.MinFill, "min-fill", 0.95, "the least `RATIO` of the changed side's candidates to the base's")
	flags.Float64Var(&f.MaxSlowdown, "max-slowdown", 0, "the greatest `RATIO` of the median latencies (default: any)")
	flags.IntVar(&f.MaxFailures, "max-failures", 0, "let `N` requests fail or degrade on the changed side alone")
	dataDirFlag(command, &f.dataDir)
	return command
}

func (f replayFlags) check() (now time.Time, err error) {
	if !(f.MinOverlap >= 0 && f.MinOverlap <= 1) {
		return now, usagef("--min-overlap must be from 0 to 1")
	}
	if !(min(f.MinFill, f.MaxSlowdown) >= 0) || f.MaxFailures < 0 {
		return now, usagef("--min-fill, --max-slowdown and --max-failures must be 0 or more")
	}
	if f.now == "" {
		return now, nil
	}
	now, err = time.Parse(time.RFC3339, f.now)
	if err != nil {
		return now, usagef("--now needs a time such as 2026-01-31T12:00:00Z")
	}
	return now, nil
}

func (a *app) replay(ctx context.Context, f replayFlags, path string, stdin io.Reader) error {
	now, err := f.check()
	if err != nil {
		return err
	}
	cfg, err := a.loadConfig()
	if err != nil {
		return err
	}
	cfg.DataDir = cmp.Or(f.dataDir, cfg.DataDir)
	lines, err := f.read(path, stdin, cfg.Limits.RequestBytes)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	base, changed, closeSides, err := a.openSides(ctx, cfg, f.base, f.changed)
	if err != nil {
		return err
	}
	defer closeSides()
	if f.now == "" { // by which both sides have dropped all that they will
		now = time.Now().UTC().Truncate(time.Microsecond)
	}
	report, err := replay.Run(ctx, lines, base, changed, now)
	if err != nil {
		return err
	}
	report.Judge(f.Thresholds)
	if report.Base.Failed > 0 {
		a.out.note("warning: %d requests fail on the base, and are not compared; the first is %s",
			report.Base.Failed, safe(report.Base.FirstFailure))
	}
	for i, side := range []replay.Totals{report.Base, report.Changed} {
		if side.Warned > 0 {
			a.out.note("warning: %d requests have a warning on the %s; the first is %s",
				side.Warned, []string{"base", "changed side"}[i], safe(side.FirstWarning))
		}
	}
	err = a.out.print(report, func(w io.Writer) { writeReplay(w, report) })
	if err != nil || len(report.Refusals) == 0 {
		return err
	}
	return fmt.Errorf("the change is refused: %s", strings.Join(report.Refusals, "; "))
}

func (f replayFlags) read(path string, file io.Reader, mostLineBytes int) ([]requestlog.Line, error) {
	if path != "-" {
		opened, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer opened.Close()
		file = opened
	}
	lines, err := requestlog.Read(file, mostLineBytes)
	if err != nil {
		return nil, err
	}
	lines = slices.DeleteFunc(lines, func(l requestlog.Line) bool { return f.only != "" && l.Name != f.only })
	if len(lines) == 0 {
		return nil, fmt.Errorf("no request is for the DAG %q", f.only)
	}
	other := slices.IndexFunc(lines, func(l requestlog.Line) bool { return l.Name != lines[0].Name })
	if other >= 0 && f.base.dag+f.changed.dag != "" {
		return nil, usagef("lines %d and %d ask for different DAGs: say with --only which one is replaced",
			lines[0].Number, lines[other].Number)
	}
	return lines, nil
}

func writeReplay(w io.Writer, r *replay.Report) {
	var sides, worst grid
	sides.add("", "", "candidates", "empty", "failed", "p50 ms", "p99 ms")
	for i, t := range []replay.Totals{r.Base, r.Changed} {
		sides.add([]string{"base", "changed"}[i], t.Label, t.Candidates, t.Empty, t.Failed, t.P50, t.P99)
	}
	sides.write(w)
	fmt.Fprintf(w, "\n%d requests, %d identical: overlap %.3f, fill %.3f, slowdown %.2f\n",
		r.Requests, r.Identical, r.Overlap, r.Fill, r.Slowdown)
	if len(r.Worst) == 0 {
		return
	}
	worst.add("line", "overlap", "base candidates", "changed candidates")
	for _, d := range r.Worst {
		worst.add(d.Line, fmt.Sprintf("%.3f", d.Overlap), d.Base, d.Changed)
	}
	fmt.Fprintln(w, "\nThe requests that changed most:")
	worst.write(w)
}
