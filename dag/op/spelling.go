package operators

import (
	"strings"

	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/source/cell"
	"github.com/trawl/trawl/internal/table"
)

// spelling writes the keys that a request asks a table for as the table wrote its own:
// trimmed and, in a column that is declared int, as plain numbers.
type spelling struct {
	ints []bool // for each column of the key; nil if none is
}

func spellingOf(schema *table.Schema) spelling {
	columns := schema.KeyColumns()
	var s spelling
	for i, column := range columns {
		if column != "" && schema.Declared(column, value.Int) == value.Int {
			s.ints = append(s.ints, make([]bool, len(columns)-len(s.ints))...)
			s.ints[i] = true
		}
	}
	return s
}

func (s spelling) of(key string) string {
	key = strings.TrimSpace(key)
	switch {
	case s.ints == nil || len(key) > ids.MaxBytes:
		return key
	case len(s.ints) == 1:
		return cell.IntID(key)
	}
	parts := cell.SplitID(key, len(s.ints))
	for i, isInt := range s.ints {
		if isInt {
			parts[i] = cell.IntID(parts[i])
		}
	}
	return new(cell.Parser).JoinID(parts)
}

func (s spelling) key(x *op.Context, v value.Value) ids.Handle {
	if v.Type() == value.String {
		v = value.OfString(s.of(v.Str()))
	}
	return x.Key(v)
}

func (s spelling) keys(x *op.Context, keys []string) []string {
	spelled := arena.Strings.Make(x.Temp, len(keys))
	for i, key := range keys {
		spelled[i] = s.of(key)
	}
	return spelled
}

// candidates returns the keys that the ids of candidates stand for.
func (s spelling) candidates(x *op.Context, handles []ids.Handle) []ids.Handle {
	if s.ints == nil {
		return handles
	}
	keys := arena.Clone(x.Temp, handles)
	for i, h := range handles {
		id := x.IDs.ID(h)
		if key := s.of(id); key != id {
			keys[i] = x.Key(value.OfString(key))
		}
	}
	return keys
}
