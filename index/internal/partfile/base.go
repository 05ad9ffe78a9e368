package partfile

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
)

// magicWithBase starts a file which leaves some sections in another, its base. A base has no base of its own.
const magicWithBase = "TRAWLREV"

// inheritance is what a file says of its base.
type inheritance struct {
	Checksum uint64   `json:"xxh64,string"` // of its directory, which has those of its sections
	Sections []string `json:"sections"`
}

func (f *File) directoryChecksum() uint64 { return binary.LittleEndian.Uint64(f.trailer[8:]) }

// OpenBase maps and checks the file's base, if it has one. No section may be read before that.
func (f *File) OpenBase(ctx context.Context, path string) (err error) {
	if f.Inherits == nil {
		return nil
	}
	if path == "" {
		return Damaged("it has only some of its sections, and the file with the others is not given")
	}
	if f.base, err = Open(ctx, path, new(struct{})); err != nil {
		return fmt.Errorf("its base, %s: %w", path, err)
	}
	if f.base.Inherits != nil || f.base.directoryChecksum() != f.Inherits.Checksum {
		return Damaged("%s is not its base", path)
	}
	return nil
}

func (f *File) inherits(name string) bool {
	return f.base != nil && slices.Contains(f.Inherits.Sections, name)
}

// Names lists the sections, those of the base first.
func (f *File) Names() (names []string) {
	if f.base != nil {
		names = slices.Clone(f.Inherits.Sections)
	}
	for _, s := range f.Sections {
		names = append(names, s.Name)
	}
	return names
}

// Root returns the file that a new one can take as its base: f's own base, or else f.
func (f *File) Root() *File {
	if f.base != nil {
		return f.base
	}
	return f
}

// InRoot reports whether one of the sections lies in Root.
func (f *File) InRoot(name string) bool { return f.base == nil || f.inherits(name) }

// TotalSize is the length of the file and of its base.
func (f *File) TotalSize() int64 {
	if f.base != nil {
		return f.Size() + f.base.Size()
	}
	return f.Size()
}

// CreateOver is Create for a file that leaves some sections in a base.
func CreateOver(path string, base *File, sections []string) (*Writer, error) {
	w, err := create(path, magicWithBase)
	if err == nil {
		w.inherits = &inheritance{base.directoryChecksum(), sections}
	}
	return w, err
}
