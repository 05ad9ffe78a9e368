package index

import (
	"encoding/binary"
	"math"
	"unique"

	"github.com/trawl/trawl/internal/base/value"
)

// sparse says where each field lies in rows that leave out their null fields, so that an update of a wide table
// costs what it gives. Rows that have the same fields share one. The zero value leaves out nothing.
type sparse struct {
	// A uint16 for each field: its position plus one, or 0. Then one for how many fields are there.
	positions unique.Handle[string]
}

func (s sparse) isZero() bool { return s == sparse{} }

func uint16At(text string, i int) int { return int(text[2*i]) | int(text[2*i+1])<<8 }

// field reads from some rows that lie end to end, of a table that has so many fields.
func (s sparse) field(values []value.Value, width, row, field int) value.Value {
	if s.isZero() {
		return values[row*width+field]
	}
	positions := s.positions.Value()
	if at := uint16At(positions, field); at > 0 {
		return values[row*uint16At(positions, len(positions)/2-1)+at-1]
	}
	return value.Value{}
}

// packer leaves out the fields that are null in all of some rows, if at least half are.
type packer struct {
	positions []byte
	last      sparse
}

// plan returns the layout of rows that lie end to end, and how many values it keeps.
func (p *packer) plan(values []value.Value, width int) (layout sparse, size int) {
	if width < 2 || width > math.MaxUint16 {
		return sparse{}, len(values)
	}
	p.positions = p.positions[:0]
	present := 0
	for field := range width {
		position := 0
		for i := field; i < len(values) && position == 0; i += width {
			if !values[i].IsNull() {
				present++
				position = present
			}
		}
		p.positions = binary.LittleEndian.AppendUint16(p.positions, uint16(position))
	}
	if 2*present > width {
		return sparse{}, len(values)
	}
	p.positions = binary.LittleEndian.AppendUint16(p.positions, uint16(present))
	if p.last.isZero() || p.last.positions.Value() != string(p.positions) {
		p.last = sparse{unique.Make(string(p.positions))}
	}
	return p.last, len(values) / width * present
}

// pack copies the values that the layout keeps.
func (s sparse) pack(dst, values []value.Value, width int) {
	if s.isZero() {
		copy(dst, values)
		return
	}
	positions, n := s.positions.Value(), 0
	for ; len(values) > 0; values = values[width:] {
		for field, v := range values[:width] {
			if uint16At(positions, field) > 0 {
				dst[n] = v
				n++
			}
		}
	}
}

// newWholeRow returns a change that holds a copy of all a row's fields.
func (p *packer) newWholeRow(fields []value.Value) *change {
	layout, size := p.plan(fields, len(fields))
	c := newRow(size)
	c.layout = layout
	layout.pack(c.fields, fields, len(fields))
	return c
}
