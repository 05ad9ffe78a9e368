package monitor

import (
	"log/slog"
	"time"

	"github.com/trawl/trawl/internal/base/fault"
)

// CallLog writes the notable calls that a shard answers, under their requests' trace ids.
type CallLog struct {
	log  *requestLog
	slow time.Duration
}

// NewCallLog returns a log of the calls that fail, or take as long as slow.
func NewCallLog(logger *slog.Logger, slow time.Duration) *CallLog {
	return &CallLog{newRequestLog(logger), slow}
}

// Note takes one call's outcome. failure is nil if there was none.
func (l *CallLog) Note(traceID, call string, took time.Duration, failure error) {
	if failure != nil {
		cause, log := fault.From(failure), l.log.failures
		if refusals[cause.Code] {
			log = l.log.refusals
		}
		log.write("shard call failed", "trace_id", clipped(traceID), "call", call,
			"code", cause.Code, "error", clipped(cause.Message))
	} else if took >= l.slow {
		l.log.slowness.write("slow shard call", "trace_id", clipped(traceID), "call", call,
			"took_ms", float64(took.Microseconds())/1000)
	}
}
