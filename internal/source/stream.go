package source

import (
	"errors"
	"maps"
	"slices"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/source/spec"
	"github.com/trawl/trawl/internal/table"
)

// UpdateDecoder reads the messages of one table's stream. It is for one goroutine at a time.
type UpdateDecoder interface {
	// AppendUpdates appends the updates that a message stands for, which may be none or
	// several and borrow nothing of it. A tombstone has a nil value. After an error, none of
	// the message's updates counts.
	AppendUpdates(dst []table.Update, key, value []byte) ([]table.Update, error)
}

// RowsFormat is the stream format in which a message is one JSON row, as a line of a batch is.
const RowsFormat = "rows"

// streamFormats registers every stream format. Each is given the table's decoder of JSON
// rows, to which a format that wraps rows in an envelope can pass them.
var streamFormats = map[string]func(*Decoder, spec.Changes) UpdateDecoder{
	RowsFormat: func(rows *Decoder, _ spec.Changes) UpdateDecoder { return rows },
	"debezium": newDebezium,
}

// NewUpdateDecoder makes a decoder for a table's stream in one of the stream formats.
func NewUpdateDecoder(format string, rows *Decoder, changes spec.Changes) (UpdateDecoder, error) {
	wrap, known := streamFormats[format]
	if !known {
		return nil, fault.Unknown("stream format", format, slices.Sorted(maps.Keys(streamFormats)))
	}
	return wrap(rows, changes), nil
}

// AppendUpdates implements UpdateDecoder for RowsFormat, where a tombstone deletes its key.
func (d *Decoder) AppendUpdates(dst []table.Update, key, value []byte) ([]table.Update, error) {
	var update table.Update
	var err error
	if value == nil {
		update, err = d.decodeTombstone(key)
	} else {
		update, err = d.Decode(value)
	}
	switch {
	case errors.Is(err, errLeftOut):
		return dst, nil
	case err != nil:
		return dst, err
	}
	return append(dst, update), nil
}
