package words

import (
	"fmt"
	"math"
	"slices"
)

// BM25's constants: how soon repeats stop counting, and how much a row's length matters.
const (
	saturation   = 1.2
	lengthWeight = 0.75
)

// Stats holds what BM25 needs to know about a whole table for one query. Each number is a sum over parts.
type Stats struct {
	Rows     int64   // rows that have words
	Length   int64   // words in those rows, with repeats
	WordRows []int64 // for each word of the query, the rows that hold it
}

// Scorer gives BM25 scores for one query. It is safe for concurrent use.
type Scorer struct {
	words      []string
	idfs       []float64
	meanLength float64
	once       [64]float64 // by length, the share of a word that a short row holds once: most postings are such
}

// NewScorer prepares a query, which comes from Distinct. In a table with no words yet, the mean length counts as 1.
func NewScorer(query []string, stats Stats) (*Scorer, error) {
	if len(stats.WordRows) != len(query) {
		return nil, fmt.Errorf("a query of %d words came with statistics for %d", len(query), len(stats.WordRows))
	}
	s := &Scorer{words: query, idfs: make([]float64, len(query)), meanLength: 1}
	if stats.Rows > 0 && stats.Length > 0 {
		s.meanLength = float64(stats.Length) / float64(stats.Rows)
	}
	for length := range s.once {
		s.once[length] = s.share(1, uint32(length))
	}
	for i, n := range stats.WordRows {
		if n < 0 || n > stats.Rows {
			return nil, fmt.Errorf("the statistics have %q in %d of %d rows", query[i], n, stats.Rows)
		}
		s.idfs[i] = math.Log(1 + (float64(stats.Rows-n)+0.5)/(float64(n)+0.5))
	}
	return s, nil
}

// weight is what one word adds to the score of a row of that length. The conversions, here and in share,
// forbid fused multiply-adds, which would round differently from one machine or call site to another.
func (s *Scorer) weight(idf float64, frequency, length uint32) float64 {
	if frequency == 1 && length < uint32(len(s.once)) {
		return float64(idf * s.once[length])
	}
	return float64(idf * s.share(float64(frequency), length))
}

// share is the part of its idf that a word earns by occurring f times.
func (s *Scorer) share(f float64, length uint32) float64 {
	return f / (f + float64(saturation*(1-lengthWeight+lengthWeight*float64(length)/s.meanLength)))
}

// Score returns, to the bit, the score that Search gives a row with this text in a field of no language, and
// whether it holds a word of the query.
func (s *Scorer) Score(text string) (score float64, matches bool) {
	var terms []string
	(*Language)(nil).Terms(text, func(term string) { terms = append(terms, term) })
	slices.Sort(terms)
	score = s.scoreTerms(terms, len(terms))
	return score, score > 0
}
