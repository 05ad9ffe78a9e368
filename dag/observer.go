package dag

import "time"

// Observer hears how long the parts of some requests took. It must be safe for
// concurrent use.
type Observer interface {
	// Sample reports whether to time the request that is about to run.
	Sample() bool

	// Queued is told how long a timed request waited for its first node to start.
	Queued(wait time.Duration)

	// Ran is told of each node that such a request ran.
	Ran(operator string, took time.Duration)
}
