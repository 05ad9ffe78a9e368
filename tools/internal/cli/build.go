package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/trawl/trawl/engine/build"
	"github.com/trawl/trawl/internal/config"
	"github.com/trawl/trawl/internal/table"
)

func init() { register(buildCommand) }

func buildCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "build [NAME...]",
		Short: "Build tables, DAGs and models, and publish a release",
		Long: `Builds what is named, or everything, and publishes a release in which the rest is
unchanged. A NAME is a table, dags, dags/NAME, models, models/NAME, experiments,
experiments/NAME, aliases or aliases/NAME.

A build that fails publishes nothing. Without --force, neither does one that breaks
a stored DAG, in which a table loses more than half its rows, or that would lose or
undo updates. A table whose source and settings are unchanged keeps its parts.

After an interruption or a failure, the next build takes over the finished parts of
each table whose sources and settings are unchanged.`,
		Example: "  trawl build\n  trawl build items dags/feed\n  trawl build history --as-of 2026-03-01T04:00:00Z\n" +
			"  trawl build --as-of items=2026-03-01 --as-of history=now",
		RunE: func(cmd *cobra.Command, names []string) error {
			options, err := buildOptions(cmd, names)
			if err != nil {
				return err
			}
			cfg, err := a.loadConfig()
			if err != nil {
				return err
			}
			report, err := a.build(cmd.Context(), cfg, options)
			if err != nil {
				return err
			}
			return a.out.print(report, func(w io.Writer) { writeReport(w, report) })
		},
	}
	return withBuildFlags(command)
}

func withBuildFlags(command *cobra.Command) *cobra.Command {
	command.Flags().StringArray("as-of", nil,
		"the sources hold every update made before this `TIME` (RFC 3339, a date, or now); TABLE=TIME for one table")
	command.Flags().Bool("keep-updates", false, "let updates override the rows that a source has changed since")
	command.Flags().Bool("force", false, "publish what the guards would refuse")
	return command
}

func buildOptions(cmd *cobra.Command, names []string) (build.Options, error) {
	options := build.Options{Names: names, Began: time.Now(), TableAsOf: map[string]time.Time{}}
	var forceErr, keepErr error
	options.Force, forceErr = cmd.Flags().GetBool("force")
	options.KeepUpdates, keepErr = cmd.Flags().GetBool("keep-updates")
	// GetStringArray would drop an empty value, as from a variable that was not set.
	for _, text := range cmd.Flags().Lookup("as-of").Value.(interface{ GetSlice() []string }).GetSlice() {
		name, when, named := strings.Cut(text, "=")
		if !named {
			name, when = "", text
		}
		at, err := parseAsOf(when, options.Began)
		if err != nil {
			return options, err
		}
		if earlier, repeated := options.TableAsOf[name]; repeated && !earlier.Equal(at) {
			return options, usagef("--as-of %s contradicts an earlier --as-of", text)
		}
		if named && name == "" {
			return options, usagef("--as-of %s names no table", text)
		}
		options.TableAsOf[name] = at
	}
	options.AsOf = options.TableAsOf[""]
	delete(options.TableAsOf, "")
	return options, errors.Join(forceErr, keepErr)
}

// parseAsOf takes a time with no zone as UTC, as sources do.
func parseAsOf(text string, now time.Time) (time.Time, error) {
	if text == "now" {
		return now, nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", time.DateTime, time.DateOnly} {
		if at, err := time.Parse(layout, text); err == nil {
			return at, nil
		}
	}
	return time.Time{}, usagef(
		"--as-of %q is not a time such as 2026-03-01T04:00:00Z, a date such as 2026-03-01, or now", text)
}

// build runs a build under progress bars, and logs what it skipped or forced.
func (a *app) build(ctx context.Context, cfg *config.Config, options build.Options) (*build.Report, error) {
	bars := a.out.progress()
	options.Progress = bars.show
	options.Note = func(format string, args ...any) {
		bars.clear()
		a.out.note(format, args...)
	}
	report, err := build.Run(ctx, cfg, options)
	bars.clear()
	if err == nil {
		a.out.warn(report)
	}
	return report, err
}

func (p *printer) warn(report *build.Report) {
	for _, t := range report.Tables {
		for _, message := range t.FirstBad {
			p.note("warning: table %s skipped a bad row: %s", t.Name, safe(message))
		}
		if more := t.BadRows - int64(len(t.FirstBad)); more > 0 {
			p.note("warning: table %s skipped %d more", t.Name, more)
		}
	}
	for _, warning := range report.Warnings {
		p.note("warning: %s", warning)
	}
}

func writeReport(w io.Writer, report *build.Report) {
	if len(report.Tables) > 0 {
		var g grid
		g.add("TABLE", "KIND", "ROWS", "ENTRIES", "SIZE", "REPLAYS UPDATES FROM", "NOTES")
		for _, t := range report.Tables {
			entries := ""
			if t.Kind == table.KVV {
				entries = humanize.Comma(t.Entries)
			}
			g.add(t.Name, t.Kind, humanize.Comma(t.Rows), entries, byteSize(t.Bytes), t.ReplaysFrom, tableNotes(t))
		}
		g.write(w)
		fmt.Fprintln(w)
	}
	fmt.Fprintf(w, "Published release %d", report.Release)
	if report.Restores > 0 {
		fmt.Fprintf(w, ", from release %d", report.Restores)
	}
	fmt.Fprintln(w, ".")
	if len(report.Changed) > 0 {
		fmt.Fprintln(w, "Changed:", strings.Join(report.Changed, ", "))
	}
	if len(report.Removed) > 0 {
		fmt.Fprintln(w, "Removed:", strings.Join(report.Removed, ", "))
	}
}

func tableNotes(t build.TableReport) string {
	var notes []string
	if t.Outcome == "unchanged" {
		notes = append(notes, t.Outcome)
	} else if t.Outcome != "built" {
		notes = append(notes, "no source: "+t.Outcome)
	}
	for _, count := range []struct {
		what string
		n    int64
	}{
		{"resumed parts", int64(t.ResumedParts)},
		{"reused partitions", t.ReusedPartitions},
		{"conflicts", t.Conflicts},
		{"undone", t.Undone},
		{"duplicates", t.Duplicates},
		{"left out", t.LeftOut},
		{"expired", t.Expired},
		{"bad rows", t.BadRows},
	} {
		if count.n > 0 {
			notes = append(notes, count.what+": "+humanize.Comma(count.n))
		}
	}
	return strings.Join(notes, ", ")
}

func byteSize(bytes int64) string { return humanize.IBytes(uint64(bytes)) }
