package monitor

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/trawl/trawl/engine/internal/trace"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/query"
)

// limitedLog writes so many lines a second. The next line counts those left out.
type limitedLog struct {
	logger  *slog.Logger
	level   slog.Level
	limiter *rate.Limiter
	leftOut atomic.Int64
}

func newLimitedLog(logger *slog.Logger, level slog.Level, perSecond rate.Limit, burst int) *limitedLog {
	return &limitedLog{logger: logger, level: level, limiter: rate.NewLimiter(perSecond, burst)}
}

func (l *limitedLog) write(message string, attributes ...any) {
	if !l.limiter.AllowN(time.Now(), 1) {
		l.leftOut.Add(1)
		return
	}
	if leftOut := l.leftOut.Swap(0); leftOut > 0 {
		attributes = append(attributes, "left_out", leftOut)
	}
	l.logger.Log(context.Background(), l.level, message, attributes...)
}

// requestLog has an allowance for each kind of line, so that a flood of one hides no other.
type requestLog struct{ refusals, failures, degradations, slowness, traces *limitedLog }

func newRequestLog(logger *slog.Logger) *requestLog {
	const perSecond, burst = 2, 20
	return &requestLog{
		refusals:     newLimitedLog(logger, slog.LevelInfo, perSecond, burst),
		failures:     newLimitedLog(logger, slog.LevelError, perSecond, burst),
		degradations: newLimitedLog(logger, slog.LevelWarn, perSecond, burst),
		slowness:     newLimitedLog(logger, slog.LevelWarn, perSecond, burst),
		traces:       newLimitedLog(logger, slog.LevelInfo, 200, 5000), // a line for each node
	}
}

// clipped is a caller's text, cut short if its line is written.
type clipped string

func (c clipped) LogValue() slog.Value { return slog.StringValue(fmt.Sprintf("%.500s", string(c))) }

// params is a request's parameters, encoded only if their line is written.
type params map[string]any

func (p params) LogValue() slog.Value {
	text, err := json.Marshal(p)
	if err != nil {
		return slog.AnyValue(err)
	}
	return clipped(text).LogValue()
}

// variantOf is empty, and so left out of its line, unless the request is an experiment's.
func variantOf(r *trace.Record) slog.Attr {
	if r.Variant == "" {
		return slog.Attr{}
	}
	return slog.String("variant", r.Variant)
}

func blame(r *trace.Record, cause *fault.Error) []any {
	return []any{"trace_id", r.ID, "dag", r.DAG, variantOf(r), "node", clipped(cause.Node),
		"code", cause.Code, "error", clipped(cause.Message)}
}

func (l *requestLog) failed(r *trace.Record) {
	if refusals[r.Error.Code] {
		l.refusals.write("request refused", blame(r, r.Error)...)
	} else {
		l.failures.write("request failed", blame(r, r.Error)...)
	}
}

func (l *requestLog) degraded(r *trace.Record, cause *fault.Error) {
	l.degradations.write("optional node failed", blame(r, cause)...)
}

func (l *requestLog) slow(r *trace.Record, request *query.Request) {
	l.slowness.write("slow request", "trace_id", r.ID, "dag", r.DAG, variantOf(r), "release", r.Release,
		"took_ms", r.TookMS, "params", params(request.Params))
}

func (l *requestLog) traced(r *trace.Record) {
	for _, n := range r.Nodes {
		l.traces.write("trace", "trace_id", r.ID, "dag", r.DAG, variantOf(r), "node", clipped(n.ID), "op", n.Op,
			"status", n.Status, "count", n.Count,
			"wait_us", int(n.WaitUS), "took_us", int(n.EndUS-n.StartUS), "member", n.Member)
	}
}
