package op

import (
	"fmt"
	"strings"

	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/expr"
	"github.com/trawl/trawl/internal/query"
)

// Explain says why a node's output lacks an id, after the node has run. It need not
// know of offset and limit: given no outcome, or Cut, the planner runs the node again
// to find the id's rank, and falls back on that verdict only if there is none.
type Explain func(x *Context, id ids.Handle) (query.Verdict, error)

// Verdict makes a verdict, whose detail reads on from the id.
func Verdict(outcome query.Outcome, format string, args ...any) query.Verdict {
	return query.Verdict{Outcome: outcome, Detail: fmt.Sprintf(format, args...)}
}

// Readings lists the values that an expression reads for one row of a subject, to
// end a sentence: ": items.stock is 0 and $least is 3", or nothing.
func Readings(x *Context, e *Expr, s Subject, row int) (string, error) {
	var readings []string
	names := x.bind(e, s)
	for _, slot := range e.Slots() {
		var v value.Value
		var err error
		switch source := &e.sources[slot]; {
		case source.Kind == expr.NodeLookup:
			continue // among the calls
		case source.Type == value.Null:
		case source.Term != nil || source.Kind == expr.NodeLen || source.Kind == expr.Now:
			v, err = names.Scalar(slot)
		default:
			var column value.Column
			if column, err = names.Column(slot); err == nil {
				v = column.At(row)
			}
		}
		if err != nil {
			return "", err
		}
		readings = append(readings, fmt.Sprintf("%s is %.200s", e.sources[slot].Label, v))
	}
	for _, call := range e.Calls() {
		results, err := call.Eval(x.Arena, names, s.Len)
		if err != nil {
			return "", err
		}
		readings = append(readings, fmt.Sprintf("%.200s is %.200s", call.Source(), results.At(row)))
	}
	if readings == nil {
		return "", nil
	}
	return ": " + strings.Join(readings, " and "), nil
}
