// Package monitor watches a serving node's requests: it counts them for Prometheus,
// logs the notable ones, keeps debug traces, and records a sample. Not a stable API.
package monitor

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/trawl/trawl/dag/remote"
	"github.com/trawl/trawl/engine/internal/trace"
	"github.com/trawl/trawl/engine/node"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/config"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/query/requestlog"
)

// inline is what metrics and logs call every DAG that is not a stored one.
const inline = "inline"

// Monitor is a Querier whose queries are watched.
type Monitor struct {
	node.Querier
	Metrics *prometheus.Registry
	Traces  *trace.Buffer

	node     *node.Node
	settings config.Monitoring
	requests *requestMetrics
	variants *variantMetrics
	log      *requestLog
	recorder *requestlog.Recorder // nil unless requests are recorded
}

// New watches the queries of q, which is n or the proxy that wraps it. The node must have
// been opened with the timings as its Observer.
func New(q node.Querier, n *node.Node, timings *Timings) *Monitor {
	m := &Monitor{
		Querier: q,
		Metrics: prometheus.NewRegistry(), Traces: trace.NewBuffer(n.Config.Monitoring.TraceBytes),
		node: n, settings: n.Config.Monitoring, log: newRequestLog(n.Logger),
	}
	m.requests = newRequestMetrics(m.Metrics)
	m.variants = newVariantMetrics(m.Metrics)
	m.Metrics.MustRegister(timings.operators, timings.queue, statusCollector(q.Status),
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	if n.Served != nil {
		m.Metrics.MustRegister(servedCollector(n.Served.Counts))
	}
	if m.settings.RecordEvery > 0 {
		unrecorded := newLimitedLog(n.Logger, slog.LevelWarn, 1.0/60, 1)
		m.recorder = requestlog.NewRecorder(n.Config.DataDir, m.settings.RecordBytes, func(err error) {
			unrecorded.write("a request could not be recorded", "error", err)
		})
	}
	return m
}

// Close finishes the recording.
func (m *Monitor) Close() {
	if m.recorder != nil {
		m.recorder.Close()
	}
}

// Query is the Querier's, watched. Its errors are *query.LoggedError.
func (m *Monitor) Query(ctx context.Context, request *query.Request, emit func(*query.Result) error) error {
	if request.TraceID == "" {
		request.TraceID = query.NewTraceID()
	}
	record := trace.Record{ID: request.TraceID, Began: time.Now()}
	err := m.Querier.Query(ctx, request, func(r *query.Result) error {
		record.DAG, record.Release = m.dagName(request), r.Release
		if r.Trace != nil {
			record.Nodes = r.Trace.Nodes
		}
		m.requests.of(record.DAG).countResult(r)
		if r.Variant != "" {
			record.Variant = r.Variant
			m.variants.of(request).countResult(r)
		}
		for i := range r.Degraded {
			m.log.degraded(&record, &r.Degraded[i])
		}
		return emit(r)
	})
	return m.end(request, &record, err, m.recorder)
}

// AnswerPeer is the node's AnswerPeer, watched as Query is, but never recorded.
func (m *Monitor) AnswerPeer(ctx context.Context, request *query.Request, fragment *remote.FragmentRequest,
	emit func(*remote.FragmentResult) error,
) error {
	if request.TraceID == "" {
		request.TraceID = query.NewTraceID()
	}
	record := trace.Record{ID: request.TraceID, Began: time.Now()}
	err := m.Querier.AnswerPeer(ctx, request, fragment, func(r *remote.FragmentResult) error {
		record.DAG, record.Release = inline, r.Release
		m.requests.of(inline).countResult(&query.Result{Shards: r.Shards, Answered: r.Answered})
		return emit(r)
	})
	return m.end(request, &record, err, nil)
}

// end logs and counts a request's outcome, and may give it to a recorder.
func (m *Monitor) end(request *query.Request, record *trace.Record, err error, recorder *requestlog.Recorder) error {
	if err != nil {
		record.DAG, record.Error = m.dagName(request), fault.From(err)
		record.Variant = request.Served
		if traced, ok := errors.AsType[*query.TracedError](err); ok {
			record.Nodes = traced.Trace.Nodes
		}
		m.log.failed(record)
		err = &query.LoggedError{Err: err, TraceID: record.ID}
	}
	m.finish(request, record, recorder)
	return err
}

func (m *Monitor) finish(request *query.Request, record *trace.Record, recorder *requestlog.Recorder) {
	took := time.Since(record.Began)
	record.TookMS = float64(took.Microseconds()) / 1000
	if record.Nodes != nil {
		m.Traces.Add(record)
		m.log.traced(record)
	}
	metrics := m.requests.of(record.DAG)
	metrics.countOutcome(record.Error)
	if record.Variant != "" {
		m.variants.of(request).countOutcome(record.Error)
	}
	// Questions put by people are slower by design, and are no sample of the traffic.
	if request.Debug != nil || request.Why != nil || request.Explain || record.Error != nil && refusals[record.Error.Code] {
		return
	}
	metrics.latency.Observe(took.Seconds())
	if record.Variant != "" {
		m.variants.of(request).latency.Observe(took.Seconds())
	}
	if took >= m.settings.SlowRequest {
		m.log.slow(record, request)
	}
	if recorder != nil && rand.IntN(m.settings.RecordEvery) == 0 {
		recorder.Add(request)
	}
}

// refusals are the failures that come at once, and would flatter the latencies.
var refusals = map[fault.Code]bool{
	fault.BadRequest: true, fault.NotFound: true, fault.TooLarge: true, fault.Overloaded: true,
}

// dagName never returns a name that a caller made up.
func (m *Monitor) dagName(request *query.Request) string {
	if request.Name == "" {
		return inline
	}
	if request.DAG == "" { // it failed before the node filled this in
		if _, err := m.node.DAG(request.Name); err != nil {
			return inline
		}
	}
	return request.Name
}
