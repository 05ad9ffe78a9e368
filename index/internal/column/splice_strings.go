package column

import (
	"context"
	"math/bits"
	"slices"

	"github.com/trawl/trawl/index/internal/partfile"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/pace"
)

// AddedStrings is the new strings of a Splice.
type AddedStrings struct {
	text []byte
	ends []int
	long bool // one is too long for a dictionary
}

// Add appends a copy of a string.
func (a *AddedStrings) Add(text string) {
	a.text = append(a.text, text...)
	a.ends = append(a.ends, len(a.text))
	a.long = a.long || len(text) > ids.MaxBytes
}

func (a *AddedStrings) at(i int) string {
	start := 0
	if i > 0 {
		start = a.ends[i-1]
	}
	return partfile.Text(a.text[start:a.ends[i]])
}

// WriteStrings writes the sections under a name. mostTerms is that of a StringWriter.
func (s Splicing) WriteStrings(ctx context.Context, name string, old *Strings, added *AddedStrings, mostTerms int) error {
	if old.coded && !added.long {
		r := recoding{old: old}
		if err := r.plan(ctx, s.Splice, added); err != nil {
			return err
		}
		if r.terms <= mostTerms && 2*r.terms <= s.count && len(old.bytes)+r.newBytes <= mostDictionaryBytes {
			return r.write(ctx, s, name)
		}
	}
	w := NewStringWriter(s.Spools, mostTerms)
	err := s.each(ctx, func(from, count uint32) {
		for i := range count {
			w.Add(old.At(from + i))
		}
	}, func(from, count uint32) {
		for i := range count {
			w.Add(added.at(int(from + i)))
		}
	})
	if err == nil {
		w.Write(s.File, name)
	}
	return err
}

// recoding changes as few codes as leave no term unused. New terms take the codes of those that have gone, and any
// such codes that are left over go to the last terms.
type recoding struct {
	old      *Strings
	used     []uint64 // a bit for each old term
	terms    int
	newBytes int

	added  []int64  // the code of each new string
	filled []string // the terms of the codes that no old term keeps, in order
	moved  []int64  // the codes of the old terms from terms on
	moves  bool
}

func (r *recoding) uses(code int) bool {
	return code < r.old.Terms() && r.used[code/64]>>(code%64)&1 != 0
}

func (r *recoding) plan(ctx context.Context, s *Splice, added *AddedStrings) error {
	used := make([]uint64, (r.old.Terms()+63)/64)
	var buffer [blockValues]int64
	err := s.each(ctx, func(from, count uint32) {
		for _, code := range r.old.codes.read(from, count, &buffer) {
			used[code>>6] |= 1 << (code & 63)
		}
	}, func(_, _ uint32) {})
	if err != nil {
		return err
	}
	r.used = used
	distinct, numbers, err := added.number(ctx)
	if err != nil {
		return err
	}
	codes, err := r.findTerms(ctx, &distinct)
	if err != nil {
		return err
	}
	r.assignCodes(&distinct, codes)
	r.added = make([]int64, len(numbers))
	for i, number := range numbers {
		r.added[i] = codes[number]
	}
	return nil
}

// number returns the distinct strings, and which of them each is.
func (a *AddedStrings) number(ctx context.Context) (ids.Snapshot, []ids.Handle, error) {
	var distinct ids.Dictionary
	numbers, batch := make([]ids.Handle, len(a.ends)), make([]string, blockValues)
	for at := 0; at < len(numbers); at += blockValues {
		batch = batch[:min(blockValues, len(numbers)-at)]
		for i := range batch {
			batch[i] = a.at(at + i)
		}
		distinct.AddAll(batch, numbers[at:])
		if err := pace.Step(ctx); err != nil {
			return ids.Snapshot{}, nil, err
		}
	}
	return distinct.Snapshot(), numbers, nil
}

// findTerms returns the old code of each distinct new string, or -1, and marks those as used.
func (r *recoding) findTerms(ctx context.Context, distinct *ids.Snapshot) ([]int64, error) {
	codes, batch := slices.Repeat([]int64{-1}, distinct.Len()), make([]string, blockValues)
	for at := 0; at < r.old.Terms() && len(codes) > 0; at += blockValues {
		batch = batch[:min(blockValues, r.old.Terms()-at)]
		r.old.ReadTerms(uint32(at), batch)
		for i, term := range batch {
			if number, found := distinct.Find(term); found {
				codes[number] = int64(at + i)
				r.used[(at+i)/64] |= 1 << ((at + i) % 64)
			}
		}
		if err := pace.Step(ctx); err != nil {
			return nil, err
		}
	}
	return codes, nil
}

// assignCodes completes those of the distinct new strings.
func (r *recoding) assignCodes(distinct *ids.Snapshot, codes []int64) {
	for _, word := range r.used {
		r.terms += bits.OnesCount64(word)
	}
	for _, code := range codes {
		if code < 0 {
			r.terms++
		}
	}
	free := -1
	fill := func(term string) int64 {
		for free++; r.uses(free); {
			free++
		}
		r.filled = append(r.filled, term)
		return int64(free)
	}
	r.moved = make([]int64, max(0, r.old.Terms()-r.terms))
	for i := range r.moved {
		if r.uses(r.terms + i) {
			r.moved[i], r.moves = fill(r.old.Term(uint32(r.terms+i))), true
		}
	}
	for number, code := range codes {
		if code < 0 {
			term := distinct.ID(ids.Handle(number))
			codes[number] = fill(term)
			r.newBytes += len(term)
		} else if code >= int64(r.terms) {
			codes[number] = r.moved[code-int64(r.terms)]
		}
	}
}

func (r *recoding) write(ctx context.Context, s Splicing, name string) error {
	if err := r.writeCodes(ctx, s, name+".codes"); err != nil {
		return err
	}
	terms, filled := NewStringWriter(s.Spools, 0), r.filled
	for code := range r.terms {
		if r.uses(code) {
			terms.store(r.old.Term(uint32(code)))
		} else {
			terms.store(filled[0])
			filled = filled[1:]
		}
		if code%pacedValues == 0 {
			if err := pace.Step(ctx); err != nil {
				return err
			}
		}
	}
	terms.Write(s.File, name)
	return nil
}

func (r *recoding) writeCodes(ctx context.Context, s Splicing, name string) error {
	l, old := layout{most: int64(r.terms - 1)}, &r.old.codes
	copies := !r.moves && old.base == 0 && old.step == 1 && int(old.width) == l.width()
	p := newPacker(s.File, name, s.count, l, l.width(), 0)
	defer p.end()
	var buffer [blockValues]int64
	return s.each(ctx, func(from, count uint32) {
		if copies {
			p.copy(old, from, count)
			return
		}
		codes, terms := old.read(from, count, &buffer), int64(r.terms)
		for i, code := range codes {
			if code >= terms {
				codes[i] = r.moved[code-terms]
			}
		}
		p.add(codes)
	}, func(from, count uint32) { p.add(r.added[from:][:count]) })
}
