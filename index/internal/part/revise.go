package part

import (
	"cmp"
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
// same too, but for ReviseVector. Only the given fields are encoded and indexed anew. Finish keeps the other sections.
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

// keptSections lists those of the old part that Revise has left as they are.
func (w *Writer) keptSections() []string {
	return slices.DeleteFunc(w.options.Old.File.Names(), func(section string) bool {
		field := w.fieldOf(section)
		return field >= 0 && w.revised[field] || isOfTombstones(section) || w.revisesVectors(section)
	})
}

// create starts the part's file. The kept sections stay where they are if they make up half of that file, so that a
// base is never mostly dead.
func (w *Writer) create() (*partfile.Writer, error) {
	if w.revised == nil || !w.options.SharesOld {
		return partfile.Create(w.info.Path)
	}
	old, bytes := w.options.Old, int64(0)
	shared := slices.DeleteFunc(w.keptSections(), func(section string) bool { return !old.File.InRoot(section) })
	for _, section := range shared {
		bytes += int64(len(old.File.Section(section)))
	}
	if 2*bytes < old.File.Root().Size() {
		return partfile.Create(w.info.Path)
	}
	w.inherited = shared
	w.info.Base = cmp.Or(old.Info.Base, &table.Part{Path: old.Info.Path, Bytes: old.Info.Bytes, Checksum: old.Info.Checksum})
	return partfile.CreateOver(w.info.Path, old.File.Root(), shared)
}

// writeRevised writes all sections but the tombstones.
func (w *Writer) writeRevised(file *partfile.Writer, head *description) error {
	old := w.options.Old
	for _, section := range w.keptSections() {
		if slices.Contains(w.inherited, section) {
			continue
		}
		file.Begin(section)
		for some := range slices.Chunk(old.File.Section(section), copyBytes) {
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
