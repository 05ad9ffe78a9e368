package source

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/source/cell"
	"github.com/trawl/trawl/internal/source/formats"
	"github.com/trawl/trawl/internal/source/spec"
	"github.com/trawl/trawl/internal/table"
)

var opNames = []string{table.Upsert: "upsert", table.Patch: "patch", table.Delete: "delete", table.Replace: "replace"}

const (
	opColumn, entriesColumn = "_op", "_entries"

	// mostIgnored bounds the names of ignored columns that are kept, and ignoredBytes their length.
	mostIgnored, ignoredBytes = 100, 200
)

// Ignored counts, by name, the columns of updates that their table does not have.
type Ignored map[string]int64

// Add counts a column so many times, unless too many others are there.
func (g Ignored) Add(name string, times int64) {
	if len(name) > ignoredBytes {
		name = strings.ToValidUTF8(name[:ignoredBytes], "")
	}
	if _, known := g[name]; known || len(g) < mostIgnored {
		g[strings.Clone(name)] += times // assigning replaces the key too
	}
}

// Decoder turns JSON rows into updates of one table. It is not safe for concurrent use.
type Decoder struct {
	// The caller may set these between rows.
	Arena   *arena.Arena      // holds the updates' Fields and Vector; with none, they own their memory
	Now     int64             // the updates' Time
	Ignored Ignored           // unless nil, counts the columns that are ignored
	Renamed func(name string) // unless nil, hears of each column that was found through Provenance.Also

	// ReadClock is set once what an event stands for has depended on Now.
	ReadClock bool

	shape    *shape
	layout   *layout
	wanted   *formats.Columns
	parser   *cell.Parser
	where    *spec.Filter // nil if there is none
	rowBytes int

	feeder  *feeder  // nil unless the rows are a stream's events
	renames [][2]int // a cell of an event, and one that stands in for it

	converting      *conversion // nil for rows that were written for this very schema
	nullDeletesList bool
	refusesUnknown  bool
	unknown         error // about a column that has been met, under refusesUnknown

	op, entries int   // positions among the cells
	version     int   // the position of the field, or -1
	identity    []int // the columns that a delete reads

	cells, entryCells, unconverted []cell.Cell
	texts                          cell.Texts
	record                         Record
	entryArena                     arena.Arena
	entryRecords                   value.RecordBuilder
}

// NewDecoder makes a decoder that reads values as the table's source is read. The table
// applies where, which it alone can do for a patch.
func NewDecoder(schema *table.Schema, options Options, lim limits.Limits) *Decoder {
	parser := newParser(options, lim)
	return newDecoder(schema, options, new(formats.Columns), &parser, lim)
}

func newDecoder(
	schema *table.Schema, options Options, wanted *formats.Columns, parser *cell.Parser, lim limits.Limits,
) *Decoder {
	s := newShape(schema)
	for i := range s.columns {
		s.columns[i].Optional = i > 0
	}
	d := &Decoder{
		shape: s, layout: newLayout(s.columns, wanted), wanted: wanted, parser: parser, rowBytes: lim.RowBytes,
		refusesUnknown: options.UnknownColumns == "error",
	}
	wanted.Unwanted = d.noteUnknown
	parser.FormatsScore = formatsScore(schema, options)
	d.where, _ = spec.NewFilter(options.Where, s.columns, lim) // a table whose where is wrong does not open
	d.op, d.entries = wanted.Add(opColumn, false), wanted.Add(entriesColumn, false)
	d.record.Values, d.identity = make([]value.Value, len(s.columns)), []int{0}
	if s.value >= 0 {
		d.identity = append(d.identity, s.value)
	}
	if d.version = schema.Field(schema.Version); d.version >= 0 {
		d.identity = append(d.identity, s.fields+d.version)
	}
	return d
}

func (d *Decoder) noteUnknown(name string) {
	switch {
	case name == "": // as after the last comma of a spreadsheet's header
	case d.refusesUnknown && d.unknown == nil:
		d.unknown = fmt.Errorf("%w (the table has unknown_columns: error)",
			fault.Unknown("column", name, d.wanted.Names))
	case !d.refusesUnknown && d.Ignored != nil:
		d.Ignored.Add(name, 1)
	}
}

// TakeNumbersAsWritten makes the decoder read times such as 2024, and ids in floats too large to be exact,
// as they stand. It is for updates that were accepted, perhaps by an earlier version, which read them so.
func (d *Decoder) TakeNumbersAsWritten() {
	d.parser.Lenient = true
	if d.converting != nil {
		d.converting.parser.Lenient = true
	}
}

// Decode reads one JSON object. A vector's length is checked only if the schema has a Dim.
func (d *Decoder) Decode(row []byte) (table.Update, error) {
	if len(row) > d.rowBytes {
		return table.Update{}, limits.Exceeded("the size of the row in bytes", "row_bytes", d.rowBytes)
	}
	if !utf8.Valid(row) {
		return table.Update{}, fault.Bad("the row is not UTF-8 text")
	}
	d.unknown = nil
	err := formats.CheckObject(row)
	if err == nil && d.feeder != nil {
		u, err := d.decodeEvent(d.texts.Of(row))
		u.Time = d.Now
		return u, refusal(cmp.Or(d.unknown, err))
	}
	if err == nil {
		d.cells, err = d.object(d.cells, d.texts.Of(row))
	}
	if err != nil {
		return table.Update{}, refusal(err)
	}
	u, err := d.update(d.cells)
	u.Time = d.Now
	return u, refusal(cmp.Or(d.unknown, err))
}

// object reads a valid JSON object into cells, which it reuses.
func (d *Decoder) object(cells []cell.Cell, text string) (_ []cell.Cell, err error) {
	if d.converting == nil {
		return d.wanted.Object(cells, text)
	}
	if d.unconverted, err = d.wanted.Object(d.unconverted, text); err != nil {
		return cells, err
	}
	return d.convert(cells, d.unconverted), d.converting.refusal
}

// DecodeKey makes the delete that a message with this key and no value stands for.
func (d *Decoder) DecodeKey(key []byte) (table.Update, error) {
	size := len(d.wanted.Names)
	if d.converting != nil {
		size = len(d.converting.columns)
	}
	d.cells = append(d.cells[:0], make([]cell.Cell, size)...)
	d.layout.setKey(d.cells, d.texts.Of(key))
	u, err := d.delete(d.cells)
	u.Time = d.Now
	return u, refusal(err)
}

// refusal gives an error the code bad_request, unless it is about a limit.
func refusal(err error) error {
	if err == nil || errors.Is(err, errLeftOut) {
		return err
	}
	if refused := fault.From(err); refused.Code == fault.TooLarge {
		return refused
	}
	return fault.Bad("%v", err)
}

func (d *Decoder) update(cells []cell.Cell) (table.Update, error) {
	op := table.Upsert
	if c := &cells[d.op]; !c.IsEmpty() {
		name := strings.TrimSpace(c.String())
		i := slices.IndexFunc(opNames, func(known string) bool { return strings.EqualFold(known, name) })
		if i < 0 {
			return table.Update{}, fault.Unknown("_op", name, opNames)
		}
		op = table.Op(i)
	}
	if err := d.checkEvent(op, nil); err != nil {
		return table.Update{}, err
	}
	switch schema := d.shape.schema; {
	case op == table.Replace && schema.Kind != table.KVV:
		return table.Update{}, fmt.Errorf("_op replace is for the lists of a kvv table; in a %s table, upsert replaces the row", schema.Kind)
	case (op == table.Patch || op == table.Replace) && d.version >= 0:
		return table.Update{}, fmt.Errorf("_op %s is refused by a table that has a version (%s); send whole rows", opNames[op], schema.Version)
	case op != table.Replace && !cells[d.entries].IsEmpty():
		return table.Update{}, fmt.Errorf("_entries goes only with _op replace, not %s", opNames[op])
	case op == table.Patch:
		return d.patch(cells)
	case op == table.Delete:
		return d.delete(cells)
	case op == table.Replace:
		return d.replace(cells)
	}
	row, err := d.wholeRow(cells)
	if err != nil && d.failsWhere(cells) {
		return d.removal(cells)
	}
	if err == nil {
		err = d.checkEvent(op, &row)
	}
	return table.Update{Row: row}, err
}

// readRecord leaves some columns in d.record, and the others null.
func (d *Decoder) readRecord(cells []cell.Cell, columns []int) error {
	d.parser.Reset()
	clear(d.record.Values)
	d.record.Vector = nil
	if d.converting != nil {
		return d.readConverted(cells, columns)
	}
	return d.layout.readChecked(d.parser, cells, columns, &d.record)
}

// read returns a row, made of some columns, that borrows only from the arena.
func (d *Decoder) read(cells []cell.Cell, columns []int) (table.Row, error) {
	if err := d.readRecord(cells, columns); err != nil {
		return table.Row{}, err
	}
	row := d.shape.row(&d.record)
	if row.Key == "" {
		return table.Row{}, d.shape.emptyError(0)
	}
	row.Key, row.Value = strings.Clone(row.Key), strings.Clone(row.Value)
	if row.Vector != nil {
		row.Vector = arena.Clone(d.Arena, row.Vector)
	}
	fields := value.Values.Make(d.Arena, len(row.Fields))
	for i, v := range row.Fields {
		fields[i] = cell.Own(v)
	}
	row.Fields = fields
	return row, d.shape.checkVector(row.Vector, d.shape.schema.Dim)
}

func (d *Decoder) wholeRow(cells []cell.Cell) (table.Row, error) {
	row, err := d.read(cells, d.layout.every)
	if err != nil {
		return row, err
	}
	if at := d.shape.score; at >= 0 && d.converting != nil && d.converting.scoreless && d.record.Values[at].IsNull() {
		row.Score = 1
		d.record.Values[at] = value.OfFloat(1)
	}
	if empty := d.shape.firstEmpty(&d.record); empty >= 0 {
		return row, d.shape.emptyError(empty)
	}
	if d.version >= 0 && row.Fields[d.version].IsNull() {
		return row, fmt.Errorf("column %q: the version is missing, and this table needs one in every upsert", d.shape.schema.Fields[d.version].Column)
	}
	return row, nil
}

func (d *Decoder) patch(cells []cell.Cell) (table.Update, error) {
	s := d.shape
	row, err := d.read(cells, d.layout.every)
	if err == nil && s.value >= 0 && row.Value == "" {
		err = s.emptyError(s.value)
	}
	u := table.Update{Op: table.Patch, Row: row, Given: arena.Make[bool](d.Arena, len(row.Fields))}
	for i := range u.Given {
		u.Given[i] = cells[d.layout.positions[s.fields+i]].Kind != cell.Absent
	}
	u.ScoreGiven = s.score >= 0 && !d.record.Values[s.score].IsNull()
	return u, err
}

func (d *Decoder) delete(cells []cell.Cell) (table.Update, error) {
	row, err := d.read(cells, d.identity)
	if at := d.shape.value; err == nil && at >= 0 && row.Value == "" {
		if kind := cells[d.layout.positions[at]].Kind; kind != cell.Absent && (kind != cell.Null || !d.nullDeletesList) {
			err = fmt.Errorf("%w; to delete the whole list, leave it out", d.shape.emptyError(at))
		}
	}
	return table.Update{Op: table.Delete, Row: row}, err
}

func (d *Decoder) replace(cells []cell.Cell) (table.Update, error) {
	row, err := d.read(cells, d.identity[:1])
	if err != nil {
		return table.Update{}, err
	}
	entries := &cells[d.entries]
	if entries.Kind != cell.Array && !cell.IsJSONArray(entries.Text) {
		return table.Update{}, errors.New("_op replace needs _entries, an array of rows; [] empties the list")
	}
	count := 0
	if err := cell.Members(entries.Text, func(string, cell.Cell) error { count++; return nil }); err != nil {
		return table.Update{}, err
	}
	u := table.Update{Op: table.Replace, Row: row, Entries: table.NewEntries(count)}
	defer func(callers *arena.Arena) { d.Arena = callers }(d.Arena)
	d.Arena = &d.entryArena
	number := 0
	err = cell.Members(entries.Text, func(_ string, c cell.Cell) error {
		entry, err := d.entry(&c, row.Key)
		if err == nil {
			u.Entries.Add(&entry, &d.entryRecords)
		} else if !errors.Is(err, errLeftOut) {
			return fmt.Errorf("_entries[%d]: %w", number, err)
		}
		d.entryArena.Reset()
		number++
		return nil
	})
	return u, err
}

func (d *Decoder) entry(c *cell.Cell, key string) (row table.Row, err error) {
	if c.Kind != cell.Object {
		return row, fmt.Errorf("%s is not an object", cell.Quote(c.String()))
	}
	if d.entryCells, err = d.object(d.entryCells, c.Text); err != nil {
		return row, err
	}
	d.layout.setKey(d.entryCells, key)
	if row, err = d.wholeRow(d.entryCells); err == nil && row.Key != key {
		err = fmt.Errorf("its key %q is not the list's, %q", row.Key, key)
	} else if err != nil && d.failsWhere(d.entryCells) {
		err = errLeftOut
	}
	return row, err
}
