// Package replay reads a table's stored updates, from its log or topic, as the schema that accepted
// each meant it, and gives them in the terms of the table's present schema. Nodes and builds share it.
//
// The log holds each record's schema, and a message that a node produced names its schema in a header.
// Any other message is read by the schema that the table had at the message's timestamp. No clock is read
// here, so every replay gives the same updates.
package replay

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/trawl/trawl/engine/internal/kafka"
	"github.com/trawl/trawl/engine/internal/wal"
	"github.com/trawl/trawl/engine/store"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/source"
	"github.com/trawl/trawl/internal/table"
)

// Grace is how long after a release a message may still use the column names that the release replaced.
// Nodes swap, and producers are deployed, some time after it is published.
const Grace = time.Hour

// Stored is a line of the log or a message of a topic.
type Stored struct {
	kafka.Message       // from the log, Offset is the line of the batch, and Schema that of the record
	Stamp         int64 // of the log's record; 0 from a topic
	Time          int64 // when it was stored, in microseconds since 1970
}

// Origin says where an update of a table with this topic lies.
func (s Stored) Origin(topic string) string {
	if s.Stamp != 0 {
		return fmt.Sprintf("log record %d, line %d", s.Stamp, s.Offset)
	}
	return fmt.Sprintf("topic %s, partition %d, offset %d", topic, s.Partition, s.Offset)
}

// Lines yields the lines of some records that hold anything.
func Lines(records ...wal.Record) iter.Seq[Stored] {
	return func(yield func(Stored) bool) {
		for _, record := range records {
			s := Stored{kafka.Message{Schema: record.Schema}, record.Stamp, record.Time}
			for line := range bytes.Lines(bytes.TrimPrefix(record.Data, []byte("\uFEFF"))) {
				s.Offset++
				s.Value = bytes.TrimSpace(line)
				if len(s.Value) > 0 && !yield(s) {
					return
				}
			}
		}
	}
}

// Messages yields those of a topic.
func Messages(messages []kafka.Message) iter.Seq[Stored] {
	return func(yield func(Stored) bool) {
		for _, m := range messages {
			if !yield(Stored{Message: m, Time: 1000 * m.Millis}) {
				return
			}
		}
	}
}

// Describe returns a schema as the log's records hold it, and its name in the headers of messages.
func Describe(schema source.UpdateSchema) (text, name string) {
	data, _ := json.Marshal(schema) // as a manifest holds it
	return string(data), fmt.Sprintf("%.8x", sha256.Sum256(data))
}

// Decoder reads stored updates for one table of a release. It is not safe for concurrent use.
type Decoder struct {
	Arena   *arena.Arena   // holds the updates' Fields and Vector; with none, they own their memory
	Ignored source.Ignored // unless nil, counts the columns that are ignored

	// Outdated, unless nil, hears of each column that is read only by the Grace after a release.
	Outdated func(name string)

	// ReadClock is set once what an event stands for has depended on when it was stored.
	ReadClock bool

	// Newest, unless nil, gives the table as the store has it now. It is asked when a message names an
	// unknown schema, as those of a node that has already swapped do.
	Newest func() store.Table

	entry   store.Table
	limits  limits.Limits
	schemas []source.UpdateSchema // its history, and then its own

	lenientUntil int64 // in microseconds since 1970

	readers map[writer]*reader
	last    writer
	reader  *reader // of last
}

// writer is all that is known of who wrote an update.
type writer struct {
	schema  string // its text in the log, its name in a topic, or empty
	logged  bool
	caller  bool
	lenient bool // it wrote to the topic while nodes of the first release may have read it

	// For a message, indexes into Decoder.schemas: of the one in force, and of the oldest within its grace.
	current, oldest int
}

type reader struct {
	rows   *source.Decoder
	format source.UpdateDecoder
}

// mostReaders bounds the cache, as anyone may write any header.
const mostReaders = 256

// NewDecoder makes a decoder that gives updates under the schema of entry.
func NewDecoder(entry store.Table, lim limits.Limits) *Decoder {
	return &Decoder{
		entry: entry, limits: lim, schemas: schemasOf(entry), readers: map[writer]*reader{},
		lenientUntil: entry.LenientUntil.Add(Grace).UnixMicro(),
	}
}

func schemasOf(entry store.Table) (schemas []source.UpdateSchema) {
	for _, replaced := range entry.History {
		schemas = append(schemas, replaced.UpdateSchema)
	}
	return append(schemas, entry.UpdateSchema())
}

// Append appends the updates that s stands for. An error says why it cannot be read, or does not fit.
func (d *Decoder) Append(dst []table.Update, s Stored) ([]table.Update, error) {
	return d.appendBy(d.writerOf(s), dst, s)
}

// AppendNew is Append for a line that a caller has just sent, and that no schema has accepted yet.
func (d *Decoder) AppendNew(dst []table.Update, s Stored) ([]table.Update, error) {
	return d.appendBy(writer{caller: true, schema: s.Schema}, dst, s)
}

func (d *Decoder) appendBy(w writer, dst []table.Update, s Stored) ([]table.Update, error) {
	r, err := d.readerOf(w)
	if err != nil {
		return dst, err
	}
	r.rows.Arena, r.rows.Ignored = d.Arena, d.Ignored
	r.rows.Now, r.rows.ReadClock = s.Time, d.ReadClock
	first := len(dst)
	dst, err = r.format.AppendUpdates(dst, s.Key, s.Value)
	d.ReadClock = r.rows.ReadClock
	for i := first; i < len(dst) && !w.logged && !w.caller; i++ {
		dst[i].MessageID, dst[i].Unordered = s.ID, true
	}
	return dst, err
}

func (d *Decoder) writerOf(s Stored) writer {
	w := writer{schema: s.Schema, logged: s.Stamp != 0}
	if w.logged {
		return w
	}
	w.lenient = s.Time < d.lenientUntil
	for _, replaced := range d.entry.History {
		if s.Time >= replaced.Until.UnixMicro() {
			w.current++
		}
		if s.Time >= replaced.Until.Add(Grace).UnixMicro() {
			w.oldest++
		}
	}
	return w
}

func (d *Decoder) readerOf(w writer) (*reader, error) {
	if d.reader != nil && w == d.last {
		return d.reader, nil
	}
	r := d.readers[w]
	if r == nil {
		var err error
		if r, err = d.newReader(w); err != nil {
			return nil, err
		}
		if len(d.readers) == mostReaders {
			clear(d.readers)
		}
		d.readers[w] = r
	}
	d.last, d.reader = w, r
	return r, nil
}

func (d *Decoder) newReader(w writer) (*reader, error) {
	if r, err := d.eventReader(w); r != nil || err != nil {
		return r, err
	}
	rows, err := d.newRows(w)
	if err != nil {
		return nil, err
	}
	if accepted := w.logged || w.schema != ""; !w.caller && (accepted || w.lenient) {
		rows.TakeNumbersAsWritten()
	}
	format, err := source.NewUpdateDecoder(d.formatOf(w), rows, d.entry.Changes)
	return &reader{rows, format}, err
}

// formatOf gives rows for what a node has accepted, as before the table had an envelope.
func (d *Decoder) formatOf(w writer) string {
	if d.entry.Envelope == "" || w.caller || w.logged || w.schema != "" {
		return source.RowsFormat
	}
	return d.entry.Envelope
}

func (d *Decoder) newRows(w writer) (*source.Decoder, error) {
	from := source.Provenance{History: d.schemas, Checked: true}
	switch {
	case w.caller:
		return source.NewDecoder(&d.entry.Schema, d.entry.Options, d.limits), nil
	case w.logged && w.schema == "": // of format version 1, so older than any history
		from.Accepted, from.NullDeletesList = d.schemas[0], true
	case w.logged:
		if err := json.Unmarshal([]byte(w.schema), &from.Accepted); err != nil {
			return nil, fmt.Errorf("the schema of its record cannot be read: %w", err)
		}
	case !d.findNamed(w.schema, &from):
		return d.newRowsByTime(w), nil
	}
	own, _ := Describe(d.entry.UpdateSchema())
	if accepted, _ := Describe(from.Accepted); accepted == own && !from.NullDeletesList {
		options := d.entry.Options
		options.UnknownColumns = ""
		return source.NewDecoder(&d.entry.Schema, options, d.limits), nil
	}
	return source.NewDecoderFor(&d.entry.Schema, d.entry.Options, d.limits, from), nil
}

// findNamed completes from with the schema that a header names, if the table has ever had it.
func (d *Decoder) findNamed(name string, from *source.Provenance) bool {
	named := func(schema source.UpdateSchema) bool {
		_, its := Describe(schema)
		return its == name
	}
	if name != "" && d.Newest != nil && !slices.ContainsFunc(from.History, named) {
		from.History = slices.Concat(from.History, schemasOf(d.Newest()))
	}
	i := slices.IndexFunc(from.History, named)
	if i >= 0 {
		from.Accepted = from.History[i]
	}
	return i >= 0
}

// newRowsByTime reads by the schema in force. A producer may be ahead of it, or behind for a while.
func (d *Decoder) newRowsByTime(w writer) *source.Decoder {
	newest := len(d.schemas) - 1
	if w.oldest == newest {
		return source.NewDecoder(&d.entry.Schema, d.entry.Options, d.limits)
	}
	earlier := slices.Clone(d.schemas[w.oldest:w.current])
	slices.Reverse(earlier)
	rows := source.NewDecoderFor(&d.entry.Schema, d.entry.Options, d.limits, source.Provenance{
		Accepted: d.schemas[w.current], History: d.schemas, Also: slices.Concat(earlier, d.schemas[w.current+1:]),
	})
	if w.current == newest {
		rows.Renamed = d.Outdated
	}
	return rows
}
