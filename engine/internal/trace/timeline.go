package trace

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/trawl/trawl/internal/query"
)

// Timeline is a trace in Chrome's trace-event format.
type Timeline struct {
	Events []Event `json:"traceEvents"`
}

// Event is a node's run (phase X), or the name of a process or thread (phase M).
type Event struct {
	Name     string         `json:"name"`
	Category string         `json:"cat,omitempty"`
	Phase    string         `json:"ph"`
	StartUS  float64        `json:"ts"`
	TookUS   float64        `json:"dur"`
	Process  int            `json:"pid"`
	Thread   int            `json:"tid"`
	Args     map[string]any `json:"args"`
}

type lane struct{ member, name string }

// drawing is a timeline under way.
type drawing struct {
	Timeline
	processes map[string]int
	threads   map[lane]int
	busyUntil map[lane]float64
}

// Timeline draws each member as a process, and each of its workers as a thread.
func (r *Record) Timeline() Timeline {
	d := drawing{Timeline{[]Event{}}, map[string]int{}, map[lane]int{}, map[lane]float64{}}
	byStart := func(a, b query.NodeTrace) int { return cmp.Compare(a.StartUS, b.StartUS) }
	for _, n := range slices.SortedStableFunc(slices.Values(r.Nodes), byStart) {
		args := map[string]any{"op": n.Op, "status": n.Status, "count": n.Count, "wait_us": n.WaitUS}
		if n.Error != nil {
			args["error"] = n.Error.Message
		}
		process, thread := d.numbers(d.laneOf(n))
		d.Events = append(d.Events, Event{n.ID, n.Op, "X", n.StartUS, n.EndUS - n.StartUS, process, thread, args})
	}
	return d.Timeline
}

// laneOf spreads the nodes that waited on the network, as a lane's events may not overlap.
func (d *drawing) laneOf(n query.NodeTrace) lane {
	switch {
	case n.Status == query.StatusNotRun:
		return lane{n.Member, "not run"}
	case n.Worker >= 0:
		return lane{n.Member, fmt.Sprint("worker ", n.Worker)}
	}
	for i := 0; ; i++ {
		if l := (lane{n.Member, fmt.Sprint("network ", i)}); d.busyUntil[l] <= n.StartUS {
			d.busyUntil[l] = n.EndUS
			return l
		}
	}
}

// numbers names a lane and its member when it first meets them.
func (d *drawing) numbers(l lane) (process, thread int) {
	name := func(kind, name string) {
		d.Events = append(d.Events, Event{
			Name: kind, Phase: "M", Process: d.processes[l.member], Thread: d.threads[l],
			Args: map[string]any{"name": name},
		})
	}
	if d.processes[l.member] == 0 {
		d.processes[l.member] = len(d.processes) + 1
		name("process_name", cmp.Or(l.member, "this node"))
	}
	if d.threads[l] == 0 {
		d.threads[l] = len(d.threads) + 1
		name("thread_name", l.name)
	}
	return d.processes[l.member], d.threads[l]
}
