package words

import (
	"slices"
	"strings"
	"unicode"

	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/arabic"
	"github.com/blevesearch/snowballstem/danish"
	"github.com/blevesearch/snowballstem/dutch"
	"github.com/blevesearch/snowballstem/english"
	"github.com/blevesearch/snowballstem/finnish"
	"github.com/blevesearch/snowballstem/french"
	"github.com/blevesearch/snowballstem/german"
	"github.com/blevesearch/snowballstem/hungarian"
	"github.com/blevesearch/snowballstem/irish"
	"github.com/blevesearch/snowballstem/italian"
	"github.com/blevesearch/snowballstem/norwegian"
	"github.com/blevesearch/snowballstem/portuguese"
	"github.com/blevesearch/snowballstem/romanian"
	"github.com/blevesearch/snowballstem/russian"
	"github.com/blevesearch/snowballstem/spanish"
	"github.com/blevesearch/snowballstem/swedish"
	"github.com/blevesearch/snowballstem/tamil"
	"github.com/blevesearch/snowballstem/turkish"
	"golang.org/x/text/unicode/norm"
)

// Language says how the words of a field are spelled in its index. Stored indexes depend on all of it, the
// stemmers' version included. The nil Language is that of a field which names none.
type Language struct {
	stem     func(*snowballstem.Env) bool
	letters  string            // letters of its alphabet, which keep their accents
	elisions []string          // dropped before an apostrophe
	respell  *strings.Replacer // to the letters that its stemmer knows
	turkish  bool              // I is the capital of ı, and endings follow an apostrophe
}

var languages = map[string]*Language{
	"any":     {},
	"arabic":  {stem: arabic.Stem},
	"danish":  {stem: danish.Stem, letters: "æøå"},
	"dutch":   {stem: dutch.Stem},
	"english": {stem: english.Stem},
	"finnish": {stem: finnish.Stem, letters: "åäö"},
	"french": {stem: french.Stem,
		elisions: strings.Fields("c d j l m n qu s t jusqu lorsqu puisqu quoiqu")},
	"german":    {stem: german.Stem},
	"hungarian": {stem: hungarian.Stem},
	"irish":     {stem: irish.Stem, elisions: strings.Fields("b d m")},
	"italian": {stem: italian.Stem, elisions: strings.Fields(
		"c d l m s t v gl un all agl coll dall dagl dell degl nell negl pell sull sugl quest quell")},
	"norwegian":  {stem: norwegian.Stem, letters: "æøå"},
	"portuguese": {stem: portuguese.Stem},
	"romanian":   {stem: romanian.Stem, respell: strings.NewReplacer("ș", "ş", "ț", "ţ")},
	"russian":    {stem: russian.Stem, respell: strings.NewReplacer("ё", "е")},
	"spanish":    {stem: spanish.Stem, letters: "ñ"},
	"swedish":    {stem: swedish.Stem, letters: "åäö"},
	"tamil":      {stem: tamil.Stem},
	"turkish":    {stem: turkish.Stem, letters: "çğıöşü", turkish: true},
}

// Named returns a language, or nil for a name that is empty or unknown.
func Named(name string) *Language { return languages[name] }

// longestStemmed is in bytes. What is longer is no word of any language.
const longestStemmed = 128

// spellings is the forms of one word.
type spellings struct {
	stem    string // without accents
	bare    string // the stem of the word when typed without accents, which a stemmer may cut elsewhere
	written string // not stemmed, for prefixes
}

func (a spellings) sameWord(b spellings) bool {
	return a.stem == b.stem || a.stem == b.bare || a.bare == b.stem || a.bare == b.bare
}

func (l *Language) lower(segment string) string {
	if l.turkish {
		segment = strings.ToLowerSpecial(unicode.TurkishCase, norm.NFKC.String(segment))
		return strings.ReplaceAll(fold(segment), "i\u0307", "i")
	}
	if isASCII(segment) {
		return strings.ToLower(segment)
	}
	return fold(segment)
}

// spell takes a word in lower case.
func (l *Language) spell(word string) spellings {
	if before, after, found := strings.Cut(word, "'"); found && before != "" && after != "" {
		if l.turkish {
			word = before
		} else if slices.Contains(l.elisions, before) {
			word = after
		}
	}
	if l.respell != nil {
		word = l.respell.Replace(word)
	}
	s := spellings{written: l.unaccent(word)}
	s.stem = l.stemOf(word)
	s.bare = s.stem
	if s.written != word {
		s.bare = l.stemOf(s.written)
	}
	return s
}

func (l *Language) stemOf(word string) string {
	if l.stem != nil && len(word) <= longestStemmed {
		env := snowballstem.NewEnv(word)
		l.stem(env)
		if stem := env.Current(); stem != "" {
			word = stem
		}
	}
	return l.unaccent(word)
}

// plainLetters spells the ligatures and stroked letters that Unicode does not decompose.
var plainLetters = map[rune]string{
	'æ': "ae", 'œ': "oe", 'ø': "o", 'đ': "d", 'ð': "d", 'þ': "th", 'ł': "l", 'ħ': "h", 'ŧ': "t", 'ı': "i", 'ё': "е",
}

// unaccent leaves the marks of scripts in which they make another letter or syllable.
func (l *Language) unaccent(word string) string {
	if isASCII(word) {
		return word
	}
	var plain strings.Builder
	accents := false // whether marks on the latest letter are accents
	for _, composed := range word {
		if strings.ContainsRune(l.letters, composed) {
			plain.WriteRune(composed)
			continue
		}
		if !unicode.Is(unicode.Mn, composed) {
			accents = unicode.In(composed, unicode.Latin, unicode.Greek, unicode.Arabic, unicode.Hebrew)
		}
		parts := string(composed)
		if accents {
			parts = norm.NFD.String(parts)
		}
		for _, r := range parts {
			if letters, ok := plainLetters[r]; ok {
				plain.WriteString(letters)
			} else if !accents || !unicode.Is(unicode.Mn, r) {
				plain.WriteRune(r)
			}
		}
	}
	return plain.String()
}

// isUnspaced reports whether a character is of a script that does not set all its words apart.
func isUnspaced(r rune) bool {
	return r >= 0xE00 && (isCJK(r) || unicode.In(r, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar))
}
