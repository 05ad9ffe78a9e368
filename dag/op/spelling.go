package op

import (
	"slices"
	"strings"

	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/source/cell"
	"github.com/trawl/trawl/internal/table"
)

// Spelling writes an id from a request as a table wrote its own: trimmed and, in a column that is
// declared int, as a plain number. Unless it is AsWritten, it has a letter for each column.
type Spelling string

// AsWritten is the spelling of ids with no int column.
const AsWritten Spelling = ""

const intColumn, otherColumn = 'i', 's'

// KeySpelling returns the spelling of a table's keys.
func KeySpelling(schema *table.Schema) Spelling { return spellingOf(schema, schema.KeyColumns()...) }

// CandidateSpelling returns the spelling of the ids that are found in a table: a list's values, or else the keys.
func CandidateSpelling(schema *table.Schema) Spelling {
	if schema.Kind == table.KVV {
		return spellingOf(schema, schema.Value)
	}
	return KeySpelling(schema)
}

func spellingOf(schema *table.Schema, columns ...string) Spelling {
	letters := slices.Repeat([]byte{otherColumn}, len(columns))
	for i, column := range columns {
		if column != "" && schema.Declared(column, value.Int) == value.Int {
			letters[i] = intColumn
		}
	}
	if !slices.Contains(letters, intColumn) {
		return AsWritten
	}
	return Spelling(letters)
}

// Of spells one id.
func (s Spelling) Of(id string) string {
	id = strings.TrimSpace(id)
	switch {
	case s == AsWritten || len(id) > ids.MaxBytes:
		return id
	case len(s) == 1:
		return cell.IntID(id)
	}
	given := cell.SplitID(id, len(s))
	parts := slices.Clone(given)
	for i := range parts {
		if s[i] == intColumn {
			parts[i] = cell.IntID(parts[i])
		}
	}
	if slices.Equal(parts, given) { // it may have fewer parts, which joining would add
		return id
	}
	return new(cell.Parser).JoinID(parts)
}

// All spells some ids.
func (s Spelling) All(a *arena.Arena, given []string) []string {
	spelled := arena.Strings.Make(a, len(given))
	for i, id := range given {
		spelled[i] = s.Of(id)
	}
	return spelled
}

// Key is Context.Key of the spelled value.
func (s Spelling) Key(x *Context, v value.Value) ids.Handle {
	if v.Type() == value.String {
		v = value.OfString(s.Of(v.Str()))
	}
	return x.Key(v)
}

// Handles spells the ids of candidates. The result is read-only.
func (s Spelling) Handles(x *Context, handles []ids.Handle) []ids.Handle {
	if s == AsWritten {
		return handles
	}
	spelled := arena.Clone(x.Temp, handles)
	for i, h := range handles {
		id := x.IDs.ID(h)
		if plain := s.Of(id); plain != id {
			spelled[i] = x.Key(value.OfString(plain))
		}
	}
	return spelled
}
