// Package terms numbers the strings of an inverted index while it is built.
package terms

import (
	"slices"
	"strings"
	"unsafe"

	"github.com/trawl/trawl/index/internal/blob"
	"github.com/trawl/trawl/internal/base/ids"
)

const (
	// So many terms are looked up at once, so that their cache misses overlap.
	batchTerms = 1024
	// longFlag marks the number of a term that is too long for the dictionary.
	longFlag = 1 << 31
)

// Sequence is a list of terms, with repeats, in four bytes each. Its zero value is empty.
type Sequence struct {
	short   ids.Dictionary
	long    map[string]ids.Handle
	batches [][]ids.Handle

	waiting []string // in text
	text    []byte
}

// Add appends a copy of a term.
func (s *Sequence) Add(term string) {
	if len(term) > ids.MaxBytes {
		s.addLong(term)
		return
	}
	s.text = append(s.text, term...)
	s.waiting = append(s.waiting, unsafe.String(unsafe.SliceData(s.text[len(s.text)-len(term):]), len(term)))
	if len(s.waiting) == batchTerms {
		s.flush()
	}
}

func (s *Sequence) addLong(term string) {
	number, known := s.long[term]
	if !known {
		if s.long == nil {
			s.long = map[string]ids.Handle{}
		}
		number = ids.Handle(len(s.long)) | longFlag
		s.long[strings.Clone(term)] = number
	}
	s.flush()
	s.batches = append(s.batches, []ids.Handle{number})
}

func (s *Sequence) flush() {
	if len(s.waiting) == 0 {
		return
	}
	numbers := make([]ids.Handle, len(s.waiting))
	s.short.AddAll(s.waiting, numbers)
	s.batches = append(s.batches, numbers)
	s.waiting, s.text = s.waiting[:0], s.text[:0]
}

// Rank empties the sequence. It returns the distinct terms, sorted bytewise, and for each term that was added its
// position among those.
func (s *Sequence) Rank() (sorted blob.Strings, ranks []uint32, err error) {
	s.flush()
	short := s.short.Snapshot()
	type numbered struct {
		term   string
		number int
	}
	all := make([]numbered, 0, short.Len()+len(s.long))
	for number := range short.Len() {
		all = append(all, numbered{short.ID(ids.Handle(number)), number})
	}
	for term, number := range s.long {
		all = append(all, numbered{term, short.Len() + int(number&^longFlag)})
	}
	slices.SortFunc(all, func(a, b numbered) int { return strings.Compare(a.term, b.term) })
	rankOf := make([]uint32, len(all))
	for rank, t := range all {
		rankOf[t.number] = uint32(rank)
		if err := sorted.Append([]byte(t.term)); err != nil {
			return sorted, nil, err
		}
	}
	count := 0
	for _, batch := range s.batches {
		count += len(batch)
	}
	ranks = make([]uint32, 0, count)
	for _, batch := range s.batches {
		for _, number := range batch {
			ranks = append(ranks, rankOf[int(number&^longFlag)+int(number/longFlag)*short.Len()])
		}
	}
	*s = Sequence{}
	return sorted, ranks, nil
}
