package column

import (
	"unsafe"

	"github.com/trawl/trawl/index/internal/partfile"
	"github.com/trawl/trawl/index/internal/spool"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/simd"
)

// mostDictionaryBytes bounds the memory that a writer spends on finding repeats.
const mostDictionaryBytes = 96 << 20

// Strings is a list of strings: either its Terms themselves, or a code into them for each.
type Strings struct {
	starts Ints
	bytes  []byte
	codes  Ints
	coded  bool
}

// OpenStrings reads the sections under a name.
func OpenStrings(f *partfile.File, name string) (s Strings, err error) {
	s.bytes = f.Section(name + ".bytes")
	if s.starts, err = OpenStarts(f, name+".starts", len(s.bytes)); err != nil {
		return s, err
	}
	s.coded = f.Section(name+".codes") != nil
	if !s.coded {
		return s, nil
	}
	if s.codes, err = OpenInts(f, name+".codes"); err == nil && !s.codes.below(f, s.Terms()) {
		err = partfile.Damaged("section %q has a code with no string", name+".codes")
	}
	return s, err
}

// Len counts the strings.
func (s *Strings) Len() int {
	if s.coded {
		return s.codes.count
	}
	return s.Terms()
}

// Coded reports whether the strings are codes. If not, string i is term i.
func (s *Strings) Coded() bool { return s.coded }

// Terms counts the strings that are stored.
func (s *Strings) Terms() int { return s.starts.count - 1 }

// Term returns a stored string, which lies in the mapped file.
func (s *Strings) Term(code uint32) string {
	return partfile.Text(s.bytes[s.starts.At(code):s.starts.At(code+1)])
}

// ReadTerms fills out with the stored strings from one on.
func (s *Strings) ReadTerms(from uint32, out []string) {
	start := s.starts.At(from)
	for i := range out {
		end := s.starts.At(from + uint32(i) + 1)
		out[i], start = partfile.Text(s.bytes[start:end]), end
	}
}

// Translate fills out with the handles of the strings from one on, given those of the terms.
func (s *Strings) Translate(from uint32, terms, out []ids.Handle) {
	if !s.coded {
		copy(out, terms[from:])
		return
	}
	n := &s.codes
	codes, stride, mask, base, step := n.codes, n.stride, n.mask, n.base, n.step
	bit := n.offset + uint64(from)*stride
	for i := range out {
		out[i] = terms[base+step*int64(codeAt(codes, bit)&mask)]
		bit += stride
	}
}

// Code returns which term string i is.
func (s *Strings) Code(i uint32) uint32 {
	if s.coded {
		return uint32(s.codes.At(i))
	}
	return i
}

// At returns string i.
func (s *Strings) At(i uint32) string { return s.Term(s.Code(i)) }

func (s *Strings) gather(picks []Pick, out []string) {
	// Codes first, so that their cache misses overlap instead of each waiting for a term.
	var codes [128]uint32
	var texts [len(codes)]simd.Span
	for len(picks) > 0 {
		block := picks[:min(len(picks), len(codes))]
		for i, p := range block {
			codes[i] = p.Row
		}
		if s.coded {
			s.codes.pick(codes[:len(block)], codes[:])
		}
		for i := range block {
			texts[i] = s.starts.SpanOf(codes[i])
		}
		simd.PrefetchSpans(texts[:len(block)], 1)
		for i, p := range block {
			text := s.bytes[s.starts.At(codes[i]):s.starts.At(codes[i]+1)]
			out[p.At], texts[i] = partfile.Text(text), simd.SpanOf(text)
		}
		if !s.coded { // the few terms of a dictionary are likely in cache
			simd.PrefetchSpans(texts[:len(block)], 2)
		}
		picks = picks[len(block):]
	}
}

// StringWriter collects strings.
type StringWriter struct {
	starts *IntWriter
	bytes  *spool.Spool

	// While codes is not nil, the strings are only there and in the dictionary, or after AddNoted in notedText.
	codes      *IntWriter
	dictionary *ids.Dictionary
	terms      int
	mostTerms  int
	notedText  []byte
	notedEnds  []uint32 // 0, and then where each term ends

	// Strings wait to be looked up together, so that their cache misses overlap.
	waiting     []string
	waitingText []byte
}

const mostWaiting = 256

// NewStringWriter returns a writer that stores repeats once, if there are at most that many distinct strings.
func NewStringWriter(g *spool.Group, mostTerms int) *StringWriter {
	s := &StringWriter{starts: NewStartsWriter(g), bytes: g.New(), mostTerms: mostTerms}
	if mostTerms > 0 {
		s.codes, s.dictionary = NewIntWriter(g), new(ids.Dictionary)
	}
	return s
}

// Add appends a string.
func (s *StringWriter) Add(text string) {
	if s.codes != nil && len(text) > ids.MaxBytes {
		s.addWaiting()
		s.spellOut()
	}
	if s.codes == nil {
		s.store(text)
		return
	}
	start := len(s.waitingText)
	s.waitingText = append(s.waitingText, text...)
	if s.waiting = append(s.waiting, partfile.Text(s.waitingText[start:])); len(s.waiting) == mostWaiting {
		s.addWaiting()
	}
}

func (s *StringWriter) addWaiting() {
	if len(s.waiting) == 0 {
		return
	}
	var codes [mostWaiting]ids.Handle
	s.dictionary.AddAll(s.waiting, codes[:])
	for _, code := range codes[:len(s.waiting)] {
		s.codes.Add(int64(code))
	}
	s.waiting, s.waitingText = s.waiting[:0], s.waitingText[:0]
	known := s.dictionary.Snapshot()
	if s.terms = known.Len(); s.terms > s.mostTerms || known.Bytes() > mostDictionaryBytes {
		s.spellOut()
	}
}

// AddNoted is Add for a caller that keeps a note, 0 at first, for each distinct string, which spares all hashing.
// A writer takes only one of the two.
func (s *StringWriter) AddNoted(text string, note *uint32) {
	if s.codes == nil {
		s.store(text)
		return
	}
	if *note == 0 {
		if s.terms == 0 {
			s.notedEnds = []uint32{0}
		}
		s.notedText = append(s.notedText, text...)
		s.notedEnds = append(s.notedEnds, uint32(len(s.notedText)))
		s.terms++
		*note = uint32(s.terms)
	}
	s.codes.Add(int64(*note - 1))
	if s.terms > s.mostTerms || len(s.notedText) > mostDictionaryBytes {
		s.spellOut()
	}
}

func (s *StringWriter) term(known *ids.Snapshot, code int64) string {
	if s.notedEnds != nil {
		return partfile.Text(s.notedText[s.notedEnds[code]:s.notedEnds[code+1]])
	}
	return known.ID(ids.Handle(code))
}

func (s *StringWriter) store(text string) {
	s.bytes.Append(unsafe.Slice(unsafe.StringData(text), len(text)))
	s.starts.Add(s.bytes.Len())
}

// spellOut gives up the dictionary.
func (s *StringWriter) spellOut() {
	if s.codes == nil {
		return
	}
	known := s.dictionary.Snapshot()
	for code := range s.codes.All {
		s.store(s.term(&known, code))
	}
	s.codes, s.dictionary, s.notedText, s.notedEnds = nil, nil, nil, nil
}

// Write writes the sections under a name.
func (s *StringWriter) Write(w *partfile.Writer, name string) {
	s.addWaiting()
	if s.codes != nil && 2*int64(s.terms) > s.codes.words.Len()/8 {
		s.spellOut()
	}
	if s.codes != nil {
		s.codes.Write(w, name+".codes")
		known := s.dictionary.Snapshot()
		for code := range int64(s.terms) {
			s.store(s.term(&known, code))
		}
	}
	s.starts.Write(w, name+".starts")
	w.Begin(name + ".bytes")
	for chunk := range s.bytes.Chunks {
		w.Append(chunk)
	}
}
