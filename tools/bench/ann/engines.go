package main

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"

	"github.com/coder/hnsw"
	"golang.org/x/sys/unix"

	"github.com/trawl/trawl/index/vector"
	"github.com/trawl/trawl/internal/base/simd"
)

// setting is one way to run an engine.
type setting struct {
	effort   int // ef or nprobe
	refine   int // Faiss's k_factor
	filtered bool
}

// engine is an index.
type engine struct {
	family, name string
	index        *vector.Index // if it is Trawl
	build        float64       // seconds on all cores, where that is compared and it was not cached
	instructions string
	maxEffort    int
	refines      []int
	plain        bool // it runs with no filter
	filters      bool

	// start builds or loads the index, and sets what follows.
	start func(*set, *engine) error
	// run answers every query, and returns the thread's CPU seconds and k rows for each.
	run   func(setting) (float64, []int64, error)
	close func()
}

// timeQueries is run for an engine in this process.
func timeQueries(count, k int, search func(q int, found []int64)) (float64, []int64, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	found := slices.Repeat([]int64{-1}, count*k)
	var start, end unix.Timespec
	if err := unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &start); err != nil {
		return 0, nil, err
	}
	for q := range count {
		search(q, found[q*k:])
	}
	err := unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &end)
	return float64(end.Nano()-start.Nano()) / 1e9, found, err
}

func (s *set) timeTrawl(x *vector.Index, count, k int, o vector.Options) (float64, []int64, error) {
	var hits []vector.Hit
	return timeQueries(count, k, func(q int, found []int64) {
		hits, _ = x.Search(s.query(q), k, o, hits[:0])
		for i, hit := range hits {
			found[i] = int64(hit.Row)
		}
	})
}

func startTrawl(s *set, e *engine) error {
	kind, err := vector.ParseKind(e.name)
	if err != nil {
		return err
	}
	e.instructions = simd.Kernels()
	e.run = func(with setting) (float64, []int64, error) {
		o := s.options(e.index, with.filtered)
		o.Ef, o.Nprobe = with.effort, with.effort
		return s.timeTrawl(e.index, s.queryCount, s.k, o)
	}
	e.index, e.build, err = s.index(kind)
	return err
}

func startCoder(s *set, e *engine) error {
	g := hnsw.NewGraph[int]()
	if s.metric == vector.L2 {
		g.Distance = hnsw.EuclideanDistance
	}
	saved, err := cached(s.name+".coder", func() ([]byte, error) {
		for row := range s.rows {
			g.Add(hnsw.MakeNode(row, s.base[row*s.dim:][:s.dim]))
		}
		var b bytes.Buffer
		err := g.Export(&b)
		return b.Bytes(), err
	})
	if err != nil {
		return err
	}
	e.run = func(with setting) (float64, []int64, error) {
		g.EfSearch = max(s.k, with.effort)
		return timeQueries(s.queryCount, s.k, func(q int, found []int64) {
			for i, node := range g.Search(s.query(q), s.k) {
				found[i] = int64(node.Key)
			}
		})
	}
	return g.Import(bytes.NewReader(saved))
}

// startPeer runs peer/peer.cpp for e.
func startPeer(s *set, e *engine) error {
	metric := map[vector.Metric]string{vector.Cosine: "ip", vector.L2: "l2"}[s.metric]
	threads := runtime.GOMAXPROCS(0)
	if e.family == "faiss" { // its training takes many times longer if its threads must wait for a core
		threads = 1
	}
	cmd := exec.Command("./peer", e.name, s.name, fmt.Sprint(s.dim), metric, fmt.Sprint(s.k), fmt.Sprint(threads))
	cmd.Env = append(os.Environ(), "OPENBLAS_NUM_THREADS=1")
	cmd.Stderr = os.Stderr
	in, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	pipe, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	out := bufio.NewReader(pipe)
	e.close = func() {
		in.Close()
		_ = cmd.Wait() // a peer that failed has already failed a read
	}
	e.run = func(with setting) (seconds float64, found []int64, err error) {
		fmt.Fprintln(in, with.effort, with.refine, map[bool]int{true: 1}[with.filtered])
		found = make([]int64, s.queryCount*s.k)
		_, err = fmt.Fscan(out, &seconds)
		for i := 0; i < len(found) && err == nil; i++ {
			_, err = fmt.Fscan(out, &found[i])
		}
		return seconds, found, err
	}
	if _, err := fmt.Fscanln(out, &e.build); err != nil {
		return fmt.Errorf("building %s: %w", e.name, err)
	}
	if e.family == "faiss" { // it has one thread, and its indexes share work
		e.build = 0
	}
	line, err := out.ReadString('\n')
	e.instructions = strings.TrimSpace(line)
	return err
}

// engines returns those of a family, not yet started. Faiss's likely winners come first, which cuts short the tuning
// of the others. Its fast scans take no filter.
func (s *set) engines(family string) (list []*engine) {
	start := startPeer
	add := func(e engine) {
		e.family, e.start = family, start
		list = append(list, &e)
	}
	switch family {
	case "trawl":
		start = startTrawl
		for _, kind := range []vector.Kind{vector.HNSW, vector.IVF} {
			add(engine{name: kind.String(), maxEffort: 2048, plain: true, filters: true})
		}
	case "hnswlib":
		add(engine{name: "hnswlib", maxEffort: 2048, plain: true})
	case "faiss":
		for _, name := range s.fastScans {
			add(engine{name: name, maxEffort: 512, refines: []int{4, 8, 2, 16}, plain: true})
		}
		// Under a filter the centroids are much of the work.
		add(engine{name: "IVF64,Flat", maxEffort: 64, filters: true})
		for _, codes := range []string{"Flat", "SQ8"} {
			add(engine{name: codes, maxEffort: 1, filters: true})
			add(engine{name: fmt.Sprint("IVF", s.lists, ",", codes), maxEffort: s.lists, plain: true, filters: true})
			add(engine{name: "HNSW16," + codes, maxEffort: 4096, plain: true, filters: true})
		}
	case "coder":
		start = startCoder
		add(engine{name: "hnsw", maxEffort: 128, plain: true})
	}
	return list
}
