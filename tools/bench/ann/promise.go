package main

import (
	"slices"

	"github.com/trawl/trawl/index/vector"
	"github.com/trawl/trawl/internal/base/parallel"
)

// Trawl promises a recall@20 at default settings. Fewer queries check it, since their exact answers are not cached.
const (
	promiseK       = 20
	promiseQueries = 100
)

// farHalf is a filter that is correlated with the vectors: it passes the half of the rows least like the first.
func (s *set) farHalf() vector.Options {
	scorer, scores := vector.NewScorer(s.metric, s.base[:s.dim]), make([]float64, s.rows)
	for row := range scores {
		scores[row] = scorer.Score(s.base[row*s.dim:][:s.dim])
	}
	median := slices.Sorted(slices.Values(scores))[s.rows/2]
	o := vector.Options{Allow: make([]uint64, len(s.allow))}
	for row, score := range scores {
		if score < median {
			o.Allow[row/64] |= 1 << (row % 64)
			o.Allowed++
		}
	}
	return o
}

// checkPromise runs each of Trawl's indexes at its default settings, with no filter and with a correlated one.
func (s *set) checkPromise(engines []*engine) (results []*result, err error) {
	for i, o := range []vector.Options{{}, s.farHalf()} {
		g := goal{name: []string{"defaults, k=20", "defaults, k=20, correlated filter"}[i]}
		var truth []int64
		for _, e := range engines {
			if e.index == nil {
				continue
			}
			if truth == nil {
				truth = s.exact(e.index, promiseQueries, promiseK, o)
			}
			seconds, found, err := s.timeTrawl(e.index, promiseQueries, promiseK, o)
			if err != nil {
				return nil, err
			}
			results = append(results, &result{
				engine: e, goal: g, recall: recall(truth, found, promiseK), seconds: []float64{seconds / promiseQueries},
			})
		}
	}
	return results, nil
}

// exact returns the true k rows for each of the first count queries.
func (s *set) exact(x *vector.Index, count, k int, o vector.Options) []int64 {
	o.Exact = true
	truth := make([]int64, count*k)
	var pool parallel.Pool
	pool.For(pool.Workers(), count, func(_, q int) {
		hits, _ := x.Search(s.query(q), k, o, nil)
		for i, hit := range hits {
			truth[q*k+i] = int64(hit.Row)
		}
	})
	return truth
}
