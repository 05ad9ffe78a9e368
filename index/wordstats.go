package index

import (
	"hash/maphash"

	"github.com/trawl/trawl/index/internal/words"
	"github.com/trawl/trawl/internal/table"
)

// WordStats is the share of the parts held here, for the distinct words of a text.
func (f *files) WordStats(field int, text string) table.WordStats {
	return f.wordStats(field, f.language(field).Distinct(text))
}

func (f *files) language(field int) *words.Language {
	if field < 0 || field >= len(f.schema.Fields) {
		return nil
	}
	return words.Named(f.schema.Fields[field].Language)
}

func (f *files) wordStats(field int, query []string) table.WordStats {
	stats := words.Stats{WordRows: make([]int64, len(query))}
	for _, p := range f.parts {
		if field >= 0 && field < len(p.Texts) && p.Texts[field].Index != nil {
			p.Texts[field].AddStats(&stats, query)
		}
	}
	return table.WordStats{WordTotals: table.WordTotals{Rows: stats.Rows, Length: stats.Length}, WordRows: stats.WordRows}
}

func (f *files) textQuery(q *table.Search) (_ *words.Query, err error) {
	fields := make([]words.Field, len(q.Fields))
	for i, searched := range q.Fields {
		fields[i] = words.Field{Language: f.language(searched.Field), Weight: searched.Weight}
		if q.Unscored {
			continue
		}
		query := fields[i].Language.Distinct(q.Text)
		var stats table.WordStats
		if q.Words != nil {
			stats = q.Words[i]
		} else {
			stats = f.wordStats(searched.Field, query)
		}
		fields[i].Scorer, err = words.NewScorer(query,
			words.Stats{Rows: stats.Rows, Length: stats.Length, WordRows: stats.WordRows})
		if err != nil {
			return nil, err
		}
	}
	return words.NewQuery(q.Text, q.Match, fields), nil
}

// signature is a Bloom filter of words. It spares a search from splitting every text that updates have brought.
type signature [4]uint64

var wordSeed = maphash.MakeSeed()

func (s *signature) add(word string) {
	hash := maphash.String(wordSeed, word)
	for i := range s {
		s[i] |= 1 << (hash >> (8 * i) % 64)
	}
}

func (s *signature) mayHoldAny(query []signature) bool {
	for _, q := range query {
		if q[0]&^s[0]|q[1]&^s[1]|q[2]&^s[2]|q[3]&^s[3] == 0 {
			return true
		}
	}
	return false
}
