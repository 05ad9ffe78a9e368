package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/trawl/trawl/engine/monitor"
	"github.com/trawl/trawl/engine/node"
	"github.com/trawl/trawl/internal/config"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/tools/bench/report"
	"github.com/trawl/trawl/tools/bench/workload"
)

const (
	blockRequests = 20
	scrapeEvery   = 15 * time.Second
)

// switchable is a node in this process whose monitoring can be turned off.
type switchable struct {
	*monitor.Timings
	on      bool
	plain   *node.Node
	watched *monitor.Monitor
	trawl   *trawlSide
}

func (s *switchable) Sample() bool { return s.on && s.Timings.Sample() }

// metrics measures what monitoring adds to a feed. Two servers differ by more than that from
// round to round, so one node takes turns with and without it, in short blocks of the same users.
// The requests cross no network, whose CPU would only make the share smaller.
func (b *bench) metrics(ctx context.Context) error {
	dir, errDir := os.MkdirTemp("", "trawl-bench-metrics")
	defer os.RemoveAll(dir)
	log, errLog := os.Create(filepath.Join(dir, "log"))
	cfg, errConfig := config.Load(b.trawl.Config())
	if err := errors.Join(errDir, errLog, errConfig); err != nil {
		return err
	}
	defer log.Close()
	cfg.DataDir = dir
	s := &switchable{Timings: monitor.NewTimings(), trawl: b.trawl}
	var err error
	s.plain, err = node.Open(ctx, node.Options{
		Config: cfg, Role: node.OneShot, Observer: s, Logger: slog.New(slog.NewTextHandler(log, nil)),
	})
	if err != nil {
		return err
	}
	defer s.plain.Close()
	s.watched = monitor.New(s.plain, s.plain, s.Timings)
	defer s.watched.Close()

	var plain, shares []float64
	for began := time.Now(); time.Since(began) < 5*b.round; {
		off, on, err := s.turns(ctx, len(shares))
		if err != nil {
			return err
		}
		plain, shares = append(plain, off.Seconds()/(2*blockRequests)), append(shares, float64(on)/float64(off)-1)
	}
	scrape, share := s.scrape(), report.Median(shares)
	b.out.Row("metrics and logging", "CPU ms a request without", "share added", "(standard error)", "CPU ms a scrape")
	b.out.Row(fmt.Sprint(len(shares), " turns"), fmt.Sprintf("%.3f",
		1000*report.Median(plain)), fmt.Sprintf("%.4f", share),
		fmt.Sprintf("(%.4f)", errorOfMedian(shares)), workload.Milliseconds(scrape))
	b.out.Row()
	b.out.Figure("metrics_overhead", share+float64(scrape)/float64(scrapeEvery)) // as if one core served
	return nil
}

// turns runs one block off, on, on and off, or the reverse, after a run that warms the caches.
func (s *switchable) turns(ctx context.Context, turn int) (off, on time.Duration, err error) {
	outer := turn%2 == 0
	for i, watched := range []bool{!outer, outer, !outer, !outer, outer} {
		s.on = watched
		began := ownCPU()
		if err := s.block(ctx, turn*blockRequests); err != nil {
			return 0, 0, err
		}
		if took := ownCPU() - began; i > 0 && watched {
			on += took
		} else if i > 0 {
			off += took
		}
	}
	return off, on, nil
}

func (s *switchable) block(ctx context.Context, firstUser int) error {
	ask := s.plain.Query
	if s.on {
		ask = s.watched.Query
	}
	for n := range blockRequests {
		params := map[string]any{"user": s.trawl.User(firstUser + n), "nprobe": s.trawl.caller.Search.Effort}
		if err := ask(ctx, &query.Request{Name: workload.Feed, Params: params, Timeout: workload.LongTimeout},
			func(*query.Result) error { return nil }); err != nil {
			return err
		}
	}
	return nil
}

func (s *switchable) scrape() time.Duration {
	const scrapes = 20
	request := httptest.NewRequest(http.MethodGet, "/metrics", nil)
	request.Header.Set("Accept-Encoding", "gzip")
	began := ownCPU()
	for range scrapes {
		promhttp.HandlerFor(s.watched.Metrics, promhttp.HandlerOpts{}).ServeHTTP(httptest.NewRecorder(), request)
	}
	return (ownCPU() - began) / scrapes
}

// ownCPU is finer than workload.OwnUsage, which counts clock ticks.
func ownCPU() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only on wrong arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// errorOfMedian estimates it from the median deviation, as for normal samples.
func errorOfMedian(samples []float64) float64 {
	middle, deviations := report.Median(samples), make([]float64, len(samples))
	for i, sample := range samples {
		deviations[i] = math.Abs(sample - middle)
	}
	return 1.858 * report.Median(deviations) / math.Sqrt(float64(len(samples)))
}
