package build

import (
	"fmt"
	"slices"

	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/source"
	"github.com/trawl/trawl/internal/table"
)

// conversion takes rows from one schema of a table to another. It follows a renamed field as replay does.
type conversion struct {
	from, to *table.Schema
	was      []int // for each field of to, its index in from, or -1
}

// newConversion leads from the table's last schema to its next.
func newConversion(j *tableJob) conversion {
	var history []source.UpdateSchema
	for _, replaced := range j.last.History {
		history = append(history, replaced.UpdateSchema)
	}
	from, to := &j.last.Schema, &j.next.Schema
	was := source.MatchFields(to, from, history)
	if to.Counting != nil { // a count under a new name starts afresh
		for i, f := range to.Fields {
			was[i] = from.Field(f.Name)
		}
	}
	return conversion{from, to, was}
}

// check returns why some rows cannot be converted.
func (c conversion) check() error {
	if c.from.Kind != c.to.Kind {
		return fmt.Errorf("it holds %s rows, which cannot become %s", c.from.Kind, c.to.Kind)
	}
	if err := countsConvertible(c.from, c.to); err != nil {
		return err
	}
	if c.from.Dim != c.to.Dim {
		return fmt.Errorf("it holds vectors of %d dimensions, which cannot become %d", c.from.Dim, c.to.Dim)
	}
	for i, f := range c.to.Fields {
		if was := c.was[i]; was >= 0 && !fits(c.from.Fields[was].Type, f.Type) {
			return fmt.Errorf("its field %s holds %s values, which cannot become %s",
				f.Name, c.from.Fields[was].Type, f.Type)
		}
	}
	return nil
}

// fields leaves a new field null.
func (c conversion) fields(old []value.Value) []value.Value {
	fields := make([]value.Value, len(c.to.Fields))
	for i, was := range c.was {
		if was >= 0 {
			fields[i] = widen(old[was], c.to.Fields[i].Type)
		}
	}
	return fields
}

// sameRow compares the fields that both schemas have, so that a new field does not change every row.
func (c conversion) sameRow(a, b *table.Row) bool {
	if a.Score != b.Score || !slices.Equal(a.Vector, b.Vector) {
		return false
	}
	for i, f := range c.to.Fields {
		was := c.was[i]
		if was >= 0 && fits(c.from.Fields[was].Type, f.Type) && !widen(a.Fields[was], f.Type).Equal(b.Fields[i]) {
			return false
		}
	}
	return true
}

// keepsVersions reports whether the versions of one schema mean the same in the other.
func (c conversion) keepsVersions() bool {
	if c.from.Version == "" || c.to.Version == "" || c.from.Kind != c.to.Kind {
		return false
	}
	was, is := c.from.Field(c.from.Version), c.to.Field(c.to.Version)
	return c.was[is] == was && c.from.Fields[was].Type == c.to.Fields[is].Type
}

// fits reports whether every value of one type is also one of another.
func fits(from, to value.Type) bool {
	return from == to || from.IsString() && to.IsString() || from == value.Int && to == value.Float
}

// widen gives a value a type that its own fits.
func widen(v value.Value, to value.Type) value.Value {
	if to == value.Float && !v.IsNull() {
		return value.OfFloat(v.Float())
	}
	return v
}
