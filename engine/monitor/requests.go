package monitor

import (
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/query"
)

var requestBuckets = []float64{.0001, .00025, .0005, .001, .0015, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 10}

// failures are the codes with which a request can end once it has been read.
var failures = []fault.Code{
	fault.BadRequest, fault.NotFound, fault.TooLarge, fault.Overloaded,
	fault.Internal, fault.Unavailable, fault.Timeout,
}

// requestMetrics counts every request, by its DAG.
type requestMetrics struct {
	outcomes, results, degraded, partial *prometheus.CounterVec
	latency                              *prometheus.HistogramVec
	byDAG                                sync.Map // of *dagMetrics
}

// dagMetrics is one DAG's series, looked up once.
type dagMetrics struct {
	failed                                    *prometheus.CounterVec
	ok, full, short, empty, degraded, partial prometheus.Counter
	latency                                   prometheus.Observer
}

func newRequestMetrics(registry prometheus.Registerer) *requestMetrics {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return promauto.With(registry).NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, append(labels, "dag"))
	}
	m := &requestMetrics{
		outcomes: counter("trawl_requests_total",
			"Queries, by ok or the code of their error. Those shed are overloaded.", "code"),
		results:  counter("trawl_results_total", "Outputs returned: empty, short of their node's limit, or full.", "fill"),
		degraded: counter("trawl_degraded_nodes_total", "Optional nodes that failed."),
		partial:  counter("trawl_partial_answers_total", "Answers that lack a shard."),
		latency: promauto.With(registry).NewHistogramVec(prometheus.HistogramOpts{
			Name:    "trawl_request_duration_seconds",
			Help:    "The time from a query that has been read to its encoded answer.",
			Buckets: requestBuckets,
		}, []string{"dag"}),
	}
	m.of(inline)
	return m
}

func (m *requestMetrics) of(dag string) *dagMetrics {
	if known, ok := m.byDAG.Load(dag); ok {
		return known.(*dagMetrics)
	}
	name := strings.Clone(dag) // it may point into a request
	d := &dagMetrics{
		failed:   m.outcomes.MustCurryWith(prometheus.Labels{"dag": name}),
		ok:       m.outcomes.WithLabelValues("ok", name),
		full:     m.results.WithLabelValues("full", name),
		short:    m.results.WithLabelValues("short", name),
		empty:    m.results.WithLabelValues("empty", name),
		degraded: m.degraded.WithLabelValues(name),
		partial:  m.partial.WithLabelValues(name),
		latency:  m.latency.WithLabelValues(name),
	}
	// A series that appears with its first failure would hide that one from rate().
	for _, code := range failures {
		d.failed.WithLabelValues(string(code))
	}
	m.byDAG.Store(name, d)
	return d
}

func (d *dagMetrics) countOutcome(failure *fault.Error) {
	if failure == nil {
		d.ok.Inc()
	} else {
		d.failed.WithLabelValues(string(failure.Code)).Inc()
	}
}

func (d *dagMetrics) countResult(r *query.Result) {
	for i := range r.Outputs {
		switch out := &r.Outputs[i]; {
		case len(out.IDs) == 0:
			d.empty.Inc()
		case out.Short:
			d.short.Inc()
		default:
			d.full.Inc()
		}
	}
	if len(r.Degraded) > 0 {
		d.degraded.Add(float64(len(r.Degraded)))
	}
	if r.Answered < r.Shards {
		d.partial.Inc()
	}
}
