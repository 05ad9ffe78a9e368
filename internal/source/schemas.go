package source

import (
	"fmt"
	"slices"

	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/source/cell"
	"github.com/trawl/trawl/internal/source/formats"
	"github.com/trawl/trawl/internal/source/spec"
	"github.com/trawl/trawl/internal/table"
)

// UpdateSchema is as much of a table's settings as says what its updates mean.
// Manifests and the update log store it as JSON.
type UpdateSchema struct {
	Schema  table.Schema `json:"schema"`
	Options Options      `json:"options"`

	// Feed, unless nil, says that what it accepted is the events of a stream.
	Feed *spec.Feed `json:"feed,omitempty"`
}

// UpdateSchemaOf leaves out the settings that have no bearing on how an update is read.
func UpdateSchemaOf(s *table.Schema, o Options) UpdateSchema {
	u := UpdateSchema{
		Schema: table.Schema{
			Kind: s.Kind, Key: s.Key, KeyParts: s.KeyParts, Value: s.Value, Score: s.Score, Vector: s.Vector,
			Version: s.Version,
		},
		Options: Options{
			Decimal: o.Decimal, DateOrder: o.DateOrder, TimeUnit: o.TimeUnit, UnknownColumns: o.UnknownColumns,
			TimeFormat: o.TimeFormat, NullValues: o.NullValues,
		},
	}
	if s.TTL != nil {
		u.Schema.TTL = &table.TTL{Field: s.TTL.Field}
	}
	for _, f := range s.Fields {
		f.Invert, f.Language = false, ""
		u.Schema.Fields = append(u.Schema.Fields, f)
	}
	return u
}

// MatchFields returns, for each field of to, the index of the same field in from, or -1. It is the one of
// its name. Failing that it has been renamed, and is still the version, the time of the ttl, or the reader
// of a column that it had in one of the table's schemas.
func MatchFields(to, from *table.Schema, history []UpdateSchema) []int {
	ttlField := func(s *table.Schema) string {
		if s.TTL == nil {
			return ""
		}
		return s.TTL.Field
	}
	columnsOf := func(f table.Field) []string {
		columns := []string{f.Column}
		for _, h := range history {
			if i := h.Schema.Field(f.Name); i >= 0 {
				columns = append(columns, h.Schema.Fields[i].Column)
			}
		}
		return columns
	}
	tests := []func(f, old table.Field) bool{
		func(f, old table.Field) bool { return f.Name == old.Name },
		func(f, old table.Field) bool { return f.Name == to.Version && old.Name == from.Version },
		func(f, old table.Field) bool { return f.Name == ttlField(to) && old.Name == ttlField(from) },
		func(f, old table.Field) bool { return f.Column == old.Column },
		func(f, old table.Field) bool {
			had := columnsOf(old)
			return slices.ContainsFunc(columnsOf(f), func(column string) bool { return slices.Contains(had, column) })
		},
	}
	matches := slices.Repeat([]int{-1}, len(to.Fields))
	taken := make([]bool, len(from.Fields))
	for _, same := range tests {
		for i, f := range to.Fields {
			for j, old := range from.Fields {
				if matches[i] < 0 && !taken[j] && same(f, old) {
					matches[i], taken[j] = j, true
				}
			}
		}
	}
	return matches
}

// matchColumns returns, for each column of a shape, the one that stood for it in another schema, or nil.
func matchColumns(to *shape, other *table.Schema, history []UpdateSchema) []*Column {
	from := newShape(other)
	matches := make([]*Column, len(to.columns))
	for _, pair := range [][2]int{{0, 0}, {to.value, from.value}, {to.score, from.score}, {to.vector, from.vector}} {
		if pair[0] >= 0 && pair[1] >= 0 && len(to.columns[pair[0]].Parts) == len(from.columns[pair[1]].Parts) {
			matches[pair[0]] = &from.columns[pair[1]]
		}
	}
	for i, j := range MatchFields(to.schema, other, history) {
		if j >= 0 {
			matches[to.fields+i] = &from.columns[from.fields+j]
		}
	}
	return matches
}

// Provenance says under which schema some stored updates were written.
type Provenance struct {
	Accepted UpdateSchema
	History  []UpdateSchema // all that the table has had, through which renamed fields are followed

	// Also is the schemas whose names the writer may have used. They count for a column that an update
	// lacks under its accepted name, unless the accepted schema reads them as something else.
	Also []UpdateSchema

	// Feed, unless nil, is how the table now takes the events of Accepted.Feed.
	Feed *spec.Feed

	// Checked says that a node has accepted the updates, so no unknown column refuses them now.
	Checked bool

	// NullDeletesList is what a delete with a null value meant in a log of format version 1.
	NullDeletesList bool
}

// conversion finds the cells of a table's columns in rows that were written for another of its schemas.
type conversion struct {
	refusal   error         // of every update, if the schemas have nothing in common
	columns   []columnAsWas // as the decoder's; then _op, _entries and the parts of the key
	parser    cell.Parser   // with the accepted settings
	scoreless bool          // every score was 1
}

type columnAsWas struct {
	positions []int // among the row's cells; the first that is there counts
	added     bool  // the accepted schema ignored it
	retyped   bool  // its text is read by the table's own settings
}

// NewDecoderFor makes a decoder that reads updates as another of the table's schemas meant them.
func NewDecoderFor(schema *table.Schema, options Options, lim limits.Limits, from Provenance) *Decoder {
	options.UnknownColumns = from.Accepted.Options.UnknownColumns
	if from.Checked {
		options.UnknownColumns = ""
	}
	d := NewDecoder(schema, options, lim)
	accepted := &from.Accepted.Schema
	c := &conversion{parser: newParser(from.Accepted.Options, lim), scoreless: accepted.Score == ""}
	c.parser.FormatsScore = formatsScore(accepted, from.Accepted.Options)
	if accepted.Kind != schema.Kind {
		c.refusal = fmt.Errorf("it is an update of a %s table, and the kind is now %s", accepted.Kind, schema.Kind)
	}
	d.converting, d.nullDeletesList = c, from.NullDeletesList
	d.wanted = &formats.Columns{Unwanted: d.noteUnknown}
	for _, column := range spec.ColumnsOf(accepted) {
		for _, name := range column.Names() {
			d.wanted.Add(name, false)
		}
	}
	c.columns = findColumns(d.shape, d.wanted, from)

	d.layout.columns, d.layout.positions = slices.Clone(d.shape.columns), d.layout.every
	for i, was := range matchColumns(d.shape, accepted, from.History) {
		c.columns[i].added = was == nil
		c.columns[i].retyped = was == nil || !readAsWas(&d.layout.columns[i], was)
	}
	d.op, d.entries = len(c.columns), len(c.columns)+1
	for _, name := range []string{opColumn, entriesColumn} {
		c.columns = append(c.columns, columnAsWas{positions: []int{d.wanted.Add(name, false)}})
	}
	if parts := d.layout.parts[0]; parts != nil {
		c.findKeyParts(parts, d.wanted, spec.ColumnsOf(accepted)[0].Parts)
	}
	return d
}

// findKeyParts adds the columns of a key of several. They are those that it had, if it had as many.
func (c *conversion) findKeyParts(parts *layout, wanted *formats.Columns, was []Column) {
	parts.columns = slices.Clone(parts.columns)
	for i := range parts.columns {
		name := parts.columns[i].Name
		if len(was) == len(parts.columns) && !slices.ContainsFunc(was, func(c Column) bool { return c.Name == name }) {
			name = was[i].Name
			readAsWas(&parts.columns[i], &was[i])
		}
		parts.positions[i] = len(c.columns)
		c.columns = append(c.columns, columnAsWas{positions: []int{wanted.Add(name, false)}})
	}
}

// findColumns says where each column of a shape may lie. It adds to wanted, which has the accepted columns.
func findColumns(s *shape, wanted *formats.Columns, from Provenance) []columnAsWas {
	accepted := slices.Clone(wanted.Names)
	matches := matchColumns(s, &from.Accepted.Schema, from.History)
	columns := make([]columnAsWas, len(s.columns))
	for i, column := range s.columns {
		name, known := acceptedName(s, matches, i)
		if known || !slices.Contains(accepted, column.Name) {
			columns[i].positions = []int{wanted.Add(name, false)}
		}
	}
	for _, other := range from.Also {
		for i, was := range matchColumns(s, &other.Schema, from.History) {
			if was != nil && !slices.Contains(accepted, was.Name) {
				columns[i].positions = append(columns[i].positions, wanted.Add(was.Name, false))
			}
		}
	}
	return columns
}

// acceptedName returns the name that column i had, and whether the accepted schema read it. A new field
// follows any other reader of its column, as when a key is also declared as a field.
func acceptedName(s *shape, matches []*Column, i int) (name string, known bool) {
	if matches[i] != nil {
		return matches[i].Name, true
	}
	for j, other := range s.columns {
		if other.Name == s.columns[i].Name && matches[j] != nil {
			return matches[j].Name, true
		}
	}
	return s.columns[i].Name, false
}

// readAsWas makes a column read its cells as it once did, and reports whether its type allows that.
func readAsWas(column, was *Column) bool {
	if column.Role != Field {
		if was.Type != value.Null && was.Type != value.String {
			column.Type = was.Type
		}
		return true
	}
	if was.Type.IsList() && column.Type.IsList() {
		column.Split = was.Split
	}
	among := func(types ...value.Type) bool {
		return slices.Contains(types, was.Type) && slices.Contains(types, column.Type)
	}
	return was.Type == column.Type || among(value.Int, value.Float) || among(value.Ints, value.Floats)
}

// convert returns a row's cells in the order of the decoder's columns. It reuses into.
func (d *Decoder) convert(into, row []cell.Cell) []cell.Cell {
	columns := d.converting.columns
	into = slices.Grow(into[:0], len(columns))[:len(columns)]
	clear(into)
	for i, column := range columns {
		at := slices.IndexFunc(column.positions, func(position int) bool { return row[position].Kind != cell.Absent })
		if at < 0 {
			continue
		}
		if at > 0 && d.Renamed != nil {
			d.Renamed(d.wanted.Names[column.positions[at]])
		}
		into[i] = row[column.positions[at]]
		// What was ignored cannot refuse an update afterwards.
		if column.added && d.layout.read(d.parser, into, d.layout.every[i:i+1], &d.record) != nil {
			into[i] = cell.Cell{}
		}
	}
	return into
}

// readConverted is layout.readChecked, with each column's own settings.
func (d *Decoder) readConverted(cells []cell.Cell, columns []int) error {
	d.converting.parser.Reset()
	for n, i := range columns {
		parser := &d.converting.parser
		if d.converting.columns[i].retyped {
			parser = d.parser
		}
		if err := d.layout.readChecked(parser, cells, columns[n:n+1], &d.record); err != nil {
			if field := i - d.shape.fields; field >= 0 {
				return fmt.Errorf("field %s: %w", d.shape.schema.Fields[field].Name, err)
			}
			return err
		}
	}
	return nil
}
