package operators

import (
	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

// fieldColumns is the table fields that a node turns into columns.
type fieldColumns []fieldColumn

type fieldColumn struct {
	*op.Column
	field int
}

func allFieldColumns(c op.Compiler, schema *table.Schema, prefix string) fieldColumns {
	var columns fieldColumns
	for i, field := range schema.Readable() {
		columns = append(columns, fieldColumn{c.Makes(prefix+field.Name, field.Type), i})
	}
	return columns
}

// wanted lists the fields that something reads; the others are never fetched.
func (columns fieldColumns) wanted(x *op.Context) []int {
	fields := arena.Dirty[int](x.Temp, len(columns))[:0]
	for _, column := range columns {
		if column.Wanted {
			fields = append(fields, column.field)
		}
	}
	return fields
}

// attach gives a new batch the values of the wanted fields.
func (columns fieldColumns) attach(x *op.Context, b *batch.Batch, values []value.Column) {
	if len(values) == 0 {
		return
	}
	b.Columns = batch.Columns.Make(x.Arena, len(values))[:0]
	for _, column := range columns {
		if column.Wanted {
			b.Columns = append(b.Columns, batch.Column{Name: column.Name, Values: values[len(b.Columns)]})
		}
	}
}
