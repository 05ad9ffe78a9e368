package index

import (
	"math/bits"

	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/value"
)

// A part's strings are counted by code once it has brought a row for every so many of its terms.
const termsPerRow = 16

// codeCounts counts the rows of one part by the dictionary codes of a field.
type codeCounts struct {
	rows   int
	byCode []int32
}

// counter is the part of a search that serves its table.Counter.
type counter struct {
	*searcher
	codes []codeCounts // by part
}

// countAll counts from the filter's bitset if it has one and no row can expire, and reports whether it did.
func (s *counter) countAll() (done bool, err error) {
	if s.expiry.Field >= 0 || s.bits == nil && !s.all {
		return false, nil
	}
	if s.query.Counter.By < 0 {
		rows := int(s.rowCount)
		if s.bits != nil {
			rows = 0
			for _, word := range s.bits.Bits {
				rows += bits.OnesCount64(word)
			}
		}
		return true, s.query.Counter.Add(value.Value{}, rows)
	}
	for _, p := range s.neededParts() {
		if err := s.countRange(p.first, p.first+uint32(p.Rows)); err != nil {
			return true, err
		}
	}
	return true, s.countRange(s.partSlots, uint32(s.slotCount()))
}

func (s *counter) countRange(from, to uint32) error {
	for slot := s.nextCandidate(from); slot < to; {
		slots := s.blockSlots[:0]
		for ; slot < to && len(slots) < cap(slots); slot = s.nextCandidate(slot + 1) {
			slots = append(slots, slot)
		}
		s.scratch.Reset()
		if err := s.countRows(slots); err != nil {
			return err
		}
		if err := spend(s.call, 0); err != nil {
			return err
		}
	}
	return nil
}

// countStored is countRows for rows of a part that no update has touched. It may change them.
func (s *counter) countStored(p *heldPart, rows []uint32) error {
	if len(rows) == 0 {
		return spend(s.call, 0)
	}
	if by := s.query.Counter.By; by >= 0 {
		if byCode := s.byCode(p, len(rows)); byCode != nil {
			p.Columns[by].CountCodes(rows, byCode)
			return spend(s.call, 0)
		}
	}
	for i := range rows {
		rows[i] += p.first
	}
	s.scratch.Reset()
	if err := s.countRows(rows); err != nil {
		return err
	}
	return spend(s.call, 0)
}

// countRows counts some rows, by code where it can.
func (s *counter) countRows(slots []uint32) error {
	t := s.query.Counter
	if t.By < 0 {
		return t.Add(value.Value{}, len(slots))
	}
	changes := changesAt(&s.changes, s.scratch, slots)
	for i, slot := range slots {
		var c *change
		if changes != nil {
			c = changes[i]
		}
		r := s.rowWith(c, slot)
		if r.part != nil && s.countCode(r) {
			continue
		}
		if err := t.Add(s.fieldAsOf(s.scratch, r, t.By, s.call.Time), 1); err != nil {
			return err
		}
	}
	return nil
}

func (s *counter) countCode(r row) bool {
	byCode, stored := s.byCode(r.part, 1), r.part.Columns[s.query.Counter.By]
	if byCode != nil && !stored.IsNull(r.number) {
		byCode[stored.Dictionary().Code(r.number)]++
	}
	return byCode != nil
}

// byCode takes note of so many more rows of a part, and returns its counts if they are kept by code.
func (s *counter) byCode(p *heldPart, rows int) []int32 {
	dictionary := p.Columns[s.query.Counter.By].Dictionary()
	if dictionary == nil {
		return nil
	}
	if s.codes == nil {
		s.codes = make([]codeCounts, len(s.parts))
	}
	counts := &s.codes[s.partIndex[p.first/64]]
	if counts.rows += rows; counts.byCode == nil && counts.rows*termsPerRow >= dictionary.Terms() {
		counts.byCode = arena.Make[int32](s.call.Arena, dictionary.Terms())
	}
	return counts.byCode
}

// finishCount hands over what was counted by code.
func (s *counter) finishCount() error {
	for i, counts := range s.codes {
		dictionary := s.parts[i].Columns[s.query.Counter.By].Dictionary()
		for code, rows := range counts.byCode {
			if rows == 0 {
				continue
			}
			if err := s.query.Counter.Add(value.OfString(dictionary.Term(uint32(code))), int(rows)); err != nil {
				return err
			}
		}
	}
	return nil
}
