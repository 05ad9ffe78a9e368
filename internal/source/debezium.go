package source

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/source/cell"
	"github.com/trawl/trawl/internal/source/connect"
	"github.com/trawl/trawl/internal/source/formats"
	"github.com/trawl/trawl/internal/source/spec"
	"github.com/trawl/trawl/internal/table"
)

// ErrTruncated is what a message gives that says that every row is gone. No update stands for it,
// since it has no order among the messages of other partitions.
var ErrTruncated = errors.New("the table was truncated in its database")

// mostDeleted bounds the keys that wait for a tombstone, which a connector may never send.
const mostDeleted = 4096

// debezium reads the JSON of Debezium's change events, whole or flattened.
type debezium struct {
	rows      *Decoder
	changes   spec.Changes
	positions [][]int          // for each column of the shape, where it may lie among a row's cells
	targets   []connect.Target // for each of a row's cells
	unwrapper connect.Unwrapper
	values    *connect.Placeholders

	unavailable []bool // for each cell of the row last read
	notesOthers bool   // of the row being read, unknown columns are counted or refused

	// deleted holds the keys of messages that have deleted a row. It decides only whether a tombstone
	// that changes nothing is a dead letter, so the updates do not depend on where reading began.
	deleted map[string]bool
}

func newDebezium(rows *Decoder, changes spec.Changes) UpdateDecoder {
	placeholder, _ := changes.PlaceholderBytes() // the config's check has refused a bad one
	z := &debezium{
		values: connect.NewPlaceholders(placeholder),
		rows:   rows, changes: changes, targets: make([]connect.Target, len(rows.wanted.Names)), deleted: map[string]bool{},
	}
	for i, column := range rows.shape.columns {
		positions := z.rawPositions(rows.layout.positions[i])
		z.positions = append(z.positions, positions)
		for _, at := range positions {
			z.targets[at] = max(z.targets[at], targetOf(column))
		}
	}
	rows.wanted.Unwanted = func(name string) {
		if z.notesOthers && !strings.HasPrefix(name, "__") { // the prefix of what flattening adds
			rows.noteUnknown(name)
		}
	}
	return z
}

// rawPositions says where a cell of the decoder's layout may lie in a row as it was written.
func (z *debezium) rawPositions(position int) []int {
	if c := z.rows.converting; c != nil {
		return c.columns[position].positions
	}
	return []int{position}
}

func targetOf(column Column) connect.Target {
	switch {
	case column.Type == value.Time:
		return connect.Time
	case column.Role == Score:
		return connect.Score
	case column.Type == value.Int || column.Type == value.Float:
		return connect.Number
	}
	return connect.Text
}

// AppendUpdates implements UpdateDecoder.
func (z *debezium) AppendUpdates(dst []table.Update, key, message []byte) ([]table.Update, error) {
	updates, err := z.appendMessage(dst, key, message)
	if errors.Is(err, ErrTruncated) {
		return dst, err
	} else if err != nil {
		return dst, refusal(err)
	}
	for i := len(dst); i < len(updates); i++ {
		updates[i].Time = z.rows.Now
	}
	return updates, nil
}

func (z *debezium) appendMessage(dst []table.Update, key, message []byte) ([]table.Update, error) {
	if text := bytes.TrimSpace(message); len(text) == 0 || string(text) == "null" {
		return z.appendTombstone(dst, key)
	}
	payload, schema, err := z.unwrap(message)
	if err != nil {
		return nil, err
	} else if payload.Kind == cell.Null {
		return z.appendTombstone(dst, key)
	}
	e := eventOf(payload, schema)
	if e.flattened && z.changes.Truncates == "sent" {
		return nil, errors.New("the record is flattened, which drops truncates, but stream.truncates is sent; " +
			"send whole events or, if the table is never truncated, set it to never")
	}
	switch e.op {
	case "c", "r", "u":
		return z.appendChange(dst, key, &e)
	case "d":
		u, err := z.deletion(key, &e)
		if len(z.deleted) == mostDeleted {
			clear(z.deleted)
		}
		z.deleted[string(key)] = true
		return append(dst, u), err
	case "t":
		return nil, ErrTruncated
	case "m": // a message in PostgreSQL's log, about no row
		return dst, nil
	}
	return nil, fault.Unknown("op", e.op, []string{"c", "r", "u", "d", "t", "m"})
}

// unwrap returns the object that a key or value holds, or null, and its schema if it has one.
func (z *debezium) unwrap(text []byte) (cell.Cell, *connect.Schema, error) {
	if !utf8.Valid(text) || bytes.HasPrefix(text, []byte{0}) {
		return cell.Cell{}, nil, errors.New("the message is binary, as from Avro; the connector must use JsonConverter")
	}
	if err := formats.CheckObject(text); err != nil {
		return cell.Cell{}, nil, err
	}
	return z.unwrapper.Unwrap(z.rows.texts.Of(text))
}

// event is a change of one row.
type event struct {
	op            string
	before, after cell.Cell
	schema        *connect.Schema // of both
	flattened     bool
	postgres      bool
}

// eventOf takes a record for a flattened one unless it has an op and the shape of an envelope. With no __op,
// that may be an update.
func eventOf(payload cell.Cell, schema *connect.Schema) event {
	whole := event{schema: cmp.Or(schema.Member("after"), schema.Member("before"))}
	flat := event{op: "u", before: payload, after: payload, schema: schema, flattened: true}
	var nested, others, deleted bool
	_ = cell.Members(payload.Text, func(name string, c cell.Cell) error { // fails only if this does
		switch name {
		case "op":
			whole.op = c.String()
		case "before":
			whole.before, nested = c, nested || c.Kind == cell.Object
		case "after":
			whole.after, nested = c, nested || c.Kind == cell.Object
		case "source":
			nested = nested || c.Kind == cell.Object
			whole.postgres = strings.Contains(c.Text, `"postgresql"`)
		case "ts_ms", "ts_us", "ts_ns", "transaction", "message":
		case "__op":
			flat.op, others = cmp.Or(c.String(), flat.op), true
		case "__deleted":
			deleted, others = strings.EqualFold(c.String(), "true"), true
		default:
			others = true
		}
		return nil
	})
	if whole.op != "" && (nested || !others) {
		return whole
	}
	if deleted {
		flat.op = "d"
	}
	return flat
}

// appendChange also deletes the row that an update has moved to another key or value. Debezium
// sends that delete itself only for a change of the primary key.
func (z *debezium) appendChange(dst []table.Update, key []byte, e *event) ([]table.Update, error) {
	if e.after.Kind != cell.Object {
		return nil, fmt.Errorf(`the event's op is %q, but "after" is not a row; `+
			"MongoDB's events must be flattened with ExtractNewDocumentState", e.op)
	}
	u, err := z.upsert(e)
	leftOut := errors.Is(err, errLeftOut)
	if err != nil && !leftOut {
		return nil, err
	}
	u.Inserted = e.op == "c" || e.flattened // which need not say that it is one
	if e.op == "u" {
		if dst, err = z.appendMove(dst, key, e, &u); err != nil {
			return nil, err
		}
	}
	if leftOut {
		return dst, nil
	}
	return append(dst, u), nil
}

// errMayMove is for an update that would leave its old row behind if it had changed the key or value.
var errMayMove = errors.New("neither the old row nor the message's key has the columns that identify a row of this " +
	"table, so a change of them would leave the old row; send whole events with the old row (in PostgreSQL, set " +
	"REPLICA IDENTITY FULL) or, for flattened rows that are never updated, set add.fields=op")

// appendMove deletes the old row, unless u replaces it.
func (z *debezium) appendMove(dst []table.Update, key []byte, e *event, u *table.Update) ([]table.Update, error) {
	isSame := func(old table.Update) bool { return old.Key == u.Key && old.Value == u.Value }
	if !e.flattened && e.before.Kind == cell.Object {
		old, err := z.deletion(key, e)
		if err == nil && !isSame(old) {
			return append(dst, old), nil
		}
		if err != nil { // unless an id was zero and stays so, or was null and so made no row
			old, err = z.identify(e.before, e.schema)
			if stays := err == nil && isSame(old); !stays && (!errors.Is(err, errUnnamed) || !z.hasNullID()) {
				return nil, errMayMove
			}
		}
		return dst, nil
	}
	if s := z.rows.shape; s.schema.Key == "_id" && s.value < 0 { // MongoDB's never changes, and is id in the message's key
		return dst, nil
	}
	if named, err := z.identifyByKey(key); (err != nil || !isSame(named)) && !z.structNames(key, u) {
		return nil, errMayMove
	}
	return dst, nil
}

// hasNullID reports whether the row last read has a column of its key or value, and leaves it empty.
func (z *debezium) hasNullID() bool {
	isNull := func(at int) bool {
		c := &z.rows.unconverted[at]
		return c.Kind != cell.Absent && c.IsEmpty()
	}
	entry := z.rows.shape.value
	return slices.ContainsFunc(z.positions[0], isNull) || entry >= 0 && slices.ContainsFunc(z.positions[entry], isNull)
}

// structNames reports whether a key such as Struct{id=17}, which StringConverter writes, has the ids of an update.
// Such text has no quotes, so it can bear ids out but not give them.
func (z *debezium) structNames(key []byte, u *table.Update) bool {
	columns, isStruct := strings.CutPrefix(string(key), "Struct{")
	columns = "," + strings.TrimSuffix(columns, "}") + ","
	has := func(column, id string) bool { return strings.Contains(columns, ","+column+"="+id+",") }
	s := z.rows.shape
	return isStruct && has(s.schema.Key, u.Key) && (s.value < 0 || has(s.schema.Value, u.Value))
}

func (z *debezium) upsert(e *event) (table.Update, error) {
	d := z.rows
	d.unknown, z.notesOthers = nil, true
	cells, err := z.read(e.after, e.schema, false)
	z.notesOthers = false
	if err = cmp.Or(err, d.unknown); err != nil {
		return table.Update{}, err
	}
	if !e.flattened { // they are columns of the database's
		cells[d.op], cells[d.entries] = cell.Cell{}, cell.Cell{}
	}
	if !slices.Contains(z.unavailable, true) {
		return d.update(cells)
	}
	u, err := z.patch(cells)
	if err != nil && d.failsWhere(cells) {
		return d.removal(cells)
	}
	return u, err
}

// patch sets every column but the unavailable ones.
func (z *debezium) patch(cells []cell.Cell) (table.Update, error) {
	d, s := z.rows, z.rows.shape
	kept := func(column int) bool {
		return slices.ContainsFunc(z.positions[column], func(at int) bool { return z.unavailable[at] })
	}
	u, err := d.patch(cells)
	switch {
	case err != nil:
		return u, err
	case s.score >= 0 && !u.ScoreGiven && d.converting != nil && d.converting.scoreless:
		u.Score, u.ScoreGiven = 1, true
	case s.score >= 0 && !u.ScoreGiven:
		return u, s.emptyError(s.score)
	case s.vector >= 0 && u.Vector == nil && !kept(s.vector):
		return u, s.emptyError(s.vector)
	}
	if d.version >= 0 && u.Fields[d.version].IsNull() {
		return u, fmt.Errorf("column %q: the version is missing", s.schema.Fields[d.version].Column)
	}
	for i := range u.Given {
		u.Given[i] = !kept(s.fields + i)
	}
	u.Captured = true
	return u, nil
}

// errUnnamed is for a delete that does not say which row or entry it means.
var errUnnamed = errors.New("the delete lacks the columns that identify a row of this table; " +
	"they must be in the primary key or the replica identity (in PostgreSQL, set REPLICA IDENTITY FULL)")

// deletion deletes the row as it was before an event or, if that does not name one, what the key names.
func (z *debezium) deletion(key []byte, e *event) (table.Update, error) {
	u, err := z.identify(e.before, e.schema)
	// Outside the replica identity, PostgreSQL's connector writes zero for a column that cannot be null.
	isZero := func(id string) bool { return id != "" && strings.Trim(id, "0-") == "" }
	if errors.Is(err, errUnnamed) || err == nil && e.postgres && (isZero(u.Key) || isZero(u.Value)) {
		return z.identifyByKey(key)
	}
	if field := z.rows.version; err == nil && field >= 0 && !u.Fields[field].IsNull() && u.Fields[field].Int() == 0 {
		u.Fields[field] = value.Value{}
	}
	return u, err
}

// appendTombstone never deletes a whole list by a key that has columns, which stands for one row of a database.
func (z *debezium) appendTombstone(dst []table.Update, key []byte) ([]table.Update, error) {
	followsDelete := z.deleted[string(key)]
	delete(z.deleted, string(key))
	u, err := z.identifyByKey(key)
	switch {
	case err == nil:
		return append(dst, u), nil
	case followsDelete:
		return dst, nil
	case errors.Is(err, errUnnamed):
		return nil, fmt.Errorf("the key of a tombstone, %s, names no row of this table. That is harmless after a delete "+
			"event; flattened records have those only with delete.tombstone.handling.mode=rewrite", cell.Quote(string(key)))
	}
	return nil, err
}

func (z *debezium) identifyByKey(key []byte) (table.Update, error) {
	if len(key) == 0 {
		return table.Update{}, errUnnamed
	}
	if jsonObjectKey.Match(bytes.TrimSpace(key)) {
		columns, schema, err := z.unwrap(key)
		if err == nil {
			return z.identify(columns, schema)
		}
	}
	// A transformation has reduced the key to one value, which cannot name an entry.
	u, err := z.rows.decodeTombstone(key)
	if err == nil && z.rows.shape.value >= 0 {
		return table.Update{}, errUnnamed
	}
	u.Captured = true
	return u, err
}

// identify makes the delete of one row or entry.
func (z *debezium) identify(row cell.Cell, schema *connect.Schema) (table.Update, error) {
	if row.Kind != cell.Object {
		return table.Update{}, errUnnamed
	}
	d := z.rows
	cells, err := z.read(row, schema, true)
	if err != nil {
		return table.Update{}, err
	}
	if err := d.readRecord(cells, d.identity); err != nil {
		return table.Update{}, err
	}
	if ids := d.record.Values; ids[0].IsNull() || d.shape.value >= 0 && ids[d.shape.value].IsNull() {
		return table.Update{}, errUnnamed
	}
	u, err := d.delete(cells)
	u.Captured = true
	return u, err
}

// read is Decoder.object, with Connect's encodings undone and unavailable values left out.
// For a delete, a value that cannot be decoded is left out too.
func (z *debezium) read(row cell.Cell, schema *connect.Schema, forDelete bool) (_ []cell.Cell, err error) {
	d := z.rows
	if len(row.Text) > d.rowBytes {
		return nil, limits.Exceeded("the size of the row in bytes", "row_bytes", d.rowBytes)
	}
	if d.unconverted, err = d.wanted.Object(d.unconverted, row.Text); err != nil {
		return nil, err
	}
	z.unavailable = z.unavailable[:0]
	for i, written := range d.unconverted {
		name := d.wanted.Names[i]
		decoded, err := z.values.Decode(written, schema.Member(name), z.targets[i], z.changes.TimeUnits[name])
		z.unavailable = append(z.unavailable, errors.Is(err, connect.ErrUnavailable))
		if err != nil && !z.unavailable[i] && !forDelete && !z.wasIgnored(i) {
			return nil, fmt.Errorf("column %q: %s %w", name, cell.Quote(written.String()), err)
		}
		d.unconverted[i] = decoded
	}
	if d.converting == nil {
		return d.unconverted, nil
	}
	d.cells = d.convert(d.cells, d.unconverted)
	return d.cells, d.converting.refusal
}

// wasIgnored reports whether no column that reads a cell now did so when the row was written.
func (z *debezium) wasIgnored(position int) bool {
	c := z.rows.converting
	return c != nil && !slices.ContainsFunc(c.columns, func(column columnAsWas) bool {
		return !column.added && slices.Contains(column.positions, position)
	})
}
