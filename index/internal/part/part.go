// Package part writes and reads one part of a table: one immutable file, which docs/format.md describes. It knows
// nothing of other parts, of handles or of updates.
package part

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/trawl/trawl/index/internal/column"
	"github.com/trawl/trawl/index/internal/invert"
	"github.com/trawl/trawl/index/internal/partfile"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/pages"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

// The names of a part's sections, or what those of one column start with.
const (
	keysSection              = "keys"
	hashSection              = "hash"
	listsSection             = "lists"
	valuesSection            = "values"
	scoresSection            = "scores"
	vectorsSection           = "vectors"
	annSection               = "ann"
	tombstoneKeysSection     = "gone.keys"
	tombstoneValuesSection   = "gone.values"
	tombstoneVersionsSection = "gone.versions"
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

	Partition string `json:"partition,omitempty"`
}

type fieldDescription struct {
	Name    string            `json:"name"`
	Type    value.Type        `json:"type"`
	Carried *table.WordTotals `json:"carried,omitempty"`
}

func (r *ResolvedSchema) describe(file table.Part) description {
	d := description{Kind: r.Kind, Part: file.Number, Parts: r.PartCount, Partition: file.Partition}
	for _, f := range r.Fields {
		d.Fields = append(d.Fields, fieldDescription{Name: f.Name, Type: f.Type})
	}
	return d
}

func sameField(a, b fieldDescription) bool { return a.Name == b.Name && a.Type == b.Type }

func (d *description) check(want description) error {
	switch {
	case d.Kind != want.Kind || d.Part != want.Part || d.Parts != want.Parts:
		return fmt.Errorf("it is part %d of %d of a %s table, not part %d of %d of a %s table",
			d.Part, d.Parts, d.Kind, want.Part, want.Parts, want.Kind)
	case d.Partition != want.Partition:
		return fmt.Errorf("it is of the partition %q, not %q", d.Partition, want.Partition)
	case !slices.EqualFunc(d.Fields, want.Fields, sameField):
		return fmt.Errorf("it was built with other fields than the table has")
	}
	return nil
}

// Part is one mapped file.
type Part struct {
	Info table.Part
	File *partfile.File

	Rows, Entries int
	Keys          column.Strings
	hash          hashIndex
	Tombstones    TombstoneIndex

	// By field. In a kvv table the columns have a value for each entry.
	Columns  []*column.Column
	Inverted []*invert.Index
	Texts    []TextIndex

	Dim  int // of its vectors, or 0
	body any // what its layout has opened

	Packed pages.Group
	moved  []string // the sections that Packed replaces
}

// Open checks a part's file against the schema, and maps it.
func Open(ctx context.Context, r *ResolvedSchema, info table.Part) (*Part, error) {
	var head description
	file, err := openFile(ctx, info, &head)
	if err != nil {
		return nil, err
	}
	p := &Part{Info: info, File: file}
	if err := p.read(r, &head); err != nil {
		file.Close()
		return nil, fmt.Errorf("%s: %w", info.Path, err)
	}
	return p, nil
}

// CheckStored checks the part as its files are now. It leaves none of their pages in this process, unless others have
// taken their names, as when a build mends them.
func (p *Part) CheckStored(ctx context.Context) error {
	file, err := openFile(ctx, p.Info, new(description))
	if err != nil {
		return err
	}
	defer file.Close()
	if file.SameAs(p.File) {
		return nil
	}
	return p.File.Recheck(ctx)
}

func openFile(ctx context.Context, info table.Part, head *description) (*partfile.File, error) {
	file, err := partfile.Open(ctx, info.Path, head)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", info.Path, err)
	}
	base := info.Base
	if base == nil {
		base = new(table.Part)
	}
	if err := file.OpenBase(ctx, base.Path); err != nil {
		file.Close()
		return nil, fmt.Errorf("%s: %w", info.Path, err)
	}
	return file, nil
}

func (p *Part) read(r *ResolvedSchema, head *description) (err error) {
	if err := head.check(r.describe(p.Info)); err != nil {
		return err
	}
	if p.Info.Bytes != 0 && p.Info.Bytes != p.File.Size() {
		return partfile.Damaged("it has %d bytes, not %d", p.File.Size(), p.Info.Bytes)
	}
	if err := p.readKeys(); err != nil {
		return err
	}
	if err := r.layout.open(p, r, head.Dim); err != nil {
		return err
	}
	p.Inverted = make([]*invert.Index, len(r.Fields))
	p.Texts = make([]TextIndex, len(r.Fields))
	for i, f := range r.Fields {
		if err := p.readField(r, i, head.Fields[i].Carried); err != nil {
			return fmt.Errorf("field %s: %w", f.Name, err)
		}
	}
	p.Tombstones, err = openTombstones(p.File)
	return err
}

func (p *Part) readKeys() (err error) {
	if p.Keys, err = OpenIDSection(p.File, keysSection); err != nil {
		return err
	}
	p.Rows = p.Keys.Len()
	p.hash = partfile.View[uint32](p.File.Section(hashSection))
	return p.hash.check(p.File, p.Rows)
}

func (p *Part) readField(r *ResolvedSchema, i int, carried *table.WordTotals) error {
	f := r.Fields[i]
	c, err := column.Open(p.File, fieldSection(f), f.Type, p.Entries)
	if err != nil {
		return err
	}
	p.Columns = append(p.Columns, c)
	if r.HasInverted(i) {
		p.Inverted[i], err = invert.Open(p.File.Section(indexSection(f)))
		if err == nil && p.Inverted[i].Rows() != p.Rows {
			return partfile.Damaged("the inverted index has the wrong size")
		}
	} else if r.inverts(i) {
		p.Texts[i], err = openText(p.File, f, carried, p.Rows)
	}
	return err
}

// PackRows readies the fields and vectors for reads of rows at random. It must come before any other use of the part.
func (p *Part) PackRows(ctx context.Context) (err error) {
	defer fault.CatchMapped(&err, debug.SetPanicOnFault(true))
	p.moved, err = column.PackRows(ctx, &p.Packed, p.Columns)
	if v, dense := p.body.(*Vectors); dense && err == nil {
		err = v.pack(ctx, p)
	}
	return err
}

// Close unmaps the part.
func (p *Part) Close() {
	p.File.Close()
	p.Packed.Free()
}

// ReadFields fills out with the fields of a row or entry.
func (p *Part) ReadFields(a *arena.Arena, row uint32, out []value.Value) {
	for i, c := range p.Columns {
		out[i] = c.At(a, row)
	}
}

// HasExpired reports whether any row or entry has expired.
func (p *Part) HasExpired(e Expiry) bool {
	for i := 0; e.Field >= 0 && i < p.Entries; i++ {
		if e.Passed(p.Columns[e.Field].At(nil, uint32(i))) {
			return true
		}
	}
	return false
}

// Settle tells the system which of the part's sections to keep in memory. An open table holds the handles of
// list values, and perhaps those of keys and a copy of the scores, and does not read these again.
func (p *Part) Settle(ctx context.Context, keys, rest, copiedScores bool) {
	p.File.Settle(ctx, func(section string) bool {
		switch name, _, _ := strings.Cut(section, "."); name {
		case valuesSection:
			return false
		case keysSection, hashSection:
			return keys
		case scoresSection:
			return rest && !copiedScores
		}
		return rest && !slices.Contains(p.moved, section)
	})
}
