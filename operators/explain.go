package operators

import (
	"slices"

	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/query"
)

// explain tells why one row of a subject does not pass; if it does, the verdict has
// no outcome.
func (spec *filterSpec) explain(x *op.Context, subject op.Subject, row int) (query.Verdict, error) {
	if spec.exclude != nil {
		for _, node := range spec.exclude.nodes {
			if slices.Contains(spec.exclude.idsOf(x, node), subject.IDs[row]) {
				return op.Verdict(query.Excluded, "is left out because the node %s has it", x.NodeNames[node]), nil
			}
		}
	}
	if spec.where == nil {
		return query.Verdict{}, nil
	}
	for _, clause := range spec.where.Clauses() {
		holds, err := x.Test(clause, subject)
		if err != nil {
			return query.Verdict{}, err
		}
		if holds[row] {
			continue
		}
		readings, err := op.Readings(x, clause, subject, row)
		whose := "the"
		if clause.Shared() {
			whose = "the DAG's"
		}
		return op.Verdict(query.Filtered, "fails %s condition `%s`%s", whose, clause.Source(), readings), err
	}
	return query.Verdict{}, nil
}

// explainID is explain for a filter that sees only ids and table fields.
func (spec *filterSpec) explainID(x *op.Context, id ids.Handle) (query.Verdict, error) {
	return spec.explain(x, op.OfIDs([]ids.Handle{id}), 0)
}

// filtered completes an operator that finds candidates and keeps those that pass.
// absence says what it means that an id is not found.
func filtered(
	c op.Compiler, sees op.Sees, absence string, find func(*op.Context, *filterSpec) (*batch.Batch, error),
) op.Run {
	return filteredRows(c, sees, func(*op.Context) string { return absence }, find)
}

// filteredRows is filtered for an absence whose words depend on the state of a table.
func filteredRows(
	c op.Compiler, sees op.Sees, absence func(*op.Context) string,
	find func(*op.Context, *filterSpec) (*batch.Batch, error),
) op.Run {
	spec := compileFilter(c, sees)
	c.Explains(func(x *op.Context, id ids.Handle) (query.Verdict, error) {
		all, err := find(x, &filterSpec{})
		if err != nil {
			return query.Verdict{}, err
		}
		if row := slices.Index(all.IDs, id); row >= 0 {
			return spec.explain(x, op.Of(all), row)
		}
		return op.Verdict(query.Absent, "%s", absence(x)), nil
	})
	return func(x *op.Context) (*batch.Batch, error) { return find(x, spec) }
}
