package server

import (
	"net/http"
	"net/http/pprof"
	profiles "runtime/pprof"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/trawl/trawl/internal/base/fault"
)

func (a *api) trace(w http.ResponseWriter, req *http.Request) error {
	record, err := a.monitor.Traces.Get(req.PathValue("id"))
	if err != nil {
		return err
	}
	return sendJSON(w, http.StatusOK, record)
}

func (a *api) timeline(w http.ResponseWriter, req *http.Request) error {
	record, err := a.monitor.Traces.Get(req.PathValue("id"))
	if err != nil {
		return err
	}
	return sendJSON(w, http.StatusOK, record.Timeline())
}

func (a *api) metrics(w http.ResponseWriter, req *http.Request) error {
	promhttp.HandlerFor(a.monitor.Metrics, promhttp.HandlerOpts{}).ServeHTTP(&timedWriter{ResponseWriter: w}, req)
	return nil
}

func (a *api) profile(w http.ResponseWriter, req *http.Request) error {
	switch name := req.PathValue("profile"); {
	case name == "profile":
		pprof.Profile(w, req)
	case name == "trace":
		pprof.Trace(w, req)
	case profiles.Lookup(name) != nil:
		pprof.Handler(name).ServeHTTP(w, req)
	default:
		return fault.New(fault.NotFound, "there is no profile %.40q; try profile (for CPU), heap, allocs, goroutine or trace", name)
	}
	return nil
}
