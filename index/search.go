package index

import (
	"math"
	"math/bits"
	"sort"

	"github.com/trawl/trawl/index/internal/part"
	"github.com/trawl/trawl/index/internal/words"
	"github.com/trawl/trawl/internal/base/arena"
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

	text  *words.Query // nil without text
	texts []string     // of one row

	counter counter

	expiry     part.Expiry
	passedOver int

	blockSlots  []uint32
	blockScores []float64
	blockSize   int
	located     located // of the block, once a field of it has been read
}

var searchers = arena.NewKind[searcher]()

func (t kv) Search(c *table.Call, q *table.Search) ([]table.Hit, error) {
	if q.HasText {
		if err := t.checkText(q); err != nil {
			return nil, err
		}
	}
	k := min(q.K, int(t.rowCount))
	if k <= 0 {
		return nil, nil
	}
	if q.Visits {
		k = 1 // as no row is kept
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
	s.counter.searcher = s
	defer s.scratch.Release()
	search := s.searchAll
	if q.HasText {
		search = s.searchText
	} else if q.ByCount {
		search = countSearcher{s}.searchByCount
	}
	if err := search(); err != nil {
		return nil, err
	}
	if q.Visits {
		return nil, s.counter.finishCount()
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
	if done, err := searchByValues(s); done {
		return err
	}
	if err := s.expect(tests); err != nil {
		return err
	}
	if s.query.Counter != nil {
		if done, err := s.counter.countAll(); done {
			return err
		}
	}
	for _, p := range s.neededParts() {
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
	return s.addToBlock(row)
}

func (s *searcher) addToBlock(row scored) error {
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
		inPage := s.query.Rescores || s.isAfter(scored{slot, s.blockScores[i]})
		if inPage && s.passes(s.scratch, slot) && s.hasPhrase(slot) {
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
	if s.query.Visits {
		return s.endVisit()
	}
	for i, slot := range s.blockSlots {
		if row := (scored{slot, s.blockScores[i]}); !math.IsNaN(row.score) && s.isAfter(row) {
			s.best.offer(row)
		}
	}
	s.blockSlots, s.blockScores = s.blockSlots[:0], s.blockScores[:0]
	return spend(s.call, n)
}

// endVisit ends a block whose rows are not kept.
func (s *searcher) endVisit() error {
	slots := s.blockSlots
	s.blockSlots, s.blockScores = s.blockSlots[:0], s.blockScores[:0]
	if s.query.Counter != nil {
		if err := s.counter.countRows(slots); err != nil {
			return err
		}
	}
	return spend(s.call, 0)
}

func (s *searcher) Key(row int) table.Key {
	if h, held := s.heldHandle(s.blockSlots[row]); held {
		return table.Key{Handle: h}
	}
	return table.Key{ID: s.key(s.call.IDs, s.blockSlots[row])}
}

func (s *searcher) Handles(c *table.Call) []ids.Handle {
	return s.handles(s.scratch, c.IDs, s.blockSlots)
}

func (s *searcher) Field(_ *table.Call, field int) value.Column {
	if s.located.found == nil {
		s.located = s.locate(s.scratch, s.blockSlots, s.patched != 0)
	}
	return s.gatherAsOf(s.scratch, &s.located, []int{field}, s.call.Time)[0]
}
