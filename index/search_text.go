package index

import (
	"math"
	"slices"

	"github.com/trawl/trawl/index/internal/words"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/table"
)

func (t kv) checkText(q *table.Search) error {
	unindexed := func(f table.SearchField) bool { return !slices.Contains(t.schema.TextFields, f.Field) }
	if len(q.Fields) == 0 || slices.ContainsFunc(q.Fields, unindexed) {
		return fault.Bad("searching for text needs a text field that is listed under invert")
	}
	if q.Words != nil && len(q.Words) != len(q.Fields) {
		return fault.Bad("a search of %d fields came with statistics for %d", len(q.Fields), len(q.Words))
	}
	return nil
}

func (s *searcher) searchText() (err error) {
	if s.text, err = s.textQuery(s.query); err != nil {
		return err
	}
	s.texts = arena.Strings.Make(s.call.Arena, len(s.query.Fields))
	if err := s.expect(0); err != nil {
		return err
	}
	bitsets := arena.Get()
	defer bitsets.Release()
	for _, p := range s.neededParts() {
		bitsets.Reset()
		if err := s.searchPostings(bitsets, p); err != nil {
			return err
		}
	}
	return s.searchUnindexed()
}

func (s *searcher) threshold() float64 {
	if s.query.Rescores {
		return math.Inf(-1)
	}
	return s.best.floor()
}

func (s *searcher) searchPostings(a *arena.Arena, p *heldPart) error {
	indexes := wordIndexes.Make(a, len(s.query.Fields))
	for i, f := range s.query.Fields {
		indexes[i] = p.Texts[f.Field].Index
	}
	if s.bits == nil && !s.all { // a bitset spares these rows the probes of the other words too
		if err := s.expect(s.text.LeadRows(indexes)); err != nil {
			return err
		}
	}
	var allow *words.Allowed
	if s.bits != nil {
		allow = s.bits.Listed[p.index].(*words.Allowed)
	}
	var failure error
	countsAsStored := s.query.Counter != nil && s.changes.Empty() && s.expiry.Field < 0 && !s.text.NeedsText()
	countsAsStored = countsAsStored && (s.all || allow != nil)
	err := s.text.Search(a, indexes, allow, s.threshold(), func(rows []uint32, scores []float64) (float64, bool) {
		if countsAsStored {
			failure = s.counter.countStored(p, rows)
			return s.threshold(), failure == nil
		}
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

var wordIndexes = arena.NewKind[*words.Index]()

func (s *searcher) searchUnindexed() error {
	if len(s.newTexts.slots) == 0 {
		return nil
	}
	telltales, selective := s.text.Telltales()
	signatures := arena.Make[signature](s.call.Arena, len(telltales))
	for i, term := range telltales {
		signatures[i].add(term)
	}
	var from uint32
	for i := range s.newTexts.groups {
		group := &s.newTexts.groups[i]
		if !selective || group.words.mayHoldAny(signatures) {
			if err := s.searchTexts(from, group.end); err != nil {
				return err
			}
		}
		from = group.end
	}
	return s.flush()
}

func (s *searcher) searchTexts(from, to uint32) error {
	for i := from; i < to; i++ {
		slot := s.newTexts.slots[i]
		if s.changes.Get(slot).unindexed() != i+1 {
			continue
		}
		score, matches := s.text.Score(s.textsAt(slot))
		err := spend(s.call, 0)
		if row := (scored{slot, score}); err == nil && matches && s.mayWin(row) {
			err = s.offer(row)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// textsAt returns the searched fields of a row, which are valid until the next call.
func (s *searcher) textsAt(slot uint32) []string {
	r := s.rowAt(slot)
	for i, f := range s.query.Fields {
		s.texts[i] = r.field(nil, f.Field).Str()
	}
	return s.texts
}

// hasPhrase comes after every cheaper test, as it splits the row's text.
func (s *searcher) hasPhrase(slot uint32) bool {
	return s.text == nil || !s.text.NeedsText() || s.text.HasPhrase(s.textsAt(slot))
}
