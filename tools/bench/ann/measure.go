package main

import (
	"cmp"
	"math"
	"slices"

	"github.com/trawl/trawl/tools/bench/report"
)

const (
	rounds = 5
	// hopeless is how many times slower than its engine's best a setting must be for tuning to give it up.
	hopeless = 1.5
)

// goal is a recall@k to reach, or 0 for Trawl's default settings.
type goal struct {
	name     string
	recall   float64
	filtered bool
}

var (
	at95     = goal{name: "0.95", recall: 0.95}
	at99     = goal{name: "0.99", recall: 0.99}
	filtered = goal{name: "0.95, 1% pass", recall: 0.95, filtered: true}
)

// result is an engine at the least effort that reaches a goal, or at the one where tuning gave it up.
type result struct {
	*engine
	setting
	goal    goal
	recall  float64
	seconds []float64 // for one query, in each round
	behind  bool      // so far that it is not timed again
}

func (r *result) reached() bool { return r.recall >= r.goal.recall }

func (r *result) qps() float64 { return 1 / report.Median(r.seconds) }

// recall returns the share of the true rows that were found. Both have k for each query.
func recall[T uint32 | int64](truth []T, found []int64, k int) float64 {
	right := 0
	for i, row := range truth {
		if slices.Contains(found[i/k*k:][:k], int64(row)) {
			right++
		}
	}
	return float64(right) / float64(len(truth))
}

func (s *set) try(e *engine, g goal, with setting) (*result, error) {
	t, err := s.cachedTrial(e, with)
	return &result{engine: e, setting: with, goal: g, recall: t.Recall, seconds: []float64{t.Seconds}}, err
}

// tune finds, to within 3%, the least effort that reaches a goal. It stops at an effort that is too low and yet
// gives fewer than floor queries a second.
func (s *set) tune(e *engine, g goal, refine int, floor float64) (*result, error) {
	var low, high *result
	for effort := min(8, e.maxEffort); ; {
		r, err := s.try(e, g, setting{effort, refine, g.filtered})
		switch {
		case err != nil:
			return nil, err
		case r.reached():
			high = r
		case r.qps() < floor:
			return r, nil
		default:
			low = r
		}
		effort = nextEffort(low, high)
		if effort == 0 || effort > e.maxEffort {
			return cmp.Or(high, low), nil
		}
	}
}

// nextEffort returns what to try after an effort that fell short and one that did not, or 0 if they are close enough.
// One may be nil. The share of rows missed falls about as a power of the effort.
func nextEffort(low, high *result) int {
	switch {
	case high == nil:
		return 2 * low.effort
	case low == nil:
		return high.effort / 2
	}
	step := max(1, low.effort/32)
	if high.effort-low.effort <= step {
		return 0
	}
	missed := func(recall float64) float64 { return math.Log(1.0001 - recall) }
	share := (missed(low.goal.recall) - missed(low.recall)) / (missed(high.recall) - missed(low.recall))
	guess := float64(low.effort) * math.Pow(float64(high.effort)/float64(low.effort), share)
	return max(low.effort+step, min(high.effort-step, int(guess)+1))
}

// measure tunes every engine for every goal, and then times them all in turn, several times over.
func (s *set) measure(engines []*engine, goals []goal) (results []*result, err error) {
	for _, g := range goals {
		some, err := s.contenders(engines, g)
		if err != nil {
			return nil, err
		}
		results = append(results, some...)
	}
	for round := range rounds {
		for _, r := range results {
			if !r.reached() || r.behind {
				continue
			}
			seconds, _, err := r.run(r.setting)
			if err != nil {
				return nil, err
			}
			r.seconds = append(r.seconds[:round], seconds/float64(s.queryCount))
		}
	}
	return results, nil
}

// contenders returns each engine at each k_factor, less the settings that another of Faiss's leaves far behind. An
// engine that has no other keeps its first, to show that it ran.
func (s *set) contenders(engines []*engine, g goal) (results []*result, err error) {
	var fastest float64
	floor := func(e *engine) float64 {
		if e.family != "faiss" {
			return 0
		}
		return fastest / hopeless
	}
	for _, e := range engines {
		if g.filtered && !e.filters || !g.filtered && !e.plain {
			continue
		}
		refines := e.refines
		if refines == nil {
			refines = []int{0}
		}
		for _, refine := range refines {
			r, err := s.tune(e, g, refine, floor(e))
			if err != nil {
				return nil, err
			}
			results = append(results, r)
			if e.family == "faiss" && r.reached() {
				fastest = max(fastest, r.qps())
			}
		}
	}
	shown := map[*engine]bool{}
	for _, r := range results {
		r.behind = r.qps() < floor(r.engine)
		shown[r.engine] = shown[r.engine] || !r.behind
	}
	return slices.DeleteFunc(results, func(r *result) bool {
		needless := shown[r.engine] && r.behind
		shown[r.engine] = true
		return needless
	}), nil
}
