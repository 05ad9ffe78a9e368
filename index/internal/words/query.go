package words

import (
	"slices"
	"strings"

	uax29 "github.com/clipperhouse/uax29/v2/words"

	"github.com/trawl/trawl/internal/table"
)

// Field is one of the fields that a query searches.
type Field struct {
	Language *Language
	Weight   float64
	Scorer   *Scorer // of the Distinct terms of the query's text; nil if no score is wanted
}

// Query is a text to match in some fields. A row matches if it meets every clause and, for a phrase, HasPhrase.
// It scores the sum over the fields of weight times BM25, where holding the prefix adds 1 to a field's BM25.
type Query struct {
	fields   []Field
	clauses  []clause
	prefixes []string  // by field, under table.Prefix
	phrases  [][]token // by field, unless the clauses decide
}

// clause is met by any one of its options.
type clause []option

// option is met by a field that holds all its words, and its prefix if it has one.
type option struct {
	field  int
	words  []string
	prefix bool
}

// NewQuery prepares a query. One with no words matches nothing.
func NewQuery(text string, match table.Match, fields []Field) *Query {
	q := &Query{fields: fields}
	if match == table.AnyWord {
		var anyWord clause
		for i, f := range fields {
			for _, word := range f.Language.Distinct(text) {
				anyWord = append(anyWord, option{field: i, words: []string{word}})
			}
		}
		q.clauses = []clause{anyWord}
		return q
	}
	a := getAnalyzer()
	defer analyzers.Put(a)
	pieces, seen := piecesOf(text), map[string]bool{}
	for i, piece := range pieces {
		if match == table.Prefix && i == len(pieces)-1 {
			q.prefixes = make([]string, len(fields))
		} else if seen[piece] {
			continue
		}
		seen[piece] = true
		q.addClause(a, piece)
	}
	if match == table.Phrase {
		for _, f := range fields {
			q.phrases = append(q.phrases, slices.Clone(a.analyze(f.Language, text)))
		}
		if !slices.ContainsFunc(q.phrases, func(phrase []token) bool { return len(phrase) > 1 }) {
			q.phrases = nil
		}
	}
	return q
}

// piecesOf cuts a text where every language does: into words, and whole runs of unspaced scripts.
func piecesOf(text string) (pieces []string) {
	start, end, inRun := 0, 0, false
	for segments := uax29.FromString(text); segments.Next(); {
		segment := segments.Value()
		end += len(segment)
		isWord := strings.ContainsFunc(segment, isLetterOrNumber)
		unspaced := isWord && !isASCII(segment) && strings.ContainsFunc(fold(segment), isUnspaced)
		if unspaced && inRun {
			pieces[len(pieces)-1] = text[start:end]
		} else if isWord {
			start = end - len(segment)
			pieces = append(pieces, segment)
		}
		inRun = unspaced
	}
	return pieces
}

// addClause asks for a piece of the text in any field. Once there are prefixes, it is the last.
func (q *Query) addClause(a *analyzer, piece string) {
	var options clause
	for i, f := range q.fields {
		words := sought(a.analyze(f.Language, piece))
		if len(words) == 0 {
			continue
		}
		var stems, bare []string
		for _, word := range words {
			stems = append(stems, word.stem)
			bare = append(bare, word.bare)
		}
		options = append(options, option{field: i, words: stems})
		if !slices.Equal(stems, bare) {
			options = append(options, option{field: i, words: bare})
		}
		if last := len(words) - 1; q.prefixes != nil {
			q.prefixes[i] = words[last].written
			options = append(options, option{field: i, words: stems[:last], prefix: true})
		}
	}
	if options != nil {
		q.clauses = append(q.clauses, options)
	}
}

// Telltales returns some terms of which every matching row holds one, unless there are no such terms.
func (q *Query) Telltales() (terms []string, ok bool) {
	if len(q.clauses) == 0 {
		return nil, true
	}
	for _, o := range q.clauses[0] {
		if len(o.words) == 0 {
			return nil, false
		}
		terms = append(terms, o.words[0])
	}
	return terms, true
}

// NeedsText reports whether rows that meet the clauses must still pass HasPhrase. An index holds no positions.
func (q *Query) NeedsText() bool { return q.phrases != nil }

// HasPhrase reports whether one of a row's texts, by field, has the query's words in a row.
func (q *Query) HasPhrase(texts []string) bool {
	a := getAnalyzer()
	defer analyzers.Put(a)
	same := func(x, y token) bool { return x.sameWord(y.spellings) }
	for i, phrase := range q.phrases {
		tokens := a.analyze(q.fields[i].Language, texts[i])
		for ; len(phrase) > 0 && len(tokens) >= len(phrase); tokens = tokens[1:] {
			if slices.EqualFunc(tokens[:len(phrase)], phrase, same) {
				return true
			}
		}
	}
	return false
}

// Score returns, to the bit, the score that Search gives a row with these texts, and whether it meets the clauses.
func (q *Query) Score(texts []string) (score float64, matches bool) {
	a := getAnalyzer()
	defer analyzers.Put(a)
	terms, prefixed := make([][]string, len(texts)), make([]bool, len(texts))
	for i, f := range q.fields {
		tokens := a.analyze(f.Language, texts[i])
		eachTerm(tokens, func(term string) { terms[i] = append(terms[i], term) })
		slices.Sort(terms[i])
		prefixed[i] = q.prefixes != nil && q.prefixes[i] != "" && slices.ContainsFunc(terms[i], func(term string) bool {
			return strings.HasPrefix(strings.TrimPrefix(term, writtenMark), q.prefixes[i])
		})
		if f.Scorer != nil {
			score += f.weigh(f.Scorer.scoreTerms(terms[i], len(tokens)), prefixed[i])
		}
	}
	isMet := func(o option) bool {
		return (!o.prefix || prefixed[o.field]) && !slices.ContainsFunc(o.words, func(word string) bool {
			_, found := slices.BinarySearch(terms[o.field], word)
			return !found
		})
	}
	unmet := slices.ContainsFunc(q.clauses, func(c clause) bool { return !slices.ContainsFunc(c, isMet) })
	return score, len(q.clauses) > 0 && !unmet
}

// weigh gives a field's part of a score. The conversion forbids a fused multiply-add.
func (f *Field) weigh(bm25 float64, prefixed bool) float64 {
	if prefixed {
		bm25++
	}
	return float64(f.Weight * bm25)
}

// scoreTerms takes a row's terms, sorted and with repeats.
func (s *Scorer) scoreTerms(terms []string, length int) (score float64) {
	for i, word := range s.words {
		first, _ := slices.BinarySearch(terms, word)
		end := first
		for end < len(terms) && terms[end] == word {
			end++
		}
		if end > first {
			score += s.weight(s.idfs[i], uint32(end-first), uint32(length))
		}
	}
	return score
}
