package replay

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/trawl/trawl/engine/internal/kafka"
	"github.com/trawl/trawl/internal/source"
	"github.com/trawl/trawl/internal/source/spec"
	"github.com/trawl/trawl/internal/table"
)

// All the tables of a stream of events read its topic. A message there is an event, unless its header names the
// schema of one table: then it is an update of that table, and the others pass over it.

const eventsHeader = "events/"

// EventsHeader names a stream's settings in the header of an event that a node has accepted.
func EventsHeader(stream *spec.EventStream) string {
	data, _ := json.Marshal(stream) // as a manifest holds it
	return fmt.Sprintf("%s%.8x", eventsHeader, sha256.Sum256(data))
}

// IsUpdate reports whether a message in a topic of events is an update. Its row's events may lie in any partition.
func IsUpdate(m kafka.Message) bool {
	return m.Schema != "" && !strings.HasPrefix(m.Schema, eventsHeader)
}

// otherTable reads the updates of another table, which stand for nothing in this one.
type otherTable struct{}

func (otherTable) AppendUpdates(dst []table.Update, _, _ []byte) ([]table.Update, error) {
	return dst, nil
}

// eventReader returns nil for a writer of the table's own updates.
func (d *Decoder) eventReader(w writer) (*reader, error) {
	from := source.Provenance{History: d.schemas, Checked: !w.caller}
	var also []source.UpdateSchema
	switch {
	case w.caller || w.logged:
		if w.schema == "" {
			return nil, nil
		}
		if err := json.Unmarshal([]byte(w.schema), &from.Accepted); err != nil {
			return nil, fmt.Errorf("the schema of its record cannot be read: %w", err)
		}
		if from.Accepted.Feed == nil {
			return nil, nil
		}
	case d.entry.UpdateSchema().Feed == nil:
		return nil, nil
	case w.schema == "":
		from.Accepted, from.Checked = d.feedAt(w.current), false
		also = d.schemas[w.oldest:]
	case strings.HasPrefix(w.schema, eventsHeader):
		d.findStream(w, &from)
	case d.findNamed(w.schema, &from):
		return nil, nil
	default:
		return &reader{new(source.Decoder), otherTable{}}, nil
	}
	if own := d.entry.UpdateSchema(); sameText(own.Schema, from.Accepted.Schema) {
		from.History = nil
	}
	from.Feed = d.entry.Feed(from.Accepted.Feed.Stream.Name)
	rows, err := source.NewEventDecoder(&d.entry.Schema, d.entry.Options.Where, d.limits, from)
	if err != nil {
		return nil, err
	}
	for _, other := range also {
		if other.Feed != nil && !reflect.DeepEqual(other.Feed, from.Accepted.Feed) {
			rows.AlsoRead(other.Feed)
		}
	}
	if w.current == len(d.schemas)-1 {
		rows.Renamed = d.Outdated
	}
	return &reader{rows, events{rows}}, nil
}

func sameText(a, b table.Schema) bool {
	x, _ := Describe(source.UpdateSchema{Schema: a})
	y, _ := Describe(source.UpdateSchema{Schema: b})
	return x == y
}

// feedAt returns one of the table's schemas or, if the table took no events then, the first after it that did.
func (d *Decoder) feedAt(i int) source.UpdateSchema {
	for d.schemas[i].Feed == nil {
		i++
	}
	return d.schemas[i]
}

// findStream completes from with the schema under which the stream had the settings that a header names. Of several,
// or none, it takes the one in force.
func (d *Decoder) findStream(w writer, from *source.Provenance) {
	named := func(s source.UpdateSchema) bool { return s.Feed != nil && EventsHeader(&s.Feed.Stream) == w.schema }
	if from.Accepted = d.feedAt(w.current); named(from.Accepted) {
		return
	}
	if d.Newest != nil && !slices.ContainsFunc(from.History, named) {
		from.History = slices.Concat(from.History, schemasOf(d.Newest()))
	}
	earlier := slices.Clone(from.History[:w.current])
	slices.Reverse(earlier)
	candidates := slices.Concat(earlier, from.History[w.current:])
	if i := slices.IndexFunc(candidates, named); i >= 0 {
		from.Accepted = candidates[i]
	}
}

// events refuses tombstones, as the key of an event need not be that of any table.
type events struct{ rows *source.Decoder }

func (e events) AppendUpdates(dst []table.Update, key, value []byte) ([]table.Update, error) {
	if value == nil {
		return dst, errors.New("it has no value, and in a topic of events a tombstone deletes nothing")
	}
	return e.rows.AppendUpdates(dst, key, value)
}
