package part

import (
	"fmt"
	"slices"
	"strings"

	"github.com/trawl/trawl/index/internal/partfile"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/pace"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

// copyBytes is how much of a section is copied between looks at the context.
const copyBytes = 128 << 10

// Revise stands for every Add, where the new part has the keys of the old one, and one row to a key. Its body is the
// same too, but for ReviseVector. Only the given fields are encoded and indexed anew. Finish copies the other sections.
func (w *Writer) Revise(fields []bool, valueOf func(a *arena.Arena, row uint32, field int) value.Value) error {
	w.revised = fields
	var scratch arena.Arena
	for row := range uint32(w.options.Old.Rows) {
		scratch.Reset()
		for field, revised := range fields {
			if revised {
				w.addField(field, valueOf(&scratch, row, field))
			}
		}
		w.info.Rows++
		w.info.Entries++
		if err := w.Advance(1); err != nil {
			return err
		}
	}
	if !w.revisesVectors(annSection) {
		w.options.OnIndexed(w.info.Rows)
	}
	return nil
}

// fieldOf returns the field that a section belongs to, or -1.
func (w *Writer) fieldOf(section string) int {
	return slices.IndexFunc(w.Fields, func(f table.Field) bool {
		return strings.HasPrefix(section, fieldSection(f)+".") || section == indexSection(f) ||
			strings.HasPrefix(section, carriedWordsSection(f)) || section == carriedRowsSection(f)
	})
}

// writeRevised writes all sections but the tombstones.
func (w *Writer) writeRevised(file *partfile.Writer, head *description) error {
	old := w.options.Old
	for _, section := range old.File.Sections {
		field := w.fieldOf(section.Name)
		if field >= 0 && w.revised[field] || isOfTombstones(section.Name) || w.revisesVectors(section.Name) {
			continue
		}
		file.Begin(section.Name)
		for some := range slices.Chunk(old.File.Section(section.Name), copyBytes) {
			file.Append(some)
			if err := pace.Step(w.ctx); err != nil {
				return err
			}
		}
	}
	if w.revisesVectors(vectorsSection) {
		if err := w.body.write(file); err != nil {
			return err
		}
	}
	for i, f := range w.Fields {
		if w.revised[i] {
			if err := w.writeField(file, i, head); err != nil {
				return fmt.Errorf("field %s: %w", f.Name, err)
			}
		} else if text := &old.Texts[i]; text.Index != nil {
			head.Fields[i].Carried = text.carried
			w.noteWords(f, text)
		}
	}
	return nil
}

func isOfTombstones(section string) bool {
	return strings.HasPrefix(section, tombstoneKeysSection) || strings.HasPrefix(section, tombstoneValuesSection) ||
		section == tombstoneVersionsSection
}
