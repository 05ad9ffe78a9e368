package words

import (
	"cmp"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"sync"

	"github.com/trawl/trawl/index/internal/blob"
)

const (
	// windowRows is how many rows are scored at a time. Their sums stay in the first-level cache.
	windowRows = 2048
	// roundingSlack keeps a bound safe although it is summed in another order than the scores under it.
	roundingSlack = 1e-9
)

// Visit receives some of a search's rows, ascending, with their scores. It may change both slices but not
// keep them. It returns the score below which it wants no more rows (-Inf for all), and whether to go on.
type Visit func(rows []uint32, scores []float64) (threshold float64, more bool)

// Search passes to visit, in row order, the rows that hold a word of the query, are set in allow (nil allows
// all), and score at least the threshold: at first the one given here, then the latest from visit.
//
// It is block-max MaxScore. In each window of rows, the words whose bounds together stay below the threshold
// cannot make a winner, so their postings are only probed for the rows that the other words bring.
func (ix *Index) Search(scorer *Scorer, allow []uint64, threshold float64, visit Visit) error {
	if allow != nil && len(allow)*64 < len(ix.lengths) {
		return fmt.Errorf("a bitset of %d words cannot hold the %d rows of a text index", len(allow), len(ix.lengths))
	}
	s, _ := searches.Get().(*search)
	defer s.release()
	s.ix = ix
	s.scorer = scorer
	s.allow = allow
	s.openCursors()
	for more := true; more && !s.damaged && s.nextWindow(); {
		if rows, scores := s.scoreWindow(threshold); len(rows) > 0 && !s.damaged {
			threshold, more = visit(rows, scores)
		}
	}
	if s.damaged {
		return errPostings
	}
	return nil
}

// cursor walks the postings of one word.
type cursor struct {
	idf      float64
	first    int // the number of the word's first posting in the index
	rows     []uint32
	blocks   []uint32
	from, to int     // the postings in the current window
	bound    float64 // the most that one of them adds to a score
	below    float64 // the sum of the bounds that come before this one in byBound
	probed   bool    // too weak to bring rows of its own in this window
}

// search is the reusable state of one Search.
type search struct {
	ix      *Index
	scorer  *Scorer
	allow   []uint64
	damaged bool

	cursors    []cursor  // in the query's order, which is the order of every delivered sum
	byBound    []*cursor // those with postings in the window, weakest first
	start, end int       // the window's rows

	sums    [windowRows]float64 // all zero between windows, as is touched
	touched [windowRows / 64]uint64
	rows    [windowRows]uint32
	scores  [windowRows]float64
}

var searches = sync.Pool{New: func() any { return new(search) }}

func (s *search) release() {
	clear(s.cursors)
	s.ix = nil
	s.scorer = nil
	s.allow = nil
	s.damaged = false
	s.cursors = s.cursors[:0]
	s.end = 0
	searches.Put(s)
}

func (s *search) openCursors() {
	ix := s.ix
	for i, word := range s.scorer.words {
		w, ok := ix.words.Find(word)
		if !ok {
			continue
		}
		rows, rowsFit := blob.Slice(ix.postingRows, ix.postingStarts[w], ix.postingStarts[w+1])
		blocks, blocksFit := blob.Slice(ix.blocks, ix.blockStarts[w], ix.blockStarts[w+1])
		if !rowsFit || !blocksFit || len(blocks) != len(rows)/blockPostings*blockSize {
			s.damaged = true
		}
		s.cursors = append(s.cursors, cursor{
			idf: s.scorer.idfs[i], first: int(ix.postingStarts[w]), rows: rows, blocks: blocks,
		})
	}
}

// nextWindow moves to the next window that has postings, and reports whether there is one.
func (s *search) nextWindow() bool {
	start := math.MaxInt
	for i := range s.cursors {
		if c := &s.cursors[i]; c.to < len(c.rows) {
			start = min(start, int(c.rows[c.to]))
		}
	}
	if start < s.end || start >= len(s.ix.lengths) {
		s.damaged = start != math.MaxInt
		return false
	}
	s.start = start - start%64 // so that touched lines up with allow
	s.end = min(s.start+windowRows, len(s.ix.lengths))
	s.byBound = s.byBound[:0]
	for i := range s.cursors {
		c := &s.cursors[i]
		c.from = c.to
		c.to = seek(c.rows, c.to, uint32(s.end))
		if c.from < c.to {
			c.bound = s.bound(c)
			s.byBound = append(s.byBound, c)
		}
	}
	slices.SortFunc(s.byBound, func(a, b *cursor) int { return cmp.Compare(a.bound, b.bound) })
	return true
}

// bound returns the most that a word adds to a score in the window.
func (s *search) bound(c *cursor) float64 {
	from, to := c.from/blockPostings*blockSize, (c.to+blockPostings-1)/blockPostings*blockSize
	if to > len(c.blocks) {
		return c.idf // which no weight reaches
	}
	var bound float64
	for blocks := c.blocks[from:to]; len(blocks) > 0; blocks = blocks[blockSize:] {
		if length := blocks[blockShortestSingle]; length > 0 {
			bound = max(bound, s.scorer.weight(c.idf, 1, length))
		}
		if length := blocks[blockShortestRepeated]; length > 0 {
			bound = max(bound, s.scorer.weight(c.idf, blocks[blockMaxFrequency], length))
		}
	}
	return bound
}

// scoreWindow returns the window's rows that reach the threshold, with their scores.
func (s *search) scoreWindow(threshold float64) ([]uint32, []float64) {
	floor := threshold * (1 - roundingSlack)
	weak, weakSum := 0, 0.0
	for _, c := range s.byBound {
		c.below = weakSum
		c.probed = weakSum+c.bound < floor
		if c.probed {
			weak, weakSum = weak+1, weakSum+c.bound
		}
	}
	if weak == len(s.byBound) {
		return nil, nil
	}
	for i := range s.cursors {
		if c := &s.cursors[i]; !c.probed {
			s.accumulate(c)
		}
	}
	rows, scores := s.collect(floor - weakSum)
	if weak > 0 {
		for _, c := range slices.Backward(s.byBound[:weak]) {
			s.probe(c, rows, scores)
			rows, scores = keep(rows, scores, floor-c.below)
		}
		// The few rows left are summed again in the query's order, so that no bit depends on the threshold.
		clear(scores)
		for i := range s.cursors {
			s.probe(&s.cursors[i], rows, scores)
		}
	}
	return keep(rows, scores, threshold)
}

// accumulate adds a word's weights to the sums of all its allowed rows in the window.
func (s *search) accumulate(c *cursor) {
	ix := s.ix
	start := uint32(s.start)
	size := uint32(s.end - s.start)
	for i, row := range c.rows[c.from:c.to] {
		at := row - start
		if at >= size {
			s.damaged = true
			return
		}
		if s.allow == nil || s.allow[row/64]>>(row%64)&1 == 1 {
			s.sums[at] += s.scorer.weight(c.idf, ix.frequency(c.first+c.from+i), ix.lengths[row])
			s.touched[at/64] |= 1 << (at % 64)
		}
	}
}

// collect empties the sums, and returns the rows whose sum is at least floor.
func (s *search) collect(floor float64) ([]uint32, []float64) {
	n := 0
	for i, word := range &s.touched {
		for ; word != 0; word &= word - 1 {
			at := i*64 + bits.TrailingZeros64(word)
			s.rows[n], s.scores[n] = uint32(s.start+at), s.sums[at]
			if s.sums[at] >= floor {
				n++
			}
			s.sums[at] = 0
		}
	}
	clear(s.touched[:])
	return s.rows[:n], s.scores[:n]
}

// probe adds a word's weights to the scores of those rows that hold it.
func (s *search) probe(c *cursor, rows []uint32, scores []float64) {
	at, postings := c.from, c.rows[:c.to]
	for i, row := range rows {
		at = seek(postings, at, row)
		if at == len(postings) {
			return
		}
		if postings[at] == row {
			scores[i] += s.scorer.weight(c.idf, s.ix.frequency(c.first+at), s.ix.lengths[row])
		}
	}
}

// keep drops the rows that score below floor.
func keep(rows []uint32, scores []float64, floor float64) ([]uint32, []float64) {
	n := 0
	for i, score := range scores {
		rows[n], scores[n] = rows[i], score
		if score >= floor {
			n++
		}
	}
	return rows[:n], scores[:n]
}

// seek returns the first position from at on whose row is at least target, galloping since it is usually near.
func seek(rows []uint32, at int, target uint32) int {
	// Most targets are near. A cache line at a time, and then halving with no branch, mispredicts once.
	for range 16 {
		if at+16 > len(rows) {
			break
		}
		if line := (*[16]uint32)(rows[at:]); line[15] >= target {
			before := func(i int) int { return int((int64(line[i&15]) - int64(target)) >> 63) }
			i := before(7) & 8
			i += before(i+3) & 4
			i += before(i+1) & 2
			return at + i + before(i)&1
		}
		at += 16
	}
	step := 1
	for at+step <= len(rows) && rows[at+step-1] < target {
		at += step
		step *= 2
	}
	for step /= 2; step > 0; step /= 2 {
		if at+step <= len(rows) && rows[at+step-1] < target {
			at += step
		}
	}
	return at
}
