package proxy

import (
	"runtime"
	"testing"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/wire/fb"
)

func TestReadsPastTheLimitOfTheirDAGQueueAndAreShed(t *testing.T) {
	s := &responder{cluster: new(cluster)}
	admit := func(kind fb.ReadKind, dag string, timeout time.Duration) (*semaphore.Weighted, error) {
		return s.admit(t.Context(), &read{kind: kind, timeout: timeout}, dag)
	}
	var slots *semaphore.Weighted
	for range 4 * runtime.GOMAXPROCS(0) {
		slots = must(admit(fb.ReadKindScan, "heavy", 0))
	}
	_, err := admit(fb.ReadKindScan, "heavy", time.Millisecond)
	wantError(t, err, fault.Overloaded, "shed")
	if shed := s.cluster.shed.Load(); shed != 1 {
		t.Errorf("%d reads count as shed", shed)
	}
	must(admit(fb.ReadKindScan, "light", 0))
	must(admit(fb.ReadKindChain, "heavy", 0))

	go slots.Release(1)
	must(admit(fb.ReadKindScan, "heavy", time.Hour))
}
