package part

import (
	"cmp"

	"github.com/trawl/trawl/index/internal/column"
	"github.com/trawl/trawl/index/internal/partfile"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/table"
)

// mostValueTerms is how many distinct values the lists of a part may have and still be coded.
const mostValueTerms = 1 << 22

// KVV is the layout of a kvv table.
type KVV struct{}

var _ Layout = KVV{}

// Lists is the body of a kvv part.
type Lists struct {
	Starts column.Ints // of each row's entries
	Values column.Strings
	Scores column.Floats
}

// Lists returns the body of a kvv part, and panics for another kind.
func (p *Part) Lists() *Lists { return p.body.(*Lists) }

// ByScore is the rank order for the entries of a list.
func ByScore(a, b table.Row) int {
	if a.Score != b.Score {
		return cmp.Compare(b.Score, a.Score)
	}
	return ids.Compare(a.Value, b.Value)
}

func (KVV) resolve(s *ResolvedSchema) error {
	s.ManyPerKey = true
	return nil
}

func (KVV) checkRow(row *table.Row, dim int) (int, error) { return dim, CheckID("value", row.Value) }

func (KVV) encode(dst []byte, row *table.Row) []byte {
	return appendFloat(appendText(dst, row.Value), row.Score)
}

func (KVV) decode(d Decoder, _ int, row *table.Row) []byte {
	row.Value = d.text()
	row.Score = d.float()
	return d.rest
}

func (KVV) open(p *Part, _ *ResolvedSchema, _ int) (err error) {
	l := new(Lists)
	if l.Values, err = OpenIDSection(p.File, valuesSection); err != nil {
		return err
	}
	if l.Scores, err = column.OpenFloats(p.File, scoresSection); err != nil {
		return err
	}
	p.Entries = l.Values.Len()
	if l.Starts, err = column.OpenStarts(p.File, listsSection, p.Entries); err != nil {
		return err
	}
	// An entry takes at least a bit, which bounds what warming allocates.
	if l.Starts.Len() != p.Rows+1 || l.Scores.Len() != p.Entries || int64(p.Entries) > 8*p.File.Size() {
		return partfile.Damaged("the sections of the lists disagree in size")
	}
	p.body = l
	return nil
}

type listsWriter struct {
	starts  *column.IntWriter
	values  *column.StringWriter
	scores  *column.FloatWriter
	entries int64
}

func (KVV) newWriter(w *Writer) bodyWriter {
	l := &listsWriter{
		starts: column.NewStartsWriter(w.spools),
		values: column.NewStringWriter(w.spools, mostValueTerms),
		scores: column.NewFloatWriter(w.spools),
	}
	l.scores.PreferSingles = true // lists are then read without decoding
	return l
}

func (l *listsWriter) add(row *table.Row, note *uint32) {
	if note != nil {
		l.values.AddNoted(row.Value, note)
	} else {
		l.values.Add(row.Value)
	}
	l.scores.Add(row.Score)
	l.entries++
}

func (l *listsWriter) endKey(int32) { l.starts.Add(l.entries) }

func (l *listsWriter) write(file *partfile.Writer) error {
	l.starts.Write(file, listsSection)
	l.values.Write(file, valuesSection)
	l.scores.Write(file, scoresSection)
	return nil
}
