package dag

import (
	"fmt"
	"slices"
	"time"

	"github.com/trawl/trawl/dag/internal/plan"
)

// appendDropped appends a warning for each table that the run has read as of a time for which it may no longer be whole.
func (r *run) appendDropped(warnings []string, nodes []*plan.Node, fetches []plan.TableFields) []string {
	var tables []int
	catalog := r.View.Catalog()
	add := func(t int) {
		if catalog.Schemas[t].TTL != nil && !slices.Contains(tables, t) {
			tables = append(tables, t)
		}
	}
	for _, n := range nodes {
		for _, t := range n.LocalTables() {
			add(t)
		}
	}
	for _, fetch := range fetches {
		add(fetch.Table)
	}
	for _, t := range tables {
		if until := r.View.DroppedUntil(t); r.Now <= until {
			warnings = append(warnings, fmt.Sprintf("table %s may have dropped what had not yet expired at the request's now; "+
				"it is whole after %s", catalog.Names[t], time.UnixMicro(until).UTC().Format(time.RFC3339Nano)))
		}
	}
	return warnings
}
