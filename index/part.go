package index

import (
	"context"
	"fmt"
	"slices"

	"github.com/trawl/trawl/index/internal/column"
	"github.com/trawl/trawl/index/internal/invert"
	"github.com/trawl/trawl/index/internal/partfile"
	"github.com/trawl/trawl/index/vector"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

// The names of a part's sections, or what those of one column start with.
const (
	keysSection         = "keys"
	hashSection         = "hash"
	listsSection        = "lists"
	valuesSection       = "values"
	scoresSection       = "scores"
	vectorsSection      = "vectors"
	annSection          = "ann"
	goneKeysSection     = "gone.keys"
	goneValuesSection   = "gone.values"
	goneVersionsSection = "gone.versions"
)

func fieldSection(f table.Field) string        { return "field." + f.Name }
func indexSection(f table.Field) string        { return "index." + f.Name }
func carriedWordsSection(f table.Field) string { return "carried." + f.Name + ".words" }
func carriedRowsSection(f table.Field) string  { return "carried." + f.Name + ".rows" }

// description is what a part's file says of itself.
type description struct {
	Kind   table.Kind         `json:"kind"`
	Part   int                `json:"part"`
	Parts  int                `json:"parts"`
	Dim    int                `json:"dim,omitempty"`
	Fields []fieldDescription `json:"fields,omitempty"`
}

type fieldDescription struct {
	Name    string            `json:"name"`
	Type    value.Type        `json:"type"`
	Carried *table.WordTotals `json:"carried,omitempty"`
}

func (r *rules) describe(number int) description {
	d := description{Kind: r.Kind, Part: number, Parts: r.partCount}
	for _, f := range r.Fields {
		d.Fields = append(d.Fields, fieldDescription{Name: f.Name, Type: f.Type})
	}
	return d
}

func (d *description) check(want description) error {
	switch {
	case d.Kind != want.Kind || d.Part != want.Part || d.Parts != want.Parts:
		return fmt.Errorf("it is part %d of %d of a %s table, not part %d of %d of a %s table",
			d.Part, d.Parts, d.Kind, want.Part, want.Parts, want.Kind)
	case !slices.EqualFunc(d.Fields, want.Fields, func(a, b fieldDescription) bool { return a.Name == b.Name && a.Type == b.Type }):
		return fmt.Errorf("it was built with other fields than the table has")
	}
	return nil
}

// part is one mapped file.
type part struct {
	info  table.Part
	file  *partfile.File
	place int    // among the opened parts
	first uint32 // the slot of its first row

	rows, entries int
	keys          column.Strings
	hash          hashIndex
	gone          goneIndex

	// By field. In a kvv table the columns have a value for each entry.
	columns  []*column.Column
	inverted []*invert.Index
	texts    []textIndex

	lists  column.Ints // where each row's entries start
	values column.Strings
	scores column.Floats

	dim     int
	vectors []float32
	ann     *vector.Index
}

func openPart(ctx context.Context, r *rules, info table.Part) (*part, error) {
	var head description
	file, err := partfile.Open(ctx, info.Path, &head)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", info.Path, err)
	}
	p := &part{info: info, file: file}
	if err := p.read(r, &head); err != nil {
		file.Close()
		return nil, fmt.Errorf("%s: %w", info.Path, err)
	}
	return p, nil
}

func (p *part) read(r *rules, head *description) (err error) {
	if err := head.check(r.describe(p.info.Number)); err != nil {
		return err
	}
	if p.info.Bytes != 0 && p.info.Bytes != p.file.Size() {
		return partfile.Damaged("it has %d bytes, not %d", p.file.Size(), p.info.Bytes)
	}
	if err := p.readKeys(); err != nil {
		return err
	}
	switch r.Kind {
	case table.KVV:
		err = p.readLists()
	case table.Dense:
		err = p.readVectors(r.specOf(head.Dim))
	}
	if err != nil {
		return err
	}
	p.inverted, p.texts = make([]*invert.Index, len(r.Fields)), make([]textIndex, len(r.Fields))
	for i, f := range r.Fields {
		if err := p.readField(r, i, head.Fields[i].Carried); err != nil {
			return fmt.Errorf("field %s: %w", f.Name, err)
		}
	}
	p.gone, err = openGone(p.file)
	return err
}

func openIDs(file *partfile.File, name string) (column.Strings, error) {
	s, err := column.OpenStrings(file, name)
	for code := 0; err == nil && code < s.Terms(); code++ {
		if n := len(s.Term(uint32(code))); n == 0 || n > ids.MaxBytes {
			err = partfile.Damaged("%q has an id of %d bytes", name, n)
		}
	}
	return s, err
}

func (p *part) readKeys() (err error) {
	if p.keys, err = openIDs(p.file, keysSection); err != nil {
		return err
	}
	p.rows, p.entries = p.keys.Len(), p.keys.Len()
	p.hash = partfile.View[uint32](p.file.Section(hashSection))
	return p.hash.check(p.rows)
}

func (p *part) readLists() (err error) {
	if p.values, err = openIDs(p.file, valuesSection); err != nil {
		return err
	}
	if p.scores, err = column.OpenFloats(p.file, scoresSection); err != nil {
		return err
	}
	p.entries = p.values.Len()
	if p.lists, err = column.OpenStarts(p.file, listsSection, p.entries); err != nil {
		return err
	}
	// An entry takes at least a bit, which bounds what warming allocates.
	if p.lists.Len() != p.rows+1 || p.scores.Len() != p.entries || int64(p.entries) > 8*p.file.Size() {
		return partfile.Damaged("the sections of the lists disagree in size")
	}
	return nil
}

func (p *part) readVectors(spec vector.Spec) (err error) {
	p.dim, p.vectors = spec.Dim, partfile.View[float32](p.file.Section(vectorsSection))
	if p.ann, err = vector.Open(spec, p.vectors, p.file.Section(annSection)); err == nil && p.ann.Len() != p.rows {
		return partfile.Damaged("it has %d vectors for %d keys", p.ann.Len(), p.rows)
	}
	return err
}

func (p *part) readField(r *rules, i int, carried *table.WordTotals) error {
	f := r.Fields[i]
	c, err := column.Open(p.file, fieldSection(f), f.Type, p.entries)
	if err != nil {
		return err
	}
	p.columns = append(p.columns, c)
	if r.hasInverted(i) {
		if p.inverted[i], err = invert.Open(p.file.Section(indexSection(f))); err == nil && p.inverted[i].Rows() != p.rows {
			return partfile.Damaged("the inverted index has the wrong size")
		}
	} else if r.inverts(i) {
		p.texts[i], err = openText(p.file, f, carried, p.rows)
	}
	return err
}

// bitsOf returns this part's share of a bitset of slots.
func (p *part) bitsOf(slots []uint64) []uint64 { return slots[p.first/64:][:wordsFor(p.rows)] }

func wordsFor(bits int) int { return (bits + 63) / 64 }

func (p *part) vector(row uint32) []float32 { return p.vectors[int(row)*p.dim:][:p.dim:p.dim] }

// readFields fills out with the fields of a row or entry.
func (p *part) readFields(a *arena.Arena, row uint32, out []value.Value) {
	for i, c := range p.columns {
		out[i] = c.At(a, row)
	}
}
