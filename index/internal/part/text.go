package part

import (
	"sort"

	"github.com/trawl/trawl/index/internal/column"
	"github.com/trawl/trawl/index/internal/partfile"
	"github.com/trawl/trawl/index/internal/spool"
	"github.com/trawl/trawl/index/internal/words"
	"github.com/trawl/trawl/internal/table"
)

// TextIndex is a part's word index of one field. After a fold that must not change scores, its statistics are
// not those of its rows but those carried over from the last build.
type TextIndex struct {
	*words.Index
	carried      *table.WordTotals
	carriedWords column.Strings // sorted bytewise
	carriedRows  column.Ints
}

func openText(file *partfile.File, f table.Field, carried *table.WordTotals, rows int) (t TextIndex, err error) {
	if t.Index, err = words.Open(file.Section(indexSection(f))); err != nil {
		return t, err
	}
	t.carried = carried
	if carried != nil {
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

// AddStats adds the part's share of the statistics for the words of a query.
func (t *TextIndex) AddStats(stats *words.Stats, query []string) {
	if t.carried == nil {
		t.Index.AddStats(stats, query)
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

func (t *TextIndex) totals() table.WordTotals {
	var stats words.Stats
	t.AddStats(&stats, nil)
	return table.WordTotals{Rows: stats.Rows, Length: stats.Length}
}

// writeCounts carries this index's statistics into a new part.
func (t *TextIndex) writeCounts(file *partfile.Writer, g *spool.Group, f table.Field) {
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

// Carried reports whether the statistics are those of an earlier part.
func (t *TextIndex) Carried() bool { return t.carried != nil }
