package part

import (
	"github.com/trawl/trawl/index/internal/invert"
	"github.com/trawl/trawl/index/internal/partfile"
	"github.com/trawl/trawl/index/internal/words"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

// fieldIndexer builds the inverted index of one field from its rows, in order.
type fieldIndexer interface {
	add(row uint32, v value.Value)
	Build(rows int) ([]byte, error)
}

func newFieldIndexer(r *ResolvedSchema, field int) fieldIndexer {
	switch t := r.Fields[field].Type; {
	case !r.inverts(field):
		return nil
	case t == value.Text:
		return &wordIndexer{words.Builder{Language: words.Named(r.Fields[field].Language)}}
	case t.Element() == value.String:
		return new(termIndexer)
	}
	return new(keyIndexer)
}

type wordIndexer struct{ builder words.Builder }

func (x *wordIndexer) add(_ uint32, v value.Value) { x.builder.Add(v.Str()) }

func (x *wordIndexer) Build(int) ([]byte, error) { return x.builder.Build() }

type termIndexer struct{ invert.TermBuilder }

func (x *termIndexer) add(row uint32, v value.Value) {
	for i := range v.Len() {
		x.Add(row, v.At(i).Str())
	}
}

type keyIndexer struct{ invert.KeyBuilder }

func (x *keyIndexer) add(row uint32, v value.Value) {
	for i := range v.Len() {
		x.Add(row, OrderedKey(v.At(i)))
	}
}

// OrderedKey turns a bool, number or time into a key that orders as it does.
func OrderedKey(v value.Value) uint64 {
	switch v.Type() {
	case value.Bool:
		return invert.BoolKey(v.Bool())
	case value.Float:
		return invert.FloatKey(v.Float())
	}
	return invert.IntKey(v.Int())
}

func (w *Writer) writeIndex(file *partfile.Writer, field int, head *description) error {
	if w.indexes[field] == nil {
		return nil
	}
	blob, err := w.indexes[field].Build(int(w.info.Rows))
	if err != nil {
		return err
	}
	w.indexes[field] = nil
	f := w.Fields[field]
	file.Section(indexSection(f), blob)
	if f.Type != value.Text {
		return nil
	}
	var text TextIndex
	if w.options.CarryWords {
		text.carried = new(table.WordTotals) // a new partition adds nothing to the statistics
		if w.options.Old != nil {
			text = w.options.Old.Texts[field]
		}
		totals := text.totals()
		head.Fields[field].Carried = &totals
		text.writeCounts(file, w.spools, f)
	} else if text.Index, err = words.Open(blob); err != nil {
		return err
	}
	w.noteWords(f, &text)
	return nil
}

func (w *Writer) noteWords(f table.Field, text *TextIndex) {
	if w.info.Words == nil {
		w.info.Words = map[string]table.WordTotals{}
	}
	w.info.Words[f.Name] = text.totals()
}
