package words

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	uax29 "github.com/clipperhouse/uax29/v2/words"
	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

const prolongedSoundMark = 'ー' // written inside kana words, but of no script

var caseFolder = cases.Fold()

// tokenizer splits text into words. It keeps its buffers from one text to the next.
type tokenizer struct {
	data    []byte // the words, one after another
	ends    []int
	lastCJK rune // the latest character of the current run of CJK, or 0 outside one
	paired  bool // whether that run has given a bigram
}

// Distinct returns the different words of text, sorted bytewise: the form that a query takes.
func Distinct(text string) []string {
	var t tokenizer
	words := make([]string, t.split(text))
	for i := range words {
		words[i] = string(t.word(i))
	}
	slices.Sort(words)
	return slices.Compact(words)
}

// split replaces the tokenizer's words with those of text, and returns how many there are.
func (t *tokenizer) split(text string) int {
	t.data, t.ends = t.data[:0], t.ends[:0]
	for segments := uax29.FromString(text); segments.Next(); {
		switch segment := segments.Value(); {
		case !strings.ContainsFunc(segment, isLetterOrNumber):
			t.endRun()
		case isASCII(segment):
			t.endRun()
			t.addASCII(segment)
		default:
			t.addFolded(fold(segment))
		}
	}
	t.endRun()
	return len(t.ends)
}

func (t *tokenizer) word(i int) []byte {
	if i == 0 {
		return t.data[:t.ends[0]]
	}
	return t.data[t.ends[i-1]:t.ends[i]]
}

func (t *tokenizer) endWord() { t.ends = append(t.ends, len(t.data)) }

func (t *tokenizer) addASCII(word string) {
	for _, c := range []byte(word) {
		if 'A' <= c && c <= 'Z' {
			c += 'a' - 'A'
		}
		t.data = append(t.data, c)
	}
	t.endWord()
}

// addFolded adds a segment that may mix CJK with other letters, as Hangul next to digits does.
func (t *tokenizer) addFolded(segment string) {
	for segment != "" {
		other := strings.IndexFunc(segment, isCJK)
		if other < 0 {
			other = len(segment)
		}
		if other == 0 {
			r, size := utf8.DecodeRuneInString(segment)
			t.addCJK(r)
			segment = segment[size:]
			continue
		}
		t.endRun()
		if strings.ContainsFunc(segment[:other], isLetterOrNumber) {
			t.data = append(t.data, segment[:other]...)
			t.endWord()
		}
		segment = segment[other:]
	}
}

func (t *tokenizer) addCJK(r rune) {
	if t.lastCJK != 0 {
		t.data = utf8.AppendRune(utf8.AppendRune(t.data, t.lastCJK), r)
		t.endWord()
		t.paired = true
	}
	t.lastCJK = r
}

func (t *tokenizer) endRun() {
	if t.lastCJK != 0 && !t.paired {
		t.data = utf8.AppendRune(t.data, t.lastCJK)
		t.endWord()
	}
	t.lastCJK, t.paired = 0, false
}

// fold gives one spelling to words that differ in case, width, composition, apostrophe or invisible characters.
func fold(word string) string {
	word = strings.Map(func(r rune) rune {
		switch {
		case r == '’':
			return '\''
		case unicode.In(r, unicode.Cf, unicode.Variation_Selector):
			return -1
		}
		return r
	}, word)
	return norm.NFKC.String(caseFolder.String(norm.NFKC.String(word)))
}

func isASCII(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r >= utf8.RuneSelf })
}

func isLetterOrNumber(r rune) bool { return unicode.IsLetter(r) || unicode.IsNumber(r) }

func isCJK(r rune) bool {
	return r == prolongedSoundMark || unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul)
}
