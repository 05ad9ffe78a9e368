package operators

import (
	"fmt"
	"time"

	"github.com/trawl/trawl/dag/op"
)

// pastKeep ends a sentence that says that a table has no row for an id. It says the same before and after a fold has
// dropped the row, which leaves no trace of it.
func pastKeep(x *op.Context, t op.Table) string {
	if t.Schema.Partition == nil {
		return ""
	}
	from := x.View.Rows(t.Index).KeptFrom()
	if from.IsZero() {
		return ""
	}
	return fmt.Sprintf(", or its row is past keep: partition.keep is %d, which drops the rows whose %s is before %s",
		t.Schema.Partition.Keep, t.Schema.Partition.By, from.Format(time.DateOnly))
}
