package index

import (
	"hash/maphash"
	"sort"

	"github.com/trawl/trawl/index/internal/column"
	"github.com/trawl/trawl/index/internal/partfile"
	"github.com/trawl/trawl/index/internal/spool"
	"github.com/trawl/trawl/index/internal/words"
	"github.com/trawl/trawl/internal/table"
)

// textIndex is a part's word index of one field. After a fold that must not change scores, its statistics are
// not those of its rows but those carried over from the last build.
type textIndex struct {
	*words.Index
	carried      *table.WordTotals
	carriedWords column.Strings // sorted bytewise
	carriedRows  column.Ints
}

func openText(file *partfile.File, f table.Field, carried *table.WordTotals, rows int) (t textIndex, err error) {
	if t.Index, err = words.Open(file.Section(indexSection(f))); err != nil {
		return t, err
	}
	if t.carried = carried; carried != nil {
		if t.carriedWords, err = column.OpenStrings(file, carriedWordsSection(f)); err != nil {
			return t, err
		}
		if t.carriedRows, err = column.OpenInts(file, carriedRowsSection(f)); err != nil {
			return t, err
		}
	}
	if t.Rows() != rows || carried != nil && t.carriedRows.Len() != t.carriedWords.Len() {
		return t, partfile.Damaged("the word index has the wrong size")
	}
	return t, nil
}

func (t *textIndex) addStats(stats *words.Stats, query []string) {
	if t.carried == nil {
		t.AddStats(stats, query)
		return
	}
	stats.Rows += t.carried.Rows
	stats.Length += t.carried.Length
	n := t.carriedWords.Len()
	for i, word := range query {
		at := sort.Search(n, func(j int) bool { return t.carriedWords.At(uint32(j)) >= word })
		if at < n && t.carriedWords.At(uint32(at)) == word {
			stats.WordRows[i] += t.carriedRows.At(uint32(at))
		}
	}
}

func (t *textIndex) totals() table.WordTotals {
	var stats words.Stats
	t.addStats(&stats, nil)
	return table.WordTotals{Rows: stats.Rows, Length: stats.Length}
}

// writeCounts carries this index's statistics into a new part.
func (t *textIndex) writeCounts(file *partfile.Writer, g *spool.Group, f table.Field) {
	names, counts := column.NewStringWriter(g, 0), column.NewIntWriter(g)
	if t.carried == nil {
		for word, rows := range t.Counts {
			names.Add(word)
			counts.Add(rows)
		}
	}
	for i := range uint32(t.carriedRows.Len()) {
		names.Add(t.carriedWords.At(i))
		counts.Add(t.carriedRows.At(i))
	}
	names.Write(file, carriedWordsSection(f))
	counts.Write(file, carriedRowsSection(f))
}

func (f *files) WordStats(field int, text string) table.WordStats {
	return f.wordStats(field, words.Distinct(text))
}

func (f *files) wordStats(field int, query []string) table.WordStats {
	stats := words.Stats{WordRows: make([]int64, len(query))}
	for _, p := range f.parts {
		if field >= 0 && field < len(p.texts) && p.texts[field].Index != nil {
			p.texts[field].addStats(&stats, query)
		}
	}
	return table.WordStats{WordTotals: table.WordTotals{Rows: stats.Rows, Length: stats.Length}, WordRows: stats.WordRows}
}

func (f *files) scorer(q *table.Search, query []string) (*words.Scorer, error) {
	stats := q.Words
	if stats == nil {
		stats = new(f.wordStats(q.Field, query))
	}
	return words.NewScorer(query, words.Stats{Rows: stats.Rows, Length: stats.Length, WordRows: stats.WordRows})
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
