// Command build measures large builds through the real binary: how time and memory grow with the
// entries, how long many tables take to load, and that a disk table outgrows its node's memory.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/trawl/trawl/engine/build"
	"github.com/trawl/trawl/tools/bench/report"
	"github.com/trawl/trawl/tools/bench/workload"
)

const (
	growthFactor = 10
	smallRuns    = 3
	manyTables   = 200
	tableParts   = 8
	gib          = 1 << 30
)

type bench struct {
	entries int
	dir     string // on the cache's file system, as the temporary folder may be memory
	large   *built
	report  report.Report
}

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	b := new(bench)
	all := workload.Parts{
		{Name: "sources", Run: b.sources},
		{Name: "growth", Run: b.growth},
		{Name: "load", Run: b.load},
		{Name: "disk", Run: b.disk},
	}
	flag.IntVar(&b.entries, "entries", 100_000_000, "the entries of the larger build, a multiple of a million")
	only := flag.String("parts", all.String(), "what to run")
	flag.Parse()
	parts, err := all.Only(*only)
	if err != nil {
		return err
	}
	if b.entries <= 0 || b.entries%1_000_000 != 0 {
		return fmt.Errorf("-entries is %d; it must be a multiple of a million", b.entries)
	}
	cache, err := report.CacheDir("build")
	if err == nil {
		b.dir, err = os.MkdirTemp(cache, "run")
	}
	if err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return errors.Join(parts.Run(ctx), b.report.Print(os.Stdout))
}

func (b *bench) smallSource() events { return events{entries: b.entries / growthFactor} }
func (b *bench) largeSource() events { return events{entries: b.entries} }

// manySources hold as many entries together as the small one.
func (b *bench) manySources() (sources []events) {
	for i := range manyTables {
		sources = append(sources, events{b.smallSource().entries / manyTables, 1 + i})
	}
	return sources
}

func (b *bench) sources(context.Context) error {
	for _, source := range append(b.manySources(), b.smallSource(), b.largeSource()) {
		if _, err := source.file(); err != nil {
			return err
		}
	}
	return nil
}

// built is one run of trawl build.
type built struct {
	config    string
	wall, cpu time.Duration
	peak      int64 // resident bytes
	bytes     int64 // of all parts
}

// build makes the tables t0, t1 and so on in an empty store.
func (b *bench) build(ctx context.Context, mode string, sources ...events) (*built, error) {
	config, err := b.configure(mode, sources)
	if err != nil {
		return nil, err
	}
	binary, err := workload.Binary()
	if err != nil {
		return nil, err
	}
	command := exec.CommandContext(ctx, binary, "build", "-c", config)
	command.Stderr = os.Stderr
	began := time.Now()
	out, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("trawl build: %w", err)
	}
	state := command.ProcessState
	result := &built{
		config: config, wall: time.Since(began), cpu: state.UserTime() + state.SystemTime(),
		peak: state.SysUsage().(*syscall.Rusage).Maxrss,
	}
	if runtime.GOOS == "linux" {
		result.peak <<= 10
	}
	var published build.Report
	if err := json.Unmarshal(out, &published); err != nil {
		return nil, err
	}
	for _, t := range published.Tables {
		result.bytes += t.Bytes
		if t.Entries+t.Duplicates != int64(sources[0].entries) {
			return nil, fmt.Errorf("table %s has %d entries and %d duplicates, of %d rows",
				t.Name, t.Entries, t.Duplicates, sources[0].entries)
		}
	}
	return result, nil
}

func (b *bench) configure(mode string, sources []events) (string, error) {
	text := fmt.Sprintf("parts: %d\ntables:\n", tableParts)
	for i, source := range sources {
		path, err := source.file()
		if err != nil {
			return "", err
		}
		text += fmt.Sprintf("  t%d: {kind: kvv, key: user, value: item, score: score, mode: %s, source: %q}\n",
			i, mode, path)
	}
	dir, err := os.MkdirTemp(b.dir, "")
	if err != nil {
		return "", err
	}
	config := filepath.Join(dir, "trawl.yaml")
	return config, os.WriteFile(config, []byte(text), 0o666)
}

func (b *bench) buildLarge(ctx context.Context) (err error) {
	if b.large == nil {
		b.large, err = b.build(ctx, "disk", b.largeSource())
	}
	return err
}

func (b *bench) growth(ctx context.Context) error {
	b.report.Row("entries", "seconds", "CPU seconds", "entries/s", "peak memory", "parts")
	var smallSeconds []float64
	for range smallRuns {
		small, err := b.build(ctx, "disk", b.smallSource())
		if err != nil {
			return err
		}
		b.describe(b.smallSource(), small)
		smallSeconds = append(smallSeconds, small.wall.Seconds())
	}
	if err := b.buildLarge(ctx); err != nil {
		return err
	}
	b.describe(b.largeSource(), b.large)
	b.report.Figure("time_growth", b.large.wall.Seconds()/report.Median(smallSeconds))
	b.report.Figure("peak_gib", float64(b.large.peak)/gib)
	b.report.Figure("entries_per_second", float64(b.entries)/b.large.wall.Seconds())
	return nil
}

func (b *bench) describe(source events, r *built) {
	b.report.Row(humanize.Comma(int64(source.entries)), fmt.Sprintf("%.1f", r.wall.Seconds()), fmt.Sprintf("%.1f",
		r.cpu.Seconds()),
		humanize.Comma(int64(float64(source.entries)/r.wall.Seconds())), humanize.IBytes(uint64(r.peak)),
		humanize.IBytes(uint64(r.bytes)))
}

func (b *bench) load(ctx context.Context) error {
	many, err := b.build(ctx, "memory", b.manySources()...)
	if err != nil {
		return err
	}
	began := time.Now()
	node, err := workload.Serve(ctx, many.config)
	if err != nil {
		return err
	}
	defer node.Close()
	b.report.Figure("load_200_tables_s", time.Since(began).Seconds())
	return checkList(ctx, node.Client, fmt.Sprint("t", manyTables-1), b.manySources()[manyTables-1], 0)
}
