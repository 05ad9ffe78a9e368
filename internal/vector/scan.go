package vector

import (
	"math"
	"math/bits"
	"slices"

	"github.com/trawl/trawl/internal/vector/rank"
)

// batchRows is about how many rows a scan handles between looks at Stop.
const batchRows = 512

// batches yields the allowed rows in order.
func (s *search) batches(yield func(rows []uint32) bool) {
	words, allow := (s.rows+63)/64, s.allow
	if allow != nil {
		words = min(words, len(allow))
	}
	for w := 0; w < words && !s.stop.Now(); {
		count := 0
		for ; w < words && count < batchRows; w++ {
			word := uint64(math.MaxUint64)
			if allow != nil {
				word = allow[w]
			}
			for ; word != 0; word &= word - 1 {
				s.batch[count] = uint32(w*64 + bits.TrailingZeros64(word))
				count++
			}
		}
		for count > 0 && int(s.batch[count-1]) >= s.rows {
			count--
		}
		if !yield(s.batch[:count]) {
			return
		}
	}
}

// scanExact scores every allowed row. Rows come in order, so one that ties with the k-th hit loses.
func (s *search) scanExact() {
	s.hits = s.hits[:0]
	floor := math.Inf(-1)
	for rows := range s.batches {
		s.scorer.ScoreRows(s.vectors, rows, s.scores[:])
		for i, row := range rows {
			if s.scores[i] <= floor {
				continue
			}
			if s.hits = append(s.hits, Hit{row, s.scores[i]}); len(s.hits) >= 2*s.k {
				s.keepBest()
				floor = s.hits[s.k-1].Score
			}
		}
	}
	s.keepBest()
}

// scanCodes returns the depth allowed rows whose codes are nearest, sorted.
func (s *search) scanCodes(depth int) []rank.Key {
	s.top.Reset(depth)
	for rows := range s.batches {
		s.codes.Distances(&s.query, rows, s.distances[:])
		s.top.Offer(s.distances[:], rows)
	}
	keys := s.top.Keys()
	slices.Sort(keys)
	return keys
}
