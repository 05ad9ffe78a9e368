package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/trawl/trawl/engine/node"
	"github.com/trawl/trawl/engine/store"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/config"
	"github.com/trawl/trawl/internal/source"
	"github.com/trawl/trawl/internal/source/formats"
	"github.com/trawl/trawl/internal/table"
)

func init() { register(pushCommand) }

const pushBatchBytes = 1 << 20

func pushCommand(a *app) *cobra.Command {
	var flags targetFlags
	var format string
	command := &cobra.Command{
		Use:   "push TABLE FILE",
		Short: "Send the rows of a file as updates or events",
		Long: `Push reads a file as build would read the table's source, with an optional _op column. It
checks the whole file first, so more bad rows than max_bad_rows send nothing, and then sends
it in batches. It needs the config for the table's columns, also with --server. Without
--server the updates go to the table's topic or to the log in data_dir, and a node that is
running there applies them at once. FILE may be a pipe, or - for standard input; give those
a --format. With events/STREAM for TABLE, the rows are events of that stream, and go to all
its tables.`,
		Example: "  trawl push items new-prices.csv\n  trawl push items changes.jsonl --server http://127.0.0.1:7700",
		Args:    cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			p, err := a.planPush(cmd.Context(), flags, args[0], args[1], format)
			if err != nil {
				return err
			}
			defer p.close()
			if err := p.list(cmd.Context(), args[1], cmd.InOrStdin()); err != nil {
				return err
			}
			return a.push(cmd.Context(), p, flags)
		},
	}
	command.Flags().StringVar(&format, "format", "", "the file's `FORMAT`, in place of its extension")
	flags.addTo(command)
	return command
}

// pushing is a file on its way to a table.
type pushing struct {
	table  string // or a stream of events, after store.EventsPrefix
	schema *table.Schema
	fed    []source.Fed // in place of schema, the tables of a stream
	input  source.Input

	batch   []byte
	lines   int           // in the batch
	first   source.Origin // of the batch
	applied table.Applied

	copies []*os.File // of pipes
}

func (a *app) planPush(ctx context.Context, flags targetFlags, name, path, format string) (*pushing, error) {
	cfg, err := a.loadConfig()
	if err != nil {
		return nil, err
	}
	p := &pushing{table: name, input: source.Input{Limits: cfg.Limits}}
	if stream, ok := strings.CutPrefix(name, store.EventsPrefix); ok {
		err = p.toStream(cfg, stream)
	} else {
		err = p.toTable(ctx, cfg, flags)
	}
	if err != nil {
		return nil, err
	}
	if format != "" || formats.TellsFormat(path) {
		p.input.Options.Format = format
	}
	if err := p.input.Options.Validate(); err != nil {
		return nil, usageError{err}
	}
	return p, nil
}

func (p *pushing) toTable(ctx context.Context, cfg *config.Config, flags targetFlags) (err error) {
	// Resolved once, so that a switch meanwhile does not split the file between two tables.
	if p.table, err = resolveAlias(ctx, cfg, flags, p.table); err != nil {
		return err
	}
	t := cfg.Tables[p.table]
	if t == nil && cfg.Events[p.table] != nil {
		return usagef("%s is a stream of events: push to %s%[1]s", p.table, store.EventsPrefix)
	} else if t == nil {
		return fault.Unknown("table", p.table, cfg.TableNames())
	}
	p.schema, p.input.Options = &t.Schema, t.Options
	return nil
}

func (p *pushing) toStream(cfg *config.Config, stream string) error {
	if cfg.Events[stream] == nil {
		return fault.Unknown("stream of events", stream, slices.Sorted(maps.Keys(cfg.Events)))
	}
	p.input.Options = cfg.Events[stream].Options
	for _, name := range cfg.TableNames() {
		t := cfg.Tables[name]
		for _, feed := range t.Feeds {
			if feed.Stream.Name == stream {
				p.fed = append(p.fed, source.Fed{Schema: &t.Schema, Where: t.Where, Feed: &feed})
			}
		}
	}
	return nil
}

// list finds the files. It copies any that can be read only once, since push reads each twice.
func (p *pushing) list(ctx context.Context, path string, stdin io.Reader) (err error) {
	if path == "-" {
		file, err := p.copy("standard input", stdin)
		p.input.Files = []source.File{file}
		return err
	}
	if p.input.Files, err = source.List(".", path); err != nil {
		return err
	}
	if latest, err := source.Latest(p.input.Files, p.input.Options); err == nil {
		p.input.Files = latest
	} else if !errors.Is(err, source.ErrNoFolder) { // a pushed file need not lie as the source does
		return err
	}
	for i, file := range p.input.Files {
		if file.Stamp() != "" {
			continue
		}
		content, err := file.Open(ctx)
		if err != nil {
			return err
		}
		p.input.Files[i], err = p.copy(file.Name(), content)
		if err := errors.Join(err, content.Close()); err != nil {
			return err
		}
	}
	return nil
}

// copy writes a pipe to a file with no name, which goes when the process does.
func (p *pushing) copy(name string, pipe io.Reader) (source.File, error) {
	file, err := os.CreateTemp("", "trawl-push")
	if err != nil {
		return nil, err
	}
	p.copies = append(p.copies, file)
	if err := os.Remove(file.Name()); err != nil {
		return nil, err
	}
	size, err := io.Copy(file, pipe)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return copiedPipe{name, file, size}, nil
}

func (p *pushing) close() {
	for _, file := range p.copies {
		file.Close()
	}
}

// copiedPipe is a source.File that has the name of its pipe.
type copiedPipe struct {
	name string
	file *os.File
	size int64
}

func (c copiedPipe) Name() string { return c.name }
func (c copiedPipe) Size() int64  { return c.size }
func (copiedPipe) Stamp() string  { return "" }

func (c copiedPipe) Open(context.Context) (source.Content, error) {
	return section{io.NewSectionReader(c.file, 0, c.size)}, nil
}

type section struct{ *io.SectionReader }

func (section) Close() error { return nil }

func (a *app) push(ctx context.Context, p *pushing, flags targetFlags) error {
	bars := a.out.progress()
	defer bars.clear()
	read := func(stage string, each func([]byte, source.Origin) error) (source.Report, error) {
		var done int64
		p.input.Progress = func(bytes int64) {
			done += bytes
			bars.show(stage, done, p.input.Size())
		}
		if p.fed != nil {
			return p.input.EventLines(ctx, p.fed, each)
		}
		return p.input.UpdateLines(ctx, p.schema, each)
	}
	report, err := read("checking", func([]byte, source.Origin) error { return nil })
	if err != nil {
		return err
	}
	bars.clear()
	for _, warning := range report.Warnings {
		a.out.note("warning: %s", warning)
	}
	tables, err := a.openTarget(ctx, flags, p.table, node.Writing)
	if err != nil {
		return err
	}
	defer tables.Close()
	_, err = read("sending", func(line []byte, at source.Origin) error { return p.add(ctx, tables, line, at) })
	if err == nil {
		err = p.send(ctx, tables)
	}
	if err != nil {
		return fmt.Errorf("after %d of %d updates were applied: %w", p.applied.Updates, report.Rows, err)
	}
	bars.clear()
	for _, bad := range report.FirstBad {
		a.out.note("skipped: %s", bad)
	}
	p.ignore(report.Ignored)
	outcome := struct {
		table.Applied
		Bad int64 `json:"bad"`
	}{p.applied, report.Bad}
	return a.out.print(outcome, func(w io.Writer) {
		fmt.Fprintf(w, "Updates applied to %s: %d. Bad rows skipped: %d.\n", p.table, outcome.Updates, outcome.Bad)
		if outcome.IgnoredColumns != nil {
			fmt.Fprintf(w, "Columns ignored: %q.\n", outcome.IgnoredColumns)
		}
		if outcome.NotFound > 0 {
			fmt.Fprintf(w, "Patches that found no row: %d.\n", outcome.NotFound)
		}
	})
}

func (p *pushing) ignore(columns []string) {
	all := slices.Concat(p.applied.IgnoredColumns, columns)
	slices.Sort(all)
	p.applied.IgnoredColumns = slices.Compact(all)
}

// fits reports whether a batch is small enough to send.
func (p *pushing) fits(lines, bytes int) bool {
	return bytes <= min(pushBatchBytes, p.input.Limits.RequestBytes) &&
		limits.Default().CheckEvents(lines, bytes, len(p.fed)) == nil // which every node allows
}

func (p *pushing) add(ctx context.Context, tables target, line []byte, at source.Origin) error {
	if len(p.batch) > 0 && !p.fits(p.lines+1, len(p.batch)+len(line)+1) {
		if err := p.send(ctx, tables); err != nil {
			return err
		}
	}
	if len(p.batch) == 0 {
		p.first = at
	}
	p.batch = append(append(p.batch, line...), '\n')
	p.lines++
	return nil
}

func (p *pushing) send(ctx context.Context, tables target) error {
	apply := tables.Apply
	if p.fed != nil {
		apply = tables.SendEvents
	}
	applied, err := apply(ctx, strings.TrimPrefix(p.table, store.EventsPrefix), p.batch)
	if err != nil {
		return fmt.Errorf("the batch that starts at %s: %w", p.first, err)
	}
	p.batch, p.lines = p.batch[:0], 0
	p.applied.Updates += applied.Updates
	p.applied.NotFound += applied.NotFound
	p.ignore(applied.IgnoredColumns)
	return nil
}

func (copiedPipe) WrittenBy() time.Time { return time.Time{} }
