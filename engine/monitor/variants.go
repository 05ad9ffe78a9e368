package monitor

import (
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/query"
)

// variantMetrics counts the requests of experiments once more, by variant.
type variantMetrics struct {
	outcomes, results *prometheus.CounterVec
	latency           *prometheus.HistogramVec
	byVariant         sync.Map // of *variantSeries, by variantKey
}

type variantKey struct{ experiment, variant string }

// variantSeries is one variant's series, looked up once.
type variantSeries struct {
	outcomes, results *prometheus.CounterVec
	latency           prometheus.Observer
}

func newVariantMetrics(registry prometheus.Registerer) *variantMetrics {
	factory := promauto.With(registry)
	return &variantMetrics{
		outcomes: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "trawl_variant_requests_total", Help: "Queries of an experiment, by ok or the code of their error.",
		}, []string{"dag", "variant", "code"}),
		results: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "trawl_variant_results_total", Help: "Outputs returned by an experiment: empty, short or full.",
		}, []string{"dag", "variant", "fill"}),
		latency: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name: "trawl_variant_duration_seconds", Help: "The time that the queries of an experiment took.",
			Buckets: requestBuckets,
		}, []string{"dag", "variant"}),
	}
}

func (m *variantMetrics) of(request *query.Request) *variantSeries {
	if known, ok := m.byVariant.Load(variantKey{request.Name, request.Served}); ok {
		return known.(*variantSeries)
	}
	key := variantKey{strings.Clone(request.Name), request.Served} // the name may point into the request
	labels := prometheus.Labels{"dag": key.experiment, "variant": key.variant}
	s := &variantSeries{m.outcomes.MustCurryWith(labels), m.results.MustCurryWith(labels), m.latency.With(labels)}
	// A series that appears with its first count would hide that one from rate().
	for _, code := range failures {
		s.outcomes.WithLabelValues(string(code))
	}
	for _, fill := range []string{"empty", "short", "full"} {
		s.results.WithLabelValues(fill)
	}
	m.byVariant.Store(key, s)
	return s
}

func (s *variantSeries) countOutcome(failure *fault.Error) {
	code := "ok"
	if failure != nil {
		code = string(failure.Code)
	}
	s.outcomes.WithLabelValues(code).Inc()
}

func (s *variantSeries) countResult(r *query.Result) {
	for i := range r.Outputs {
		fill := "full"
		if len(r.Outputs[i].IDs) == 0 {
			fill = "empty"
		} else if r.Outputs[i].Short {
			fill = "short"
		}
		s.results.WithLabelValues(fill).Inc()
	}
}
