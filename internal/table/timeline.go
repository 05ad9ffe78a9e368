package table

import (
	"math"
	"time"
)

// KeepGrace is how long an Unordered update still finds a row that has passed partition.keep, by the times of the two
// updates. Nodes may apply those in either order, and must come to the same rows.
const KeepGrace = 24 * time.Hour

// Earlier says which partition was the newest before a time. Manifests store it as JSON.
type Earlier struct {
	Before time.Time `json:"before"`
	Newest string    `json:"newest,omitempty"`
}

// Timeline is the newest partition of a table over time. It does not depend on the order of the calls of With.
type Timeline struct {
	Newest  int
	earlier []step // oldest first
}

// step is an Earlier, with microseconds and a partition's number.
type step struct {
	before int64
	newest int
}

// Timeline returns what some files know of the newest partition.
func (p *Partitioning) Timeline(files []Part) Timeline {
	t := Timeline{Newest: p.Newest(files)}
	if len(files) > 0 { // a fold writes the same for every part
		for _, e := range files[0].Earlier {
			t.earlier = append(t.earlier, step{e.Before.UnixMicro(), p.Named(e.Newest)})
		}
	}
	return t
}

// Earlier returns what a file must store for At to hold from a time on.
func (p *Partitioning) Earlier(t Timeline, from time.Time) (earlier []Earlier) {
	for _, s := range t.earlier {
		if before := time.UnixMicro(s.before).UTC(); before.After(from) {
			earlier = append(earlier, Earlier{before, p.Name(s.newest)})
		}
	}
	return earlier
}

// At returns the newest partition at a time, in microseconds since 1970.
func (t Timeline) At(micros int64) int {
	for _, s := range t.earlier {
		if micros < s.before {
			return s.newest
		}
	}
	return t.Newest
}

// With returns the timeline once an update has given a date in a partition, and whether that differs.
func (t Timeline) With(partition int, u *Update) (Timeline, bool) {
	by := int64(math.MinInt64)
	if u.Unordered { // from the next full hour, so that a backfill makes few steps
		by = time.UnixMicro(u.Time).Truncate(time.Hour).Add(time.Hour).UnixMicro()
	}
	if partition <= t.At(by) {
		return t, false
	}
	next := Timeline{Newest: max(t.Newest, partition)}
	for _, s := range t.earlier {
		if s.before < by {
			next.earlier = append(next.earlier, s)
		}
	}
	if u.Unordered {
		next.earlier = append(next.earlier, step{by, t.At(by - 1)})
	}
	for _, s := range t.earlier {
		if s.before > by {
			next.earlier = append(next.earlier, step{s.before, max(s.newest, partition)})
		}
	}
	return next, true
}
