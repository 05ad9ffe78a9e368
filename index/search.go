package index

import (
	"math"
	"math/bits"
	"slices"
	"sort"

	"github.com/trawl/trawl/index/internal/part"
	"github.com/trawl/trawl/index/internal/words"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

// A search judges its rows in blocks, which start small as it may need only a few.
const smallestBlock, largestBlock = 16, 1024

// searcher is one call of Search. It is also the table.Block that the judge sees.
type searcher struct {
	rowFilter
	call    *table.Call
	query   *table.Search
	best    best
	scratch *arena.Arena // reset with each block

	expiry     part.Expiry
	passedOver int

	blockSlots  []uint32
	blockScores []float64
	blockSize   int
	located     located // of the block, once a field of it has been read
}

var searchers = arena.NewKind[searcher]()

func (t kv) Search(c *table.Call, q *table.Search) ([]table.Hit, error) {
	if q.HasText && !slices.Contains(t.schema.TextFields, q.Field) {
		return nil, fault.Bad("searching for text needs a text field that is listed under invert")
	}
	k := min(q.K, int(t.rowCount))
	if k <= 0 {
		return nil, nil
	}
	s := searchers.New(c.Arena)
	*s = searcher{
		rowFilter: t.newRowFilter(q.Where), call: c, query: q, scratch: arena.Get(),
		expiry:      t.schema.ExpiryAtMicros(c.Time),
		best:        best{ranking{t.Snapshot, c.IDs}, arena.Dirty[scored](c.Arena, k)[:0]},
		blockSlots:  arena.Dirty[uint32](c.Arena, largestBlock)[:0],
		blockScores: arena.Dirty[float64](c.Arena, largestBlock)[:0],
		blockSize:   min(max(k, smallestBlock), largestBlock),
	}
	defer s.scratch.Release()
	search := s.searchAll
	if q.HasText {
		search = s.searchText
	}
	if err := search(); err != nil {
		return nil, err
	}
	s.best.sort(s.best.rows)
	return s.best.hits(c.Arena, s.best.rows), nil
}

func (s *searcher) searchAll() error {
	tests := 0
	if s.query.Rescores {
		tests = s.slotCount()
	} else if after := s.query.After; after != nil && after.Score < 1 {
		return nil
	}
	if err := s.expect(tests); err != nil {
		return err
	}
	for _, p := range s.parts {
		if err := s.walk(p.first+s.firstRow(p), p.first+uint32(p.Rows), true); err != nil {
			return err
		}
	}
	return s.walk(s.partSlots, uint32(s.slotCount()), false)
}

// firstRow skips the rows that After rules out when all score 1.
func (s *searcher) firstRow(p *heldPart) uint32 {
	after := s.query.After
	if after == nil || s.query.Rescores || after.Score > 1 {
		return 0
	}
	return uint32(sort.Search(p.Rows, func(row int) bool {
		return ids.Compare(s.key(s.call.IDs, p.first+uint32(row)), after.ID) > 0
	}))
}

// walk offers a range of slots with the score 1. If their keys are in order and scores stay, it ends at the first
// that is too late to be wanted.
func (s *searcher) walk(from, to uint32, inOrder bool) error {
	for slot := s.nextCandidate(from); slot < to; slot = s.nextCandidate(slot + 1) {
		if row := (scored{slot, 1}); s.mayWin(row) {
			if err := s.offer(row); err != nil {
				return err
			}
		} else if inOrder {
			break
		}
	}
	return s.flush()
}

// nextCandidate returns the first slot from one on that the filter is not known to refuse.
func (s *searcher) nextCandidate(slot uint32) uint32 {
	if s.bits == nil {
		return slot
	}
	for set := s.bits.Bits; int(slot/64) < len(set); slot += 64 - slot%64 {
		if word := set[slot/64] >> (slot % 64); word != 0 {
			return slot + uint32(bits.TrailingZeros64(word))
		}
	}
	return noSlot
}

func (s *searcher) searchText() error {
	query := words.Distinct(s.query.Text)
	if len(query) == 0 {
		return nil
	}
	scorer, err := s.scorer(s.query, query)
	if err != nil {
		return err
	}
	if err := s.expect(0); err != nil {
		return err
	}
	for _, p := range s.parts {
		if err := s.searchPostings(p, scorer); err != nil {
			return err
		}
	}
	return s.searchUnindexed(scorer, query)
}

func (s *searcher) threshold() float64 {
	if s.query.Rescores {
		return math.Inf(-1)
	}
	return s.best.floor()
}

func (s *searcher) searchPostings(p *heldPart, scorer *words.Scorer) error {
	var allow []uint64
	if s.bits != nil {
		allow = p.bitsOf(s.bits.Bits)
	}
	var failure error
	text := &p.Texts[s.query.Field]
	err := text.Search(scorer, allow, s.threshold(), func(rows []uint32, scores []float64) (float64, bool) {
		for i := 0; i < len(rows) && failure == nil; i++ {
			if row := (scored{p.first + rows[i], scores[i]}); s.mayWin(row) && s.rowAt(row.slot).indexed() {
				failure = s.offer(row)
			}
		}
		if failure == nil {
			failure = s.flush()
		}
		return s.threshold(), failure == nil
	})
	if err != nil {
		return err
	}
	return failure
}

func (s *searcher) searchUnindexed(scorer *words.Scorer, query []string) error {
	signatures := arena.Make[signature](s.call.Arena, len(query))
	for i, word := range query {
		signatures[i].add(word)
	}
	for i := range s.unindexed {
		r := &s.unindexed[i]
		if !r.words.mayHoldAny(signatures) || !s.isLatest(i) {
			continue
		}
		score, matches := scorer.Score(s.rowAt(r.slot).field(nil, s.query.Field).Str())
		err := spend(s.call, 0)
		if row := (scored{r.slot, score}); err == nil && matches && s.mayWin(row) {
			err = s.offer(row)
		}
		if err != nil {
			return err
		}
	}
	return s.flush()
}

func (s *searcher) mayWin(row scored) bool { return s.query.Rescores || s.best.wants(row) }

func (s *searcher) isAfter(row scored) bool {
	after := s.query.After
	return after == nil || row.score < after.Score ||
		row.score == after.Score && ids.Compare(s.key(s.call.IDs, row.slot), after.ID) > 0
}

func (s *searcher) offer(row scored) error {
	if s.expiry.Field >= 0 && s.rowAt(row.slot).expired(&s.expiry) {
		return s.passOver()
	}
	s.blockSlots = append(s.blockSlots, row.slot)
	s.blockScores = append(s.blockScores, row.score)
	if len(s.blockSlots) < s.blockSize {
		return nil
	}
	s.blockSize = min(2*s.blockSize, largestBlock)
	return s.flush()
}

// passOver watches the deadline, which no flush does while only expired rows are met.
func (s *searcher) passOver() error {
	s.passedOver++
	if s.passedOver%meterEvery != 0 {
		return nil
	}
	return spend(s.call, 0)
}

// flush takes the block through the filter and the judge. Only rows that pass the filter count as entries read,
// so that the limit does not depend on what the cache holds.
func (s *searcher) flush() error {
	if err := s.expect(len(s.blockSlots)); err != nil {
		return err
	}
	s.scratch.Reset()
	n := 0
	for i, slot := range s.blockSlots {
		s.blockSlots[n], s.blockScores[n] = slot, s.blockScores[i]
		if (s.query.Rescores || s.isAfter(scored{slot, s.blockScores[i]})) && s.passes(s.scratch, slot) {
			n++
		}
	}
	s.blockSlots = s.blockSlots[:n]
	s.blockScores = s.blockScores[:n]
	s.located = located{}
	if s.query.Judge != nil && n > 0 {
		if err := s.query.Judge(s, s.blockScores); err != nil {
			return err
		}
	}
	for i, slot := range s.blockSlots {
		if row := (scored{slot, s.blockScores[i]}); !math.IsNaN(row.score) && s.isAfter(row) {
			s.best.offer(row)
		}
	}
	s.blockSlots, s.blockScores = s.blockSlots[:0], s.blockScores[:0]
	return spend(s.call, n)
}

func (s *searcher) Handles(c *table.Call) []ids.Handle {
	return s.handles(s.scratch, c.IDs, s.blockSlots)
}

func (s *searcher) Field(_ *table.Call, field int) value.Column {
	if s.located.found == nil {
		s.located = s.locate(s.scratch, s.blockSlots, s.patched != 0)
	}
	return s.gather(s.scratch, &s.located, field)
}
