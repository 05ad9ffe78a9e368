package part

import (
	"context"
	"fmt"

	"github.com/trawl/trawl/index/internal/column"
	"github.com/trawl/trawl/index/internal/partfile"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/table"
)

// IDs is the ids of a part's file, for a reader that needs no rows.
type IDs struct {
	File   *partfile.File
	Keys   column.Strings
	Values *column.Strings // nil unless it has lists
}

// OpenIDs checks and maps a file. The caller closes it.
func OpenIDs(ctx context.Context, info table.Part) (*IDs, error) {
	var head description
	file, err := openFile(ctx, info, &head)
	if err != nil {
		return nil, err
	}
	p := &IDs{File: file}
	if p.Keys, err = OpenIDSection(file, keysSection); err == nil && head.Kind == table.KVV {
		p.Values = new(column.Strings)
		*p.Values, err = OpenIDSection(file, valuesSection)
	}
	if err != nil {
		file.Close()
		return nil, fmt.Errorf("%s: %w", info.Path, err)
	}
	return p, nil
}

// OpenIDSection reads the strings under a name, and checks that each is an id.
func OpenIDSection(file *partfile.File, name string) (column.Strings, error) {
	s, err := column.OpenStrings(file, name)
	if err != nil {
		return s, err
	}
	file.All(s.Terms(), func(from, to int) bool {
		for code := from; err == nil && code < to; code++ {
			if n := len(s.Term(uint32(code))); n == 0 || n > ids.MaxBytes {
				err = partfile.Damaged("%q has an id of %d bytes", name, n)
			}
		}
		return err == nil
	})
	return s, err
}
