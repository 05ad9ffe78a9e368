package source

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/source/cell"
	"github.com/trawl/trawl/internal/source/formats"
	"github.com/trawl/trawl/internal/source/spec"
	"github.com/trawl/trawl/internal/table"
)

// feeder stands before a Decoder, and turns the cells of an event into those of a row of its table.
type feeder struct {
	feed     *spec.Feed
	wanted   *formats.Columns // of the event
	parser   *cell.Parser
	fields   *layout
	record   Record         // the stream's fields
	filters  []*spec.Filter // the stream's where, and the feed's
	formulas []*spec.Filter // for each field, its expr or nil
	taken    []int          // the fields that the table takes, and the time
	sources  []cellSource   // by the position of the row's cell
	ids      []int          // the positions of the row's key and value

	op, id, time int // the positions of two of the event's cells, and a field or -1
	readsClock   bool

	adding, addingByScore *table.Adding // nil unless entries add up
	event, row            []cell.Cell
}

// cellSource says where a cell of the row comes from. A negative number is none.
type cellSource struct {
	position int // among the event's cells
	field    int
	isOne    bool
}

// NewEventDecoder makes a decoder of the events of from.Accepted.Feed, as updates of a table that now has a schema
// and a where. With no from.History, that is the schema that accepted them.
func NewEventDecoder(schema *table.Schema, where string, lim limits.Limits, from Provenance) (*Decoder, error) {
	parser := newParser(from.Accepted.Feed.Stream.Options, lim)
	return newEventDecoder(schema, where, lim, from, new(formats.Columns), &parser)
}

func newEventDecoder(
	schema *table.Schema, where string, lim limits.Limits, from Provenance, wanted *formats.Columns, parser *cell.Parser,
) (*Decoder, error) {
	feed, accepted := from.Accepted.Feed, &from.Accepted.Schema
	options := feed.Stream.Options
	options.Where, from.Accepted.Options = where, options
	var d *Decoder
	if from.History == nil {
		d = newDecoder(schema, options, new(formats.Columns), parser, lim)
	} else {
		d = NewDecoderFor(schema, options, lim, from)
		d.converting.parser.FormatsScore = false
	}
	d.parser.FormatsScore = false // a score that is the event's time comes as a time
	d.refusesUnknown = d.refusesUnknown && !from.Checked

	f := &feeder{feed: feed, wanted: wanted, parser: new(*parser), time: feed.Stream.Field(feed.Stream.Time)}
	d.feeder, wanted.Unwanted = f, d.noteUnknown
	for _, name := range feed.Stream.Columns {
		wanted.Add(name, false)
	}
	f.op, f.id = wanted.Add(opColumn, false), wanted.Add(feed.Stream.ID, false)
	f.fields = newLayout(feed.Stream.FieldColumns(), wanted)
	f.record.Values = make([]value.Value, len(f.fields.columns))
	for _, where := range []string{feed.Stream.Options.Where, feed.Where} {
		filter, err := spec.NewFilter(where, f.fields.columns, lim)
		if err != nil {
			return nil, err
		}
		if filter != nil {
			f.filters = append(f.filters, filter)
			f.readsClock = f.readsClock || filter.ReadsNow()
		}
	}
	f.formulas = make([]*spec.Filter, len(feed.Stream.Fields))
	for i, field := range feed.Stream.Fields {
		if field.Expr == "" {
			continue
		}
		formula, err := spec.NewFormula(field.Expr, f.fields.columns, lim)
		if err != nil {
			return nil, err
		}
		f.formulas[i], f.readsClock = formula, f.readsClock || formula.ReadsNow()
	}
	f.findSources(d.wanted.Names, accepted, from.Feed)
	if schema.Kind == table.KVV && schema.Counting == nil && schema.Version == "" {
		f.planAdding(d.shape, matchColumns(d.shape, accepted, from.History))
	}
	return d, nil
}

// findSources takes a column that the table has gained from where its present feed does, which may be nil.
func (f *feeder) findSources(names []string, accepted *table.Schema, present *spec.Feed) {
	if f.time >= 0 {
		f.taken = []int{f.time}
	}
	for i, name := range names {
		source := cellSource{position: -1, field: -1, isOne: slices.Contains(f.feed.Count, name)}
		if from, filled := f.feed.From[name]; filled {
			if source.field = f.feed.Stream.Field(from); source.field < 0 {
				source.position = f.wanted.Add(from, false)
			} else if source.position = f.fields.positions[source.field]; !slices.Contains(f.taken, source.field) {
				f.taken = append(f.taken, source.field)
			}
		} else if name == table.EventIDColumn {
			source.position = f.id
		} else if present != nil && present.From[name] != "" && !source.isOne {
			source.position = f.wanted.Add(present.Stream.ColumnOf(present.From[name]), false)
		}
		f.sources = append(f.sources, source)
		if name == accepted.Value || slices.Contains(accepted.KeyColumns(), name) {
			f.ids = append(f.ids, i)
		}
	}
}

// planAdding finds what adds up, and what holds an entry's time. were is the columns under the accepted schema.
func (f *feeder) planAdding(s *shape, were []*Column) {
	sums := func(column int) bool {
		c := &s.columns[column]
		return were[column] != nil && (c.Role == Score || c.Type == value.Int || c.Type == value.Float) &&
			slices.Contains(slices.Concat(f.feed.Sum, f.feed.Count), were[column].Name)
	}
	isTime := func(column int) bool {
		return were[column] != nil && f.time >= 0 && f.feed.From[were[column].Name] == f.feed.Stream.Time
	}
	f.adding = &table.Adding{TimeField: -1}
	for i, field := range s.schema.Fields {
		f.adding.Sums = append(f.adding.Sums, sums(s.fields+i))
		if isTime(s.fields+i) && field.Type == value.Time {
			f.adding.TimeField = i
		}
	}
	if s.score >= 0 {
		f.adding.SumsScore, f.adding.ScoreIsTime = sums(s.score), isTime(s.score)
	}
	f.addingByScore = new(*f.adding)
	f.addingByScore.ScoreIsTime = f.adding.ScoreIsTime || f.adding.TimeField < 0 && !f.adding.SumsScore
}

// read leaves some of an event's fields in f.record.
func (f *feeder) read(event []cell.Cell, fields []int, now int64) (err error) {
	for at, i := range fields {
		if formula := f.formulas[i]; formula == nil {
			err = f.fields.read(f.parser, event, fields[at:at+1], &f.record)
		} else if err = f.read(event, formula.Columns(), now); err == nil {
			formula.SetNow(now)
			f.record.Values[i], err = formula.Number(f.record.Values)
		}
		if err != nil {
			return err
		}
		if f.record.Values[i].IsNull() {
			f.record.Values[i], _ = f.feed.Stream.Fields[i].DefaultValue() // the config has checked it
		}
	}
	return nil
}

// passes reads only the fields of the conditions. As in a source, an event that is left out cannot be bad in others.
func (f *feeder) passes(event []cell.Cell, now int64) (bool, error) {
	for _, filter := range f.filters {
		if err := f.read(event, filter.Columns(), now); err != nil {
			return false, err
		}
		filter.SetNow(now)
		if passes, err := filter.Test(f.record.Values); err != nil {
			return false, fmt.Errorf("where: %w", err)
		} else if !passes {
			return false, nil
		}
	}
	return true, nil
}

// rowOf returns the cells of the table's columns, valid until the next call.
func (f *feeder) rowOf(event []cell.Cell) []cell.Cell {
	f.row = slices.Grow(f.row[:0], len(f.sources))[:len(f.sources)]
	clear(f.row)
	for i, source := range f.sources {
		if source.isOne {
			f.row[i] = cell.Cell{Kind: cell.Int, Int: 1}
		} else if source.position >= 0 {
			f.row[i] = *f.parser.OrNull(&event[source.position])
		}
		if source.field >= 0 {
			f.row[i] = f.cellOf(source.field, f.row[i])
		}
	}
	return f.row
}

// cellOf returns a field as a cell. Text and lists stay as they were written, for the table to read as it does.
func (f *feeder) cellOf(field int, written cell.Cell) cell.Cell {
	v, settings := f.record.Values[field], &f.feed.Stream.Fields[field]
	switch {
	case v.IsNull():
		return cell.Cell{Kind: min(written.Kind, cell.Null)}
	case settings.Type == value.Int:
		return cell.Cell{Kind: cell.Int, Int: v.Int()}
	case settings.Type == value.Time:
		return cell.Cell{Kind: cell.Time, Int: v.Int()}
	case settings.Type == value.Float:
		return cell.Cell{Kind: cell.Float, Float: v.Float()}
	case len(settings.Columns) > 1:
		return cell.Cell{Kind: cell.String, Text: v.Str()}
	case settings.Default != "" && written.IsEmpty():
		return cell.Cell{Kind: cell.Typed, Text: settings.Default}
	}
	return written
}

// lacksID reports whether the row says that it has no key or value, as a guest's purchase has no customer.
func (f *feeder) lacksID(row []cell.Cell) bool {
	absent := func(i int) bool { return row[i].Kind == cell.Absent }
	return slices.ContainsFunc(f.ids, func(i int) bool { return row[i].IsEmpty() }) && !slices.ContainsFunc(f.ids, absent)
}

// decodeEvent reads a valid JSON object.
func (d *Decoder) decodeEvent(text string) (u table.Update, err error) {
	f := d.feeder
	if f.event, err = f.wanted.Object(f.event, text); err != nil {
		return u, err
	}
	d.findRenamed(f.event)
	return d.eventUpdate(f.event)
}

// AlsoRead lets events use the column names of another version of their stream, as while producers are moved.
func (d *Decoder) AlsoRead(other *spec.Feed) {
	f := d.feeder
	note := func(name, otherName string) {
		if !slices.Contains(f.feed.Stream.Columns, otherName) {
			d.renames = append(d.renames, [2]int{f.wanted.Add(name, false), f.wanted.Add(otherName, false)})
		}
	}
	for column, from := range f.feed.From {
		if otherFrom, filled := other.From[column]; filled {
			note(f.feed.Stream.ColumnOf(from), other.Stream.ColumnOf(otherFrom))
		}
	}
	for _, field := range f.feed.Stream.Fields {
		if other.Stream.Field(field.Name) >= 0 {
			note(field.Columns[0], other.Stream.ColumnOf(field.Name))
		}
	}
	note(f.feed.Stream.ID, other.Stream.ID)
}

func (d *Decoder) findRenamed(event []cell.Cell) {
	for _, pair := range d.renames {
		if event[pair[0]].Kind == cell.Absent && event[pair[1]].Kind != cell.Absent {
			event[pair[0]] = event[pair[1]]
			if d.Renamed != nil {
				d.Renamed(d.feeder.wanted.Names[pair[1]])
			}
		}
	}
}

// eventUpdate returns errLeftOut for an event that is not for the table.
func (d *Decoder) eventUpdate(event []cell.Cell) (u table.Update, err error) {
	f := d.feeder
	if op := &event[f.op]; !op.IsEmpty() && !strings.EqualFold(strings.TrimSpace(op.String()), opNames[table.Upsert]) {
		return u, errors.New("an event has no _op; to patch or delete, send an update to the table")
	}
	f.parser.Reset()
	d.ReadClock = d.ReadClock || f.readsClock
	if passes, err := f.passes(event, d.Now); !passes {
		return u, cmp.Or(err, errLeftOut)
	}
	if err := f.read(event, f.taken, d.Now); err != nil {
		return u, err
	}
	if f.time >= 0 {
		if err := d.checkTime(&f.record.Values[f.time]); err != nil {
			return u, err
		}
	}
	cells := f.rowOf(event)
	if f.lacksID(cells) {
		return u, errLeftOut
	}
	if d.converting != nil {
		if d.converting.refusal != nil {
			return u, d.converting.refusal
		}
		d.cells = d.convert(d.cells, cells)
		cells = d.cells
	}
	if f.adding != nil && f.adding.SumsScore && cells[d.layout.positions[d.shape.score]].IsEmpty() {
		cells[d.layout.positions[d.shape.score]] = cell.Cell{Kind: cell.Int} // a null adds nothing
	}
	if u.Row, err = d.wholeRow(cells); err != nil {
		if d.failsWhere(cells) {
			return u, errLeftOut
		}
		return u, f.explain(err)
	}
	if f.adding != nil {
		err = d.makeAddition(&u, cells, &event[f.id])
	}
	return u, err
}

// checkTime gives an event that has no time that of its arrival.
func (d *Decoder) checkTime(at *value.Value) error {
	if at.IsNull() {
		*at, d.ReadClock = value.OfTime(d.Now), true
	}
	return table.CheckEventTime(*at, d.Now)
}

func (d *Decoder) makeAddition(u *table.Update, cells []cell.Cell, id *cell.Cell) error {
	f := d.feeder
	u.Adding, u.Given = f.adding, arena.Make[bool](d.Arena, len(u.Fields))
	if d.record.Timed {
		u.Adding = f.addingByScore
	}
	for i := range u.Given {
		u.Given[i] = cells[d.layout.positions[d.shape.fields+i]].Kind != cell.Absent
	}
	v, err := f.parser.Value(f.parser.OrNull(id), value.String, "")
	if err != nil {
		return fmt.Errorf("column %q: %s %w", f.feed.Stream.ID, cell.Quote(id.String()), err)
	}
	u.EventID = strings.Clone(v.Str())
	return nil
}

// explain adds, to an error about a column of the table, the name that the sender knows it by.
func (f *feeder) explain(err error) error {
	said := err.Error()
	for _, i := range f.ids {
		if at := f.sources[i].position; at >= 0 && f.row[i].Kind == cell.Absent && errors.Is(err, errNoID) {
			err = fmt.Errorf("the event has no column %q", f.wanted.Names[at])
		}
	}
	for column, from := range f.feed.From {
		if from != column && strings.Contains(said, fmt.Sprintf("column %q", column)) {
			return fmt.Errorf("table %s, which takes %q from %q: %w", f.feed.Table, column, from, err)
		}
	}
	return fmt.Errorf("table %s: %w", f.feed.Table, err)
}
