package operators

import (
	"strings"

	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/expr"
)

// countOf returns the field of a table's count if an expression, which may be nil, is no more than that. Else it
// returns -1.
func countOf(e *op.Expr, t op.Table) int {
	if e == nil {
		return -1
	}
	for _, read := range e.Sources(expr.Field) {
		if read.Table == t.Index && t.Schema.IsCount(read.Field) &&
			strings.TrimSpace(e.Source()) == t.Name+"."+t.Schema.Fields[read.Field].Name {
			return read.Field
		}
	}
	return -1
}
