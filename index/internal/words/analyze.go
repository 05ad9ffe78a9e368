package words

import (
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	uax29 "github.com/clipperhouse/uax29/v2/words"
)

// writtenMark starts the term of a word as it was written, which only prefixes look for.
const writtenMark = "\x01"

// mostRemembered bounds the words whose spellings an analyzer keeps.
const mostRemembered = 1 << 14

// token is a word at one position of a text. With a language, each character of an unspaced script is one.
type token struct {
	spellings
	joined bool // it continues a run of an unspaced script
}

// analyzer turns text into tokens and terms. It keeps its buffers from one text to the next.
type analyzer struct {
	plain  tokenizer
	tokens []token
	inRun  bool
	known  map[knownWord]spellings
}

type knownWord struct {
	language *Language
	word     string
}

var analyzers = sync.Pool{New: func() any { return new(analyzer) }}

func getAnalyzer() *analyzer {
	a, _ := analyzers.Get().(*analyzer)
	return a
}

// analyze returns the tokens of a text, which are valid until the next call.
func (a *analyzer) analyze(l *Language, text string) []token {
	a.tokens, a.inRun = a.tokens[:0], false
	if l == nil {
		a.plain.split(text)
		all, start := string(a.plain.data), 0
		for _, end := range a.plain.ends {
			a.tokens = append(a.tokens, token{spellings: unchanged(all[start:end])})
			start = end
		}
		return a.tokens
	}
	for segments := uax29.FromString(text); segments.Next(); {
		if segment := segments.Value(); strings.ContainsFunc(segment, isLetterOrNumber) {
			a.addSegment(l, l.lower(segment))
		} else {
			a.inRun = false
		}
	}
	return a.tokens
}

func unchanged(word string) spellings { return spellings{word, word, word} }

func (a *analyzer) addSegment(l *Language, segment string) {
	for segment != "" {
		end := strings.IndexFunc(segment, isUnspaced)
		if end < 0 {
			end = len(segment)
		}
		if end == 0 {
			end = characterEnd(segment)
			a.tokens = append(a.tokens, token{unchanged(strings.Clone(segment[:end])), a.inRun})
			a.inRun = true
		} else {
			a.inRun = false
			if strings.ContainsFunc(segment[:end], isLetterOrNumber) {
				a.tokens = append(a.tokens, token{spellings: a.spell(l, segment[:end])})
			}
		}
		segment = segment[end:]
	}
}

// characterEnd returns the length of the first character with the marks on it.
func characterEnd(text string) int {
	_, size := utf8.DecodeRuneInString(text)
	return len(text) - len(strings.TrimLeftFunc(text[size:], unicode.IsMark))
}

func (a *analyzer) spell(l *Language, word string) spellings {
	s, ok := a.known[knownWord{l, word}]
	if ok {
		return s
	}
	if a.known == nil || len(a.known) == mostRemembered {
		a.known = map[knownWord]spellings{}
	}
	word = strings.Clone(word) // the text may lie in a mapped file
	s = l.spell(word)
	if len(word) <= longestStemmed {
		a.known[knownWord{l, word}] = s
	}
	return s
}

// eachTerm passes on what an index holds of some tokens, with repeats.
func eachTerm(tokens []token, add func(term string)) {
	for i, t := range tokens {
		add(t.stem)
		if t.bare != t.stem {
			add(t.bare)
		}
		if !strings.HasPrefix(t.stem, t.written) {
			add(writtenMark + t.written)
		}
		if t.joined {
			add(tokens[i-1].stem + t.stem)
		}
	}
}

// sought returns what a query looks for: its words and, of an unspaced run, each pair or its only character.
func sought(tokens []token) (words []spellings) {
	for i, t := range tokens {
		switch {
		case t.joined:
			words = append(words, unchanged(tokens[i-1].stem+t.stem))
		case i+1 == len(tokens) || !tokens[i+1].joined:
			words = append(words, t.spellings)
		}
	}
	return words
}

// Terms passes on each term that an index would hold of a text, perhaps more than once.
func (l *Language) Terms(text string, add func(term string)) {
	a := getAnalyzer()
	defer analyzers.Put(a)
	eachTerm(a.analyze(l, text), add)
}

// Distinct returns the different terms that a query for text looks up, sorted bytewise.
func (l *Language) Distinct(text string) []string {
	if l == nil {
		return Distinct(text)
	}
	a := getAnalyzer()
	defer analyzers.Put(a)
	var terms []string
	for _, word := range sought(a.analyze(l, text)) {
		terms = append(terms, word.stem, word.bare)
	}
	slices.Sort(terms)
	return slices.Compact(terms)
}
