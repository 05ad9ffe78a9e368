package source

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/source/cell"
	"github.com/trawl/trawl/internal/table"
)

// Encoder writes rows as JSON objects that Rows and Decoder read back the same.
// It is safe for concurrent use.
type Encoder struct {
	shape   *shape
	members []member
	ascii   bool
	nulls   []string
}

// member is one source column, which several of a shape's columns may read.
type member struct {
	prefix []byte // the quoted name and a colon
	column int    // the one that is written
	part   int    // of a key of several columns, from 1; else 0
}

// NewEncoder makes an encoder for a table. If the table names an encoding, its rows
// are written in ASCII, which reads the same under that encoding.
func NewEncoder(schema *table.Schema, options Options) *Encoder {
	e := &Encoder{shape: newShape(schema), ascii: options.Encoding != "", nulls: options.NullValues}
	columns := e.shape.columns
	var names []string // of the members
	add := func(name string, column, part int) {
		names = append(names, name)
		e.members = append(e.members, member{append(value.OfString(name).AppendJSON(nil), ':'), column, part})
	}
	for i, column := range columns {
		if column.Parts != nil {
			for part, name := range column.Names() {
				add(name, i, part+1)
			}
		} else if same := slices.Index(names, column.Name); same < 0 {
			add(column.Name, i, 0)
		} else if loss(column) < loss(columns[e.members[same].column]) {
			e.members[same].column = i
		}
	}
	return e
}

// loss ranks ways to read one cell: the others can be had from the one that loses least.
func loss(c Column) int {
	order := []value.Type{
		value.String, value.Text, value.Int, value.Float, value.Time, value.Bool, value.Strings, value.Ints,
		value.Floats,
	}
	switch c.Role {
	case ID:
		return -1
	case Field:
		return slices.Index(order, c.Type)
	}
	return len(order)
}

// AppendRow appends a row, with no line ending.
func (e *Encoder) AppendRow(dst []byte, row *table.Row) []byte {
	return e.AppendUpdate(dst, &table.Update{Row: *row})
}

// AppendUpdate appends an update, with no line ending.
func (e *Encoder) AppendUpdate(dst []byte, u *table.Update) []byte {
	start := len(dst)
	dst = append(dst, '{')
	var parts []string
	if n := len(e.shape.schema.KeyParts); n > 0 {
		parts = cell.SplitID(u.Key, n)
	}
	for _, m := range e.members {
		if m.part > 0 {
			dst = append(e.appendString(append(dst, m.prefix...), parts[m.part-1]), ',')
		} else if e.carries(u, m.column) {
			dst = append(e.appendColumn(append(dst, m.prefix...), &u.Row, m.column), ',')
		}
	}
	dst = dst[:len(dst)-1]
	if u.Op != table.Upsert {
		dst = append(append(append(dst, `,"_op":"`...), opNames[u.Op]...), '"')
	}
	if u.Op == table.Replace {
		dst = append(dst, `,"_entries":[`...)
		for i := range u.Entries.Len() {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = e.AppendRow(dst, new(u.Entry(i, len(e.shape.schema.Fields))))
		}
		dst = append(dst, ']')
	}
	if e.ascii {
		dst = appendASCII(dst[:start], string(dst[start:]))
	}
	return append(dst, '}')
}

func (e *Encoder) carries(u *table.Update, column int) bool {
	s := e.shape
	switch field := column - s.fields; {
	case field >= s.schema.CountFields().Counts:
		return u.Op == table.Upsert && !u.Fields[field].IsNull() && !s.schema.IsCount(field)
	case column == 0 || u.Op == table.Upsert:
		return true
	case u.Op == table.Replace:
		return false
	case column == s.value:
		return u.Value != ""
	case column == s.score:
		return u.ScoreGiven
	case column == s.vector:
		return u.Vector != nil
	case u.Op == table.Patch:
		return u.Given[field]
	default:
		return field < len(u.Fields) && !u.Fields[field].IsNull()
	}
}

func (e *Encoder) appendColumn(dst []byte, row *table.Row, column int) []byte {
	switch column {
	case 0:
		return e.appendString(dst, row.Key)
	case e.shape.value:
		return e.appendString(dst, row.Value)
	case e.shape.score:
		return value.OfFloat(row.Score).AppendJSON(dst)
	case e.shape.vector:
		dst = append(dst, '[')
		for i, f := range row.Vector {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = strconv.AppendFloat(dst, float64(f), 'g', -1, 32)
		}
		return append(dst, ']')
	}
	v := row.Fields[column-e.shape.fields]
	if e.shape.columns[column].Name == e.shape.schema.Score && (v.Type() == value.Int || v.Type() == value.Float) &&
		v.Float() != row.Score {
		v = value.OfFloat(row.Score) // duplicates were summed; one column cannot hold both, and the order matters more
	}
	if v.Type() == value.String {
		return e.appendString(dst, v.Str())
	}
	return v.AppendJSON(dst)
}

func (e *Encoder) appendString(dst []byte, text string) []byte {
	if e.nulls != nil && slices.Contains(e.nulls, strings.TrimSpace(text)) {
		return cell.AppendEscaped(dst, text)
	}
	return value.OfString(text).AppendJSON(dst)
}

func appendASCII(dst []byte, json string) []byte {
	for _, r := range json {
		if r < utf8.RuneSelf {
			dst = append(dst, byte(r))
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			dst = fmt.Appendf(dst, `\u%04x`, unit)
		}
	}
	return dst
}
