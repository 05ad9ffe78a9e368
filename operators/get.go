package operators

import (
	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

var getOp = &op.Declaration{
	Name: "get",
	Doc: "Looks keys up, and gives those that exist, in their order and each once, with score 1. " +
		"A row's fields become columns, and a vector the column `vector`. `where` also sees `score` and those columns.",
	Recall: true,
	Inputs: op.NoInput,
	Args: withFilterArgs(
		tableArg("The table to read.", table.KV, table.Dense),
		op.Arg{Name: "keys", Type: op.IDs, Required: true, Doc: "The keys."},
	),
	Compile: func(c op.Compiler) op.Run {
		t, keys := c.Table("table"), c.Operand("keys")
		compileLookup := rowLookup
		if t.Schema.Kind == table.Dense {
			compileLookup = vectorLookup
		}
		find, spelled := compileLookup(c, t), op.KeySpelling(t.Schema)
		sees := op.Sees{Candidate: true, Score: true, Made: true}
		absence := func(x *op.Context) string {
			return "is not among the keys given, or has no row in " + t.Name + pastKeep(x, t)
		}
		return filteredRows(c, sees, absence, func(x *op.Context, spec *filterSpec) (*batch.Batch, error) {
			handles, _ := distinctKeys(x, spelled.All(x.Temp, x.Value(keys).Strings()))
			asked := batch.New(x.Arena, handles, batch.Repeat(x.Arena, 1.0, len(handles)))
			found, err := find(x, asked)
			if err != nil {
				return nil, err
			}
			out := asked.Pick(x.Arena, batch.Where(x.Temp, found, len(found)), asked.Scores)
			return spec.keep(x, out)
		})
	},
}

// lookup gives a new batch its columns, and tells which of its ids exist.
type lookup func(*op.Context, *batch.Batch) ([]bool, error)

func rowLookup(c op.Compiler, t op.Table) lookup {
	columns := allFieldColumns(c, t.Schema, "")
	return func(x *op.Context, b *batch.Batch) ([]bool, error) {
		found, values, err := x.View.Rows(t.Index).Fetch(&x.Call, b.IDs, columns.wanted(x))
		columns.attach(x, b, values)
		return found, err
	}
}

func vectorLookup(c op.Compiler, t op.Table) lookup {
	column := c.Makes("vector", value.Floats)
	return func(x *op.Context, b *batch.Batch) ([]bool, error) {
		vectors, err := x.View.Vectors(t.Index).Fetch(&x.Call, b.IDs)
		if err != nil {
			return nil, err
		}
		found, lists := arena.Dirty[bool](x.Temp, b.Len()), value.NewColumn(x.Arena, value.Floats, b.Len())
		for i, vector := range vectors {
			found[i] = vector != nil
			if column.Wanted {
				if err := x.Spend(len(vector)); err != nil {
					return nil, err
				}
				lists.Set(i, value.OfFloats(convert[float64](x.Arena, vector)))
			}
		}
		b.AddColumn(x.Arena, column.Name, lists)
		return found, nil
	}
}

func convert[To, From float32 | float64](a *arena.Arena, from []From) []To {
	to := arena.Dirty[To](a, len(from))
	for i, f := range from {
		to[i] = To(f)
	}
	return to
}
