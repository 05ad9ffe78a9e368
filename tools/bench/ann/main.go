// Command ann compares Trawl's vector search with hnswlib, Faiss and coder/hnsw: one thread, one query at a time, each
// engine at the least effort that reaches a recall, timed by the CPU time of its thread. All use AVX2.
package main

import (
	_ "embed"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/trawl/trawl/internal/base/simd"
	"github.com/trawl/trawl/tools/bench/report"
)

// coderRows is how much of a set coder/hnsw gets, beside Trawl. It is slow to build and to load.
const coderRows = 10_000

var (
	//go:embed peer/peer.cpp
	peerSource []byte
	//go:embed peer/setup.sh
	setupScript string
)

// bench is one run.
type bench struct {
	skip  *regexp.Regexp // nil skips nothing
	out   report.Report
	notes []string
}

func main() {
	var b bench
	names := flag.String("sets", "glove,fashion,shop", "data sets to run")
	families := flag.String("engines", "trawl,hnswlib,faiss,coder", "engines to run")
	widest := flag.Bool("avx512", false, "let Trawl use AVX-512, which the peers lack")
	flag.Func("skip", "leave out the indexes whose \"SET ENGINE INDEX\" matches a `regexp`", func(s string) (err error) {
		b.skip, err = regexp.Compile(s)
		return err
	})
	flag.Parse()
	if strings.HasPrefix(simd.Kernels(), "avx512") && !*widest {
		log.Fatal(restartWithoutAVX512())
	}
	if err := b.run(strings.Split(*names, ","), strings.Split(*families, ",")); err != nil {
		log.Fatal(err)
	}
}

// restartWithoutAVX512 returns only if it fails. Kernels are chosen before main begins.
func restartWithoutAVX512() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if err := os.Setenv("GODEBUG", os.Getenv("GODEBUG")+",cpu.avx512f=off"); err != nil {
		return err
	}
	return syscall.Exec(self, os.Args, os.Environ())
}

func (b *bench) run(names, families []string) error {
	if err := setUp(); err != nil {
		return fmt.Errorf("fetching the peers and the data: %w", err)
	}
	b.out.Row("set", "goal", "engine", "index", "ef/nprobe", "k_factor", "recall", "queries/s", "build s")
	worst := map[string]float64{}
	for _, name := range names {
		i := slices.IndexFunc(sets, func(s *set) bool { return s.name == name })
		if i < 0 {
			return fmt.Errorf("no data set is named %q", name)
		}
		full := slices.DeleteFunc(slices.Clone(families), func(family string) bool { return family == "coder" })
		results, err := b.compare(sets[i], full, at95, at99, filtered)
		if err == nil && len(full) < len(families) {
			_, err = b.compare(sets[i].head(coderRows), []string{"trawl", "coder"}, at95)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		figures := ratios(results)
		for _, key := range slices.Sorted(maps.Keys(figures)) {
			b.out.Figure(name+"_"+key, figures[key])
			if old, ok := worst[key]; !ok || figures[key] < old {
				worst[key] = figures[key]
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(worst)) {
		b.out.Figure(key, worst[key])
	}
	slices.Sort(b.notes)
	fmt.Println(strings.Join(slices.Compact(b.notes), "\n"))
	return b.out.Print(os.Stdout)
}

// setUp moves to the cache folder and fills it.
func setUp() error {
	dir, err := report.CacheDir("ann")
	if err != nil {
		return err
	}
	if err := os.Chdir(dir); err != nil {
		return err
	}
	if err := os.WriteFile("peer.cpp", peerSource, 0o644); err != nil {
		return err
	}
	cmd := exec.Command("sh", "-c", setupScript)
	cmd.Stdout, cmd.Stderr = os.Stderr, os.Stderr
	return cmd.Run()
}

// compare adds a row to the report for each result.
func (b *bench) compare(s *set, families []string, goals ...goal) ([]*result, error) {
	if err := s.load(); err != nil {
		return nil, err
	}
	var engines []*engine
	for _, family := range families {
		list := s.engines(family)
		if list == nil {
			return nil, fmt.Errorf("no engine is named %q", family)
		}
		for _, e := range list {
			title := s.name + " " + e.family + " " + e.name
			if b.skip != nil && b.skip.MatchString(title) {
				b.notes = append(b.notes, "Not run: "+title)
				continue
			}
			if err := e.start(s, e); err != nil {
				return nil, err
			}
			if e.close != nil {
				defer e.close()
			}
			if e.instructions != "" {
				b.notes = append(b.notes, "Instructions of "+e.family+": "+e.instructions)
			}
			log.Print(title, " is ready")
			engines = append(engines, e)
		}
	}
	results, err := s.measure(engines, goals)
	if err != nil {
		return nil, err
	}
	defaults, err := s.checkPromise(engines)
	for _, r := range append(results, defaults...) {
		b.out.Row(s.name, r.goal.name, r.family, r.name, orDash("%d", r.effort), orDash("%d", r.refine),
			fmt.Sprintf("%.3f", r.recall), int(r.qps()), orDash("%.1f", r.build))
	}
	return results, err
}

func orDash[T int | float64](format string, value T) string {
	if value == 0 {
		return "-"
	}
	return fmt.Sprintf(format, value)
}

// ratios returns each figure whose two sides ran.
func ratios(results []*result) map[string]float64 {
	fastest := func(g goal, prefix string) (qps, build float64) {
		for _, r := range results {
			if r.goal == g && r.reached() && strings.HasPrefix(r.family+" "+r.name, prefix) && r.qps() > qps {
				qps, build = r.qps(), r.build
			}
		}
		return qps, build
	}
	ran := func(prefix string) bool {
		return slices.ContainsFunc(results, func(r *result) bool { return strings.HasPrefix(r.family+" "+r.name, prefix) })
	}
	figures := map[string]float64{}
	for key, c := range map[string]struct {
		goal         goal
		ours, theirs string
	}{
		"hnswlib_ratio":    {at95, "trawl hnsw", "hnswlib"},
		"faiss_ratio":      {at95, "trawl", "faiss"},
		"faiss_ratio_hnsw": {at95, "trawl hnsw", "faiss"},
		"faiss_ratio_99":   {at99, "trawl", "faiss"},
		"filtered_ratio":   {filtered, "trawl", "faiss"},
	} {
		ours, ourBuild := fastest(c.goal, c.ours)
		theirs, theirBuild := fastest(c.goal, c.theirs)
		if theirs > 0 && ran(c.ours) {
			figures[key] = ours / theirs
		}
		if ourBuild > 0 && theirBuild > 0 {
			figures["build_ratio"] = theirBuild / ourBuild
		}
	}
	return figures
}
