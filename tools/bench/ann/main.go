// Command ann compares Trawl's vector search with hnswlib, Faiss and coder/hnsw: one thread, one query at a time, each
// engine at the least effort that reaches a recall@10, timed by the CPU time of its thread.
package main

import (
	_ "embed"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"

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

func main() {
	names := flag.String("sets", "glove,fashion", "data sets to run")
	families := flag.String("engines", "trawl,hnswlib,faiss,coder", "engines to run")
	flag.Parse()
	if err := run(strings.Split(*names, ","), strings.Split(*families, ",")); err != nil {
		log.Fatal(err)
	}
}

func run(names, families []string) error {
	if err := setUp(); err != nil {
		return fmt.Errorf("fetching the peers and the data: %w", err)
	}
	var out report.Report
	out.Row("set", "goal", "engine", "index", "ef/nprobe", "k_factor", "recall", "queries/s", "build s")
	worst := map[string]float64{}
	for _, name := range names {
		i := slices.IndexFunc(sets, func(s *set) bool { return s.name == name })
		if i < 0 {
			return fmt.Errorf("no data set is named %q", name)
		}
		full := slices.DeleteFunc(slices.Clone(families), func(family string) bool { return family == "coder" })
		results, err := sets[i].compare(&out, full, at95, at99, filtered)
		if err == nil && len(full) < len(families) {
			_, err = sets[i].head(coderRows).compare(&out, []string{"trawl", "coder"}, at95)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		for key, ratio := range ratios(results) {
			if old, ok := worst[key]; !ok || ratio < old {
				worst[key] = ratio
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(worst)) {
		out.Figure(key, worst[key])
	}
	fmt.Println("Trawl's kernels:", simd.Kernels())
	return out.Print(os.Stdout)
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

// compare adds a row to out for each result.
func (s *set) compare(out *report.Report, families []string, goals ...goal) ([]*result, error) {
	if err := s.load(); err != nil {
		return nil, err
	}
	var engines []*engine
	for _, family := range families {
		list := starters(s, family)
		if list == nil {
			return nil, fmt.Errorf("no engine is named %q", family)
		}
		for _, start := range list {
			e, err := start()
			if err != nil {
				return nil, err
			}
			if e.close != nil {
				defer e.close()
			}
			log.Printf("%s: %s %s is ready", s.name, e.family, e.name)
			engines = append(engines, e)
		}
	}
	results, err := s.measure(engines, goals)
	if err != nil {
		return nil, err
	}
	defaults, err := s.checkPromise(engines)
	for _, r := range append(results, defaults...) {
		out.Row(s.name, r.goal.name, r.family, r.name, orDash("%d", r.effort), orDash("%d", r.refine),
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

// ratios returns each figure whose peer ran.
func ratios(results []*result) map[string]float64 {
	fastest := func(g goal, prefix string) (qps, build float64) {
		for _, r := range results {
			if r.goal == g && r.reached() && strings.HasPrefix(r.family+" "+r.name, prefix) && r.qps() > qps {
				qps, build = r.qps(), r.build
			}
		}
		return qps, build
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
		if theirs > 0 {
			figures[key] = ours / theirs
		}
		if ourBuild > 0 && theirBuild > 0 {
			figures["build_ratio"] = theirBuild / ourBuild
		}
	}
	return figures
}
