package dag

import (
	"cmp"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/trawl/trawl/dag/internal/sched"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/limits"
)

// share is what the requests of one stored DAG have in common, or those of all inline DAGs: a caller could
// otherwise claim more of the workers by varying its text.
type share struct {
	workers *sched.Share // nil under a benchmark's scheduler
	stored  bool

	rate    *rate.Limiter // nil for no limit
	tooMany error

	finishing atomic.Bool // a compilation goes on after its request
}

type shares struct {
	scheduler *sched.Grouped
	settings  map[string]limits.Share
	inline    *share
	stored    sync.Map // by name
}

func newShares(scheduler *sched.Grouped, settings map[string]limits.Share) *shares {
	s := &shares{scheduler: scheduler, settings: settings}
	s.inline = s.newShare(limits.Inline, false)
	return s
}

// of takes the name of a stored DAG that exists, or none.
func (s *shares) of(name string) *share {
	if name == "" {
		return s.inline
	}
	found, ok := s.stored.Load(name)
	if !ok {
		found, _ = s.stored.LoadOrStore(strings.Clone(name), s.newShare(name, true))
	}
	return found.(*share)
}

func (s *shares) newShare(name string, stored bool) *share {
	settings, made := s.settings[name], &share{stored: stored}
	if s.scheduler != nil {
		made.workers = s.scheduler.NewShare(cmp.Or(settings.Weight, 1))
	}
	if settings.Rate > 0 {
		made.rate = rate.NewLimiter(rate.Limit(settings.Rate), settings.Rate)
		made.tooMany = fault.New(fault.Overloaded,
			"the DAG is past its rate of %d requests a second (shares.%s.rate)", settings.Rate, name)
	}
	return made
}

func (s *share) checkRate(now time.Time) error {
	if s.rate != nil && !s.rate.AllowN(now, 1) {
		return s.tooMany
	}
	return nil
}
