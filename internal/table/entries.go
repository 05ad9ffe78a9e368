package table

import (
	"slices"
	"unsafe"

	"github.com/trawl/trawl/internal/base/value"
)

// Entries is those of a replace, packed, since one update may have a million. Nil has none.
type Entries struct {
	values  []byte
	ends    []uint32
	scores  []float64       // up to the last that is not 1
	records []*value.Record // up to the last entry that has a field
}

// NewEntries has room for so many.
func NewEntries(room int) *Entries {
	return &Entries{ends: make([]uint32, 0, room)}
}

// Add copies a row, less its key.
func (e *Entries) Add(row *Row, b *value.RecordBuilder) {
	if record := b.Pack(row.Fields); record != nil {
		e.records = append(padded(e.records, e.ends, nil), record)
	}
	if row.Score != 1 {
		e.scores = append(padded(e.scores, e.ends, 1), row.Score)
	}
	e.values = append(e.values, row.Value...)
	e.ends = append(e.ends, uint32(len(e.values)))
}

// padded returns a slice that has the length and the room of ends.
func padded[T any](s []T, ends []uint32, filler T) []T {
	s = slices.Grow(s, cap(ends)-len(s))
	for len(s) < len(ends) {
		s = append(s, filler)
	}
	return s
}

// Len counts the entries.
func (e *Entries) Len() int {
	if e == nil {
		return 0
	}
	return len(e.ends)
}

// Value returns that of entry i.
func (e *Entries) Value(i int) string {
	var start uint32
	if i > 0 {
		start = e.ends[i-1]
	}
	return unsafe.String(unsafe.SliceData(e.values), len(e.values))[start:e.ends[i]]
}

// Score returns that of entry i.
func (e *Entries) Score(i int) float64 {
	if i >= len(e.scores) {
		return 1
	}
	return e.scores[i]
}

// Fields returns those of entry i, or nil if all are null.
func (e *Entries) Fields(i int) *value.Record {
	if i >= len(e.records) {
		return nil
	}
	return e.records[i]
}

// Entry returns one entry of a replace, in a table of so many fields.
func (u *Update) Entry(i, fields int) Row {
	row := Row{Key: u.Key, Value: u.Entries.Value(i), Score: u.Entries.Score(i), Fields: make([]value.Value, fields)}
	u.Entries.Fields(i).Read(nil, row.Fields)
	return row
}
