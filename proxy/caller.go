package proxy

import (
	"sync/atomic"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/rpc/client"
)

// caller is what the calls of all requests share.
type caller struct {
	budget    client.Budget
	latencies [readKinds]client.Latency // by the costliest kind of read in a call

	calls, sent, received, secondTries atomic.Int64 // for the status
}

func mayRetry(err error) bool {
	code := fault.From(err).Code
	return code == fault.Unavailable || code == fault.Internal
}
