package build

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/trawl/trawl/engine/internal/replay"
	"github.com/trawl/trawl/engine/store"
	"github.com/trawl/trawl/internal/config"
	"github.com/trawl/trawl/internal/table"
)

// mismatches objects to each table that would replay updates which fit its current schema and not its next.
func (g *guard) mismatches(ctx context.Context, current, next *store.Manifest) error {
	var objections []error
	for _, name := range next.Changes(current) {
		last, existed := current.Tables[name]
		t, kept := next.Tables[name]
		if !existed || !kept || takesTheSame(last, t) {
			continue
		}
		if column := reusedColumn(&last.Schema, &t.Schema); column != "" && t.Topic != "" && t.Topic == last.Topic {
			g.warn("table %s now reads the column %q as something else, in every message that is stamped from now on. "+
				"A producer that still writes it the old way fills the wrong field", name, column)
		}
		count, first, err := findMismatches(ctx, g.config, name, last, t)
		if err != nil {
			objections = append(objections, g.refuse("table %s changes its schema, and its updates cannot be read "+
				"to see whether they fit: %v", name, err))
		} else if count > 0 {
			objections = append(objections, g.refuse("table %s would lose %d of its updates, which do not fit the "+
				"schema (the first: %v). Once its source holds them, build with --as-of", name, count, first))
		}
	}
	return errors.Join(objections...)
}

// reusedColumn returns a column that goes from one use to another while its first use takes another column, or "".
func reusedColumn(last, next *table.Schema) string {
	before, after := columnsByUse(last), columnsByUse(next)
	for _, use := range slices.Sorted(maps.Keys(before)) {
		if column := before[use]; column != "" && after[use] != "" && after[use] != column {
			for other, its := range after {
				if its == column && before[other] != column {
					return column
				}
			}
		}
	}
	return ""
}

func columnsByUse(s *table.Schema) map[string]string {
	columns := map[string]string{"key": s.Key, "value": s.Value, "score": s.Score, "vector": s.Vector}
	for _, field := range s.Fields {
		columns["fields."+field.Name] = field.Column
	}
	return columns
}

// takesTheSame reports whether every update that fits one table fits the other.
func takesTheSame(a, b store.Table) bool {
	return reflect.DeepEqual(a.UpdateSchema(), b.UpdateSchema()) && a.Options.Where == b.Options.Where &&
		a.Schema.Dim == b.Schema.Dim && a.Schema.Metric == b.Schema.Metric &&
		(a.Envelope == b.Envelope && reflect.DeepEqual(a.Changes, b.Changes) || a.Topic != b.Topic)
}

// findMismatches passes over the updates that are dead letters already.
func findMismatches(
	ctx context.Context, cfg *config.Config, name string, last, next store.Table,
) (count int, first, err error) {
	before := replay.NewDecoder(last, cfg.Limits)
	overtaken := newVersionOrder(&last.Schema, &next.Schema)
	var were []table.Update
	err = replay.Each(ctx, cfg, name, next, func(s replay.Stored, _ []table.Update, mismatch error) error {
		if mismatch == nil && overtaken == nil {
			return nil
		}
		var dead error
		if were, dead = before.Append(were[:0], s); dead == nil && mismatch == nil {
			mismatch = overtaken(were)
		}
		if dead == nil && mismatch != nil {
			count++
			if first == nil {
				first = fmt.Errorf("%s: %w", s.Origin(next.Topic), mismatch)
			}
		}
		return nil
	})
	return count, first, err
}

// newVersionOrder returns nil unless a table loses its version. Then it returns what finds, among the updates
// in their order, those that lost to an earlier one and would now win.
func newVersionOrder(last, next *table.Schema) func([]table.Update) error {
	if last.Version == "" || next.Version != "" {
		return nil
	}
	field, highest := last.Field(last.Version), map[[2]string]int64{}
	return func(updates []table.Update) error {
		for _, u := range updates {
			id, version := [2]string{u.Key, u.Value}, u.Fields[field]
			if version.IsNull() {
				continue
			}
			if known, ok := highest[id]; ok && version.Int() < known {
				return fmt.Errorf("field %s: it lost to a higher version, and would now win", last.Version)
			}
			highest[id] = version.Int()
		}
		return nil
	}
}
