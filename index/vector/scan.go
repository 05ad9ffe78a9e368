package vector

import (
	"math"
	"slices"

	"github.com/trawl/trawl/index/internal/rank"
	"github.com/trawl/trawl/internal/base/simd"
)

// batchRows is the most rows that a scan handles between looks at Stop.
const batchRows = 1024 + simd.BitsRoom

// batches yields the allowed rows, roughly in order.
func (s *search) batches(yield func(rows []uint32) bool) {
	if s.allow == nil {
		s.everyRow(yield)
		return
	}
	if s.listed != nil {
		for rows := range slices.Chunk(s.listed.rows, batchRows) {
			if s.stop.Now() || !yield(rows) {
				break
			}
		}
		return
	}
	words := s.allow[:min(len(s.allow), (s.rows+63)/64)]
	for at := 0; at < len(words) && !s.stop.Now(); {
		count, read := simd.SetBits(words[at:], uint32(64*at), s.batch[:])
		rows := s.batch[:count]
		at += read
		if 64*at > s.rows && words[at-1]>>(s.rows%64) != 0 {
			rows = slices.DeleteFunc(rows, func(row uint32) bool { return int(row) >= s.rows })
		}
		if !yield(rows) {
			return
		}
	}
}

func (s *search) everyRow(yield func(rows []uint32) bool) {
	for first := 0; first < s.rows && !s.stop.Now(); first += batchRows {
		rows := s.batch[:min(batchRows, s.rows-first)]
		for i := range rows {
			rows[i] = uint32(first + i)
		}
		if !yield(rows) {
			return
		}
	}
}

// scanExact scores every allowed row.
func (s *search) scanExact() {
	s.hits = s.hits[:0]
	last := Hit{Score: math.Inf(-1)}
	for rows := range s.batches {
		s.scorer.ScoreRows(s.vectors, rows, s.scores[:])
		s.work.Rescored += len(rows)
		for i, row := range rows {
			hit := Hit{row, s.scores[i]}
			if last.beats(hit) {
				continue
			}
			s.hits = append(s.hits, hit)
			if len(s.hits) >= 2*s.k {
				s.keepBest()
				last = s.hits[s.k-1]
			}
		}
	}
	s.keepBest()
}

// scanCodes returns the depth allowed rows whose codes are nearest, sorted.
func (s *search) scanCodes(depth int) []rank.Key {
	s.top.Reset(depth)
	if s.scanPacked() {
		return s.top.Keys()
	}
	for rows := range s.batches {
		s.codes.Distances(&s.query, rows, s.distances[:])
		s.work.Codes += len(rows)
		s.top.Offer(s.distances[:], rows)
	}
	return s.top.Keys()
}
