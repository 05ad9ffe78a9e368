package main

import (
	"slices"
)

const rounds = 5

// goal is a recall to reach.
type goal struct {
	recall   float64
	filtered bool
}

var (
	at95     = goal{recall: 0.95}
	at99     = goal{recall: 0.99}
	filtered = goal{recall: 0.95, filtered: true}
	// byDefault stands for Trawl's default settings, whatever their recall.
	byDefault = goal{}
)

// result is an engine at the least effort that reaches a goal, or at its greatest if none does.
type result struct {
	*engine
	setting
	goal    goal
	recall  float64
	seconds []float64
}

func (r *result) reached() bool { return r.recall >= r.goal.recall }

func (r *result) qps() float64 {
	slices.Sort(r.seconds)
	return queryCount / r.seconds[len(r.seconds)/2]
}

func (s *set) try(e *engine, g goal, with setting) (*result, error) {
	seconds, found, err := e.run(with)
	if err != nil {
		return nil, err
	}
	right := 0
	for i, row := range s.truth[g.filtered] {
		if slices.Contains(found[i/k*k:][:k], int64(row)) {
			right++
		}
	}
	return &result{e, with, g, float64(right) / float64(len(found)), []float64{seconds}}, nil
}

// tune doubles the effort until the goal is reached, and then bisects to within 3%.
func (s *set) tune(e *engine, g goal, refine int) (best *result, err error) {
	low := 0
	for effort := min(8, e.maxEffort); ; low, effort = effort, effort*2 {
		if best, err = s.try(e, g, setting{effort, refine, g.filtered}); err != nil {
			return nil, err
		}
		if best.reached() || effort >= e.maxEffort {
			break
		}
	}
	for best.reached() && best.effort-low > max(1, low/32) {
		r, err := s.try(e, g, setting{(low + best.effort) / 2, refine, g.filtered})
		switch {
		case err != nil:
			return nil, err
		case r.reached():
			best = r
		default:
			low = r.effort
		}
	}
	return best, nil
}

// measure tunes every engine for every goal, and then times them all in turn, several times over.
func (s *set) measure(engines []*engine) (results []*result, err error) {
	for _, g := range []goal{at95, at99, filtered, byDefault} {
		for _, e := range engines {
			some, err := s.contenders(e, g)
			if err != nil {
				return nil, err
			}
			results = append(results, some...)
		}
	}
	for range rounds - 1 {
		for _, r := range results {
			if !r.reached() {
				continue
			}
			seconds, _, err := r.run(r.setting)
			if err != nil {
				return nil, err
			}
			r.seconds = append(r.seconds, seconds)
		}
	}
	return results, nil
}

func (s *set) contenders(e *engine, g goal) (results []*result, err error) {
	switch {
	case g == byDefault && e.family == "trawl":
		r, err := s.try(e, g, setting{})
		return []*result{r}, err
	case g == byDefault, g.filtered && !e.filters, !g.filtered && !e.plain:
		return nil, nil
	}
	refines := e.refines
	if refines == nil {
		refines = []int{0}
	}
	for _, refine := range refines {
		r, err := s.tune(e, g, refine)
		if err != nil {
			return nil, err
		}
		results = append(results, r)
	}
	return results, nil
}
