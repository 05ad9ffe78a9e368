package source

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

// checkSourceEvent checks a source's row for a table with counts. It is an event, or else what an export wrote.
func checkSourceEvent(schema *table.Schema, row *table.Row, now int64) (exported bool, err error) {
	at := schema.CountFields()
	exported = !row.Fields[at.Until].IsNull()
	if !exported && schema.Counting.Time != "" && row.Fields[at.Time].IsNull() {
		return false, fmt.Errorf("column %q: the event's time is empty", schema.Counting.Time)
	}
	for field := at.States; exported && field < at.Time; field++ {
		if err := checkState(row.Fields[field].Floats(), now); err != nil {
			return true, fmt.Errorf("column %q: %w", schema.Fields[field].Column, err)
		}
	}
	return exported, table.CheckEventTime(row.Fields[at.Time], now)
}

func checkState(state []float64, now int64) error {
	const longestAgo = 1 << 58 // in microseconds; no sum of it and a count's life overflows
	for pair := range slices.Chunk(state, 2) {
		if len(pair) < 2 || !(math.Abs(pair[0]) < longestAgo) || !(math.Abs(pair[1]) <= math.MaxFloat64) {
			return errors.New("it is not pairs of a time and an amount, as an export writes")
		}
		if err := table.CheckEventTime(value.OfTime(int64(pair[0])), now); err != nil {
			return err
		}
	}
	return nil
}

// checkEvent refuses the updates that a table with counts does not take.
func (d *Decoder) checkEvent(op table.Op, row *table.Row) error {
	schema := d.shape.schema
	switch {
	case schema.Counting == nil:
	case op == table.Patch || op == table.Replace:
		return fmt.Errorf("_op %s is refused by a table that has counts; send events, or delete", opNames[op])
	case row != nil && !row.Fields[schema.CountFields().Until].IsNull():
		return errors.New("the row holds the counts of an export, which as an update would be counted again; " +
			"name the file as the table's source, and build with --as-of")
	}
	return nil
}
