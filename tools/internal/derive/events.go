package derive

import (
	"context"
	"iter"
)

// Event is a row of a log.
type Event struct {
	User, Item string
	Time       int64 // in microseconds, if the log has times
	Weight     float64
}

// ReadEvents reads a log as Run does, for other commands. The report tells what was left out.
func ReadEvents(ctx context.Context, o Options) (iter.Seq[Event], *Report, error) {
	report := new(Report)
	log, err := readEvents(ctx, o, new(folder), report)
	if err != nil {
		return nil, nil, err
	}
	return func(yield func(Event) bool) {
		for _, e := range log.events {
			if !yield(Event{log.users.ids[e.user], log.items.ids[e.item], e.time, e.weight}) {
				return
			}
		}
	}, report, nil
}
