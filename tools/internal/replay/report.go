package replay

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/trawl/trawl/tools/internal/load"
)

const worstKept = 5

// Report is a comparison. Requests that fail on the base count only in Failed.
type Report struct {
	Requests int       `json:"requests"`
	Now      time.Time `json:"now"`
	Base     Totals    `json:"base"`
	Changed  Totals    `json:"changed"`

	Identical   int          `json:"identical"`    // the same ids in the same order
	Overlap     float64      `json:"overlap"`      // the mean over requests with a candidate on either side
	Fill        float64      `json:"fill"`         // Changed.Candidates ÷ Base.Candidates
	Slowdown    float64      `json:"slowdown"`     // the ratio of the median latencies
	NewFailures int          `json:"new_failures"` // requests that fail, or degrade, only when changed
	Worst       []Difference `json:"least_overlap"`
	Refusals    []string     `json:"refusals"`

	overlaps        float64
	overlapping     int
	firstNewFailure string
}

// Totals is one side's share of a report.
type Totals struct {
	Label        string  `json:"label"`
	Candidates   int     `json:"candidates"`
	Empty        int     `json:"empty"` // answers with no candidate at all
	Failed       int     `json:"failed"`
	FirstFailure string  `json:"first_failure,omitempty"`
	Warned       int     `json:"warned"` // answers that came with a warning
	FirstWarning string  `json:"first_warning,omitempty"`
	P50          float64 `json:"p50_ms"`
	P99          float64 `json:"p99_ms"`

	latency *load.Histogram
}

// Difference is a request whose answers differ.
type Difference struct {
	Line    int     `json:"line"`
	Overlap float64 `json:"overlap"`
	Base    int     `json:"base_candidates"`
	Changed int     `json:"changed_candidates"`
}

func (r *Report) add(line int, before, after answer) {
	r.Base.addTrouble(line, before)
	r.Changed.addTrouble(line, after)
	if before.outputs == nil {
		return
	}
	if after.trouble != nil && (before.trouble == nil || after.outputs == nil) {
		r.NewFailures++
		r.firstNewFailure = cmp.Or(r.firstNewFailure, fmt.Sprintf("line %d: %v", line, after.trouble))
	}
	if len(before.outputs) == 1 && len(after.outputs) == 1 { // a lone output may be renamed
		before.outputs, after.outputs = unnamed(before.outputs), unnamed(after.outputs)
	}
	d := Difference{Line: line, Base: r.Base.addAnswer(before), Changed: r.Changed.addAnswer(after)}
	if maps.EqualFunc(before.outputs, after.outputs, slices.Equal) {
		r.Identical++
	}
	if d.Base+d.Changed == 0 {
		return
	}
	d.Overlap = float64(inCommon(before.outputs, after.outputs)) / float64(max(d.Base, d.Changed))
	r.overlaps, r.overlapping = r.overlaps+d.Overlap, r.overlapping+1
	if d.Overlap < 1 {
		r.Worst = append(r.Worst, d)
		slices.SortStableFunc(r.Worst, func(a, b Difference) int { return cmp.Compare(a.Overlap, b.Overlap) })
		r.Worst = r.Worst[:min(len(r.Worst), worstKept)]
	}
}

func unnamed(outputs map[string][]string) map[string][]string {
	return map[string][]string{"": slices.Collect(maps.Values(outputs))[0]}
}

func inCommon(before, after map[string][]string) (count int) {
	for node, ids := range before {
		unmatched := map[string]int{}
		for _, id := range ids {
			unmatched[id]++
		}
		for _, id := range after[node] {
			unmatched[id]--
			if unmatched[id] >= 0 {
				count++
			}
		}
	}
	return count
}

func (t *Totals) addTrouble(line int, a answer) {
	if a.warning != "" {
		t.Warned++
		t.FirstWarning = cmp.Or(t.FirstWarning, fmt.Sprintf("line %d: %s", line, a.warning))
	}
	if a.outputs == nil {
		t.Failed++
		t.FirstFailure = cmp.Or(t.FirstFailure, fmt.Sprintf("line %d: %v", line, a.trouble))
	}
}

func (t *Totals) addAnswer(a answer) (candidates int) {
	if a.outputs == nil {
		return 0
	}
	for _, ids := range a.outputs {
		candidates += len(ids)
	}
	t.Candidates += candidates
	if candidates == 0 {
		t.Empty++
	}
	t.latency.Add(a.took)
	return candidates
}

func (r *Report) conclude() {
	for _, t := range []*Totals{&r.Base, &r.Changed} {
		t.P50, t.P99 = t.latency.Milliseconds(50), t.latency.Milliseconds(99)
	}
	const resolution = 0.001
	r.Overlap, r.Fill = r.overlaps/float64(r.overlapping), float64(r.Changed.Candidates)/float64(r.Base.Candidates)
	r.Slowdown = r.Changed.P50 / max(r.Base.P50, resolution)
}

// Thresholds is what a change must meet. A MaxSlowdown of 0 allows any.
type Thresholds struct {
	MinOverlap, MinFill, MaxSlowdown float64
	MaxFailures                      int
}

// Judge fills in Refusals, with a sentence for each threshold that the change fails.
func (r *Report) Judge(t Thresholds) {
	r.Refusals = []string{}
	refuseIf := func(broken bool, format string, args ...any) {
		if broken {
			r.Refusals = append(r.Refusals, fmt.Sprintf(format, args...))
		}
	}
	refuseIf(r.NewFailures > t.MaxFailures, "%d requests newly fail or degrade, above --max-failures %d; "+
		"the first is %s", r.NewFailures, t.MaxFailures, r.firstNewFailure)
	refuseIf(r.Fill < t.MinFill, "fill is %.3f, below --min-fill %v", r.Fill, t.MinFill)
	refuseIf(r.Overlap < t.MinOverlap, "overlap is %.3f, below --min-overlap %v", r.Overlap, t.MinOverlap)
	refuseIf(t.MaxSlowdown > 0 && r.Slowdown > t.MaxSlowdown,
		"the median latency is %.2f times the base's, above --max-slowdown %v", r.Slowdown, t.MaxSlowdown)
}
