package operators

import (
	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/table"
)

var listOp = &op.Declaration{
	Name: "list",
	Doc: "Gives one key's entries, best first. Their fields become columns. " +
		"`where` also sees `score` and those columns.",
	Recall: true,
	Inputs: op.NoInput,
	Args: withFilterArgs(
		tableArg("The table to read.", table.KVV),
		op.Arg{Name: "key", Type: op.ID, Required: true, Doc: "The key whose list it is."},
	),
	Compile: func(c op.Compiler) op.Run {
		t, key := c.Table("table"), c.Operand("key")
		columns, spelled := allFieldColumns(c, t.Schema, ""), op.KeySpelling(t.Schema)
		sees, absence := op.Sees{Candidate: true, Score: true, Made: true}, "is not in this key's list in "+t.Name
		return filtered(c, sees, absence, func(x *op.Context, spec *filterSpec) (out *batch.Batch, err error) {
			keys, fields := batch.Repeat(x.Temp, spelled.Key(x, x.Value(key)), 1), columns.wanted(x)
			most := op.All
			if spec.passesAll() {
				most = max(x.Need, 1)
			}
			err = widen(x.Need, most, func(first int) (bool, error) {
				lists, err := fetchLists(x, t, keys, first, fields)
				if err != nil {
					return false, err
				}
				list := &lists[0]
				all := batch.New(x.Arena, list.Values, entryScores(x.Arena, list))
				columns.attach(x, all, list.Fields)
				out, err = spec.keep(x, all)
				if err != nil {
					return false, err
				}
				return out.Len() >= x.Need || all.Len() == list.Total, nil
			})
			return out, err
		})
	},
}

// fetchLists reads the first entries of some lists, and counts them as read.
func fetchLists(x *op.Context, t op.Table, keys []ids.Handle, first int, fields []int) ([]table.List, error) {
	lists, err := x.View.Lists(t.Index).Fetch(&x.Call, keys, first, fields)
	if err != nil {
		return nil, err
	}
	entries := 0
	for i := range lists {
		entries += len(lists[i].Values)
	}
	return lists, x.Charge(entries)
}

// entryScores returns a list's scores, which are read-only.
func entryScores(a *arena.Arena, list *table.List) []float64 {
	switch {
	case list.Wide != nil:
		return list.Wide[:len(list.Values)]
	case list.Narrow != nil:
		return convert[float64](a, list.Narrow[:len(list.Values)])
	}
	return batch.Repeat(a, 1.0, len(list.Values))
}
