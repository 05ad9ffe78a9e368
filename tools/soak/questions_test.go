package soak

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
)

// The ways in which the cluster can be at fault.
var (
	errWrong    = errors.New("wrong_answers")
	errLost     = errors.New("lost_updates")
	errReturned = errors.New("returned_rows")
	errFailed   = errors.New("failed_requests")
)

const pageSize = 25

var dags = map[string]string{
	"dags/get.json": `{"params": {"keys": {}}, "nodes": [
		{"id": "rows", "op": "get", "table": "items", "keys": "$keys"},
		{"id": "out", "op": "score", "in": "rows", "expr": "rank"}]}`,
	"dags/search.json": fmt.Sprintf(`{"params": {"word": {}, "below": {"type": "int"}}, "nodes": [
		{"id": "out", "op": "search", "table": "items", "field": "title", "text": "$word", "where": "items.rank < $below", "by": "items.rank", "limit": %d}]}`, pageSize),
	"dags/near.json": fmt.Sprintf(`{"params": {"vector": {}, "exact": {}}, "nodes": [
		{"id": "out", "op": "ann", "table": "vectors", "vector": "$vector", "exact": "$exact", "limit": %d}]}`,
		pageSize),
	"dags/related.json": `{"params": {"keys": {}}, "nodes": [
		{"id": "triggers", "op": "items", "ids": "$keys"},
		{"id": "out", "op": "x2i", "in": "triggers", "table": "similar"}]}`,
}

type hit struct {
	ID    string  `trawl:"id"`
	Score float64 `trawl:"score"`
}

func bestFirst(a, b hit) int {
	return cmp.Or(cmp.Compare(b.Score, a.Score), len(a.ID)-len(b.ID), cmp.Compare(a.ID, b.ID))
}

// question is a request, and the judge of its answer from an edition of the source.
type question struct {
	dag    string
	params map[string]any
	judge  func(page []hit, edition int) error
}

func newQuestion(random *rand.Rand, authors map[string]*author) question {
	someKeys := func(table string, most int) (keys []string) {
		for range most {
			keys = append(keys, authors[table].anyKey(random))
		}
		slices.Sort(keys)
		return slices.Compact(keys)
	}
	switch random.IntN(4) {
	case 0:
		keys := someKeys(items, pageSize)
		return question{"get", map[string]any{"keys": keys},
			ranking{history: authors[items].history, score: func(r row) (float64, bool) {
				return float64(r.Rank), slices.Contains(keys, r.ID)
			}}.judge}
	case 1:
		word, below := words[random.IntN(len(words))], random.IntN(1e6)
		return question{"search", map[string]any{"word": word, "below": below},
			ranking{history: authors[items].history, score: func(r row) (float64, bool) {
				return float64(r.Rank), r.Rank < below && strings.Contains(r.Title, word)
			}}.judge}
	case 2:
		vector, exact := randomVector(random), random.IntN(2) == 0
		return question{"near", map[string]any{"vector": vector[:], "exact": exact},
			ranking{authors[vectors].history, func(r row) (score float64, _ bool) {
				for i, x := range vector {
					score -= (x - r.Vector[i]) * (x - r.Vector[i])
				}
				return score, true
			}, !exact}.judge}
	}
	keys := someKeys(similar, 3)
	return question{"related", map[string]any{"keys": keys}, func(page []hit, edition int) error {
		if !isSum(page, authors[similar].history, keys, edition, map[string]float64{}) {
			return fmt.Errorf("%w: it is no sum of the lists", errWrong)
		}
		return nil
	}}
}

// ranking judges a page of a table's best rows.
type ranking struct {
	history
	score       func(row) (score float64, qualifies bool)
	approximate bool // it may miss rows, but must fill the page
}

func (r ranking) judge(page []hit, edition int) error {
	shown := map[string]bool{}
	for _, h := range page {
		scores, _ := r.scores(h.ID, edition)
		switch {
		case !slices.ContainsFunc(r.possible(h.ID), func(s state) bool { return len(s) > 0 }):
			return fmt.Errorf("%w: %s has no row", errReturned, h.ID)
		case shown[h.ID] || !slices.Contains(scores, h.Score):
			return fmt.Errorf("%w: %s should show once at most, with one of the scores %v", errWrong, h.ID, scores)
		}
		shown[h.ID] = true
	}
	if len(page) > pageSize || !slices.IsSortedFunc(page, bestFirst) {
		return fmt.Errorf("%w: the page is too long, or out of order", errWrong)
	}
	for key := range r.history {
		if scores, always := r.scores(key, edition); always && !shown[key] &&
			(len(page) < pageSize || !r.approximate && bestFirst(hit{key, slices.Min(scores)}, page[pageSize-1]) < 0) {
			return fmt.Errorf("%w: %s is missing, with one of the scores %v", errLost, key, scores)
		}
	}
	return nil
}

// scores returns those that a key may have, and whether it qualifies in every possible state.
func (r ranking) scores(key string, edition int) (scores []float64, always bool) {
	for _, s := range r.possible(key) {
		for _, row := range s.in(edition) {
			if score, qualifies := r.score(row); qualifies {
				scores = append(scores, score)
			}
		}
	}
	return scores, len(scores) == len(r.possible(key))
}

// isSum reports whether a page is the sums so far, plus one possible list of each key.
func isSum(page []hit, lists history, keys []string, edition int, sums map[string]float64) bool {
	if len(keys) == 0 {
		var want []hit
		for id, sum := range sums {
			want = append(want, hit{id, sum})
		}
		slices.SortFunc(want, bestFirst)
		return slices.Equal(page, want)
	}
	return slices.ContainsFunc(lists.possible(keys[0]), func(list state) bool {
		more := maps.Clone(sums)
		for _, entry := range list.in(edition) {
			more[entry.Other] += float64(entry.Rank)
		}
		return isSum(page, lists, keys[1:], edition, more)
	})
}
