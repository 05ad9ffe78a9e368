package index

import (
	"context"
	"fmt"
	"math"
	"runtime/debug"

	"github.com/trawl/trawl/index/internal/column"
	"github.com/trawl/trawl/index/internal/part"
	"github.com/trawl/trawl/index/internal/partfile"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/table"
)

// A release's numbering has two kinds of file, which docs/format-numbering.md describes. A table's file of ids lists
// those that it is the first to have. A part's file of numbers has one for each key, and for each term of its values.
const idsSection, keyNumbersSection, valueNumbersSection = "ids", "keys", "values"

// noNumber is stored for an id that the numbering had no room for.
const noNumber = -1

// noHandle stands for an id that has no number, or has not been loaded.
const noHandle ids.Handle = math.MaxUint32

// openChecked maps a file of a numbering. Its contents cannot tell it from another release's, so its checksum must.
func openChecked(ctx context.Context, file table.Part, read func(*partfile.File) error) (*partfile.File, error) {
	if err := Verify(ctx, file); err != nil {
		return nil, err
	}
	f, err := partfile.Open(ctx, file.Path, new(struct{}))
	if err == nil {
		if err = read(f); err != nil {
			f.Close()
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file.Path, err)
	}
	return f, nil
}

// idsFile is a mapped file of ids.
type idsFile struct {
	*partfile.File
	ids column.Strings
}

// openIDs takes a file whose Rows count its ids.
func openIDs(ctx context.Context, file table.Part) (f idsFile, err error) {
	f.File, err = openChecked(ctx, file, func(mapped *partfile.File) (err error) {
		if f.ids, err = part.OpenIDSection(mapped, idsSection); err == nil && int64(f.ids.Terms()) != file.Rows {
			return partfile.Damaged("it has %d ids, not %d", f.ids.Terms(), file.Rows)
		}
		return err
	})
	return f, err
}

// LoadIDs adds the ids of a file, whose Rows count them, to a dictionary by one of its methods, and to a numbering.
func LoadIDs(ctx context.Context, file table.Part, add func([]string, []ids.Handle), to *ids.Numbering) (err error) {
	defer fault.CatchMapped(&err, debug.SetPanicOnFault(true))
	f, err := openIDs(ctx, file)
	if err != nil {
		return err
	}
	defer f.Close()
	handles := make([]ids.Handle, internBatch)
	return eachBatch(ctx, &f.ids, func(_ int, batch []string) {
		add(batch, handles)
		to.Add(handles[:len(batch)])
	})
}

// numbersFile is a mapped file of numbers.
type numbersFile struct {
	*partfile.File
	keys, values column.Ints
}

func openNumbers(ctx context.Context, file table.Part) (*numbersFile, error) {
	f, err := new(numbersFile), error(nil)
	f.File, err = openChecked(ctx, file, func(mapped *partfile.File) (err error) {
		if f.keys, err = column.OpenInts(mapped, keyNumbersSection); err == nil {
			f.values, err = column.OpenInts(mapped, valueNumbersSection)
		}
		return err
	})
	return f, err
}
