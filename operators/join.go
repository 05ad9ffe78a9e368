package operators

import (
	"slices"

	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/table"
)

var (
	onArg     = op.Arg{Name: "on", Type: op.KeyExpression, Doc: "The key to look up. Without it, the candidate's id."}
	fieldsArg = op.Arg{Name: "fields", Type: op.Names, Doc: "The fields to add. Without it, all."}
	prefixArg = op.Arg{Name: "prefix", Type: op.Name, Doc: "What goes before each field's name to make its column's."}
)

var joinOp = &op.Declaration{
	Name: "join",
	Doc:  "Adds the fields of a row as columns, null where there is no row.",
	Args: []op.Arg{
		tableArg("The rows.", table.KV), onArg, fieldsArg, prefixArg,
		{Name: "required", Type: op.Flag, Default: false, Doc: "Drop the candidates that have no row."},
	},
	Compile: func(c op.Compiler) op.Run {
		t := c.Table("table")
		on := c.Expression("on", op.InputCandidates)
		required := c.Operand("required")
		columns, spelled := joinedColumns(c, t), op.KeySpelling(t.Schema)
		if on != nil && on.Source() != "id" {
			c.ReadsByOtherKeys(t)
		}
		c.Explains(func(x *op.Context, id ids.Handle) (query.Verdict, error) {
			keys, err := keysOn(x, on, spelled, x.In())
			if err != nil || !x.Value(required).Bool() {
				return query.Verdict{}, err
			}
			key := keys[slices.Index(x.In().IDs, id):][:1]
			if found, _, err := x.View.Rows(t.Index).Fetch(&x.Call, key, nil); err != nil || found[0] {
				return query.Verdict{}, err
			}
			return op.Verdict(query.Filtered, "was dropped because %s has no row for the key %q%s",
				t.Name, x.IDs.ID(key[0]), pastKeep(x, t)), nil
		})
		return func(x *op.Context) (*batch.Batch, error) {
			in, required := x.In(), x.Value(required).Bool()
			if !required {
				in = in.Head(x.Arena, x.Need)
			}
			keys, err := keysOn(x, on, spelled, in)
			if err != nil {
				return nil, err
			}
			found, values, err := x.View.Rows(t.Index).Fetch(&x.Call, keys, columns.wanted(x))
			if err != nil {
				return nil, err
			}
			out := in.Slice(x.Arena, 0, in.Len())
			columns.attach(x, out, values)
			if required {
				return out.Pick(x.Arena, batch.Where(x.Temp, found, x.Need), out.Scores), nil
			}
			return x.KeepReached(out, keys), nil
		}
	},
}

func joinedColumns(c op.Compiler, t op.Table) fieldColumns {
	names, prefix := c.Names("fields"), c.Name("prefix")
	if names == nil {
		return allFieldColumns(c, t.Schema, prefix)
	}
	var columns fieldColumns
	for _, name := range names {
		i, err := t.Schema.FindField(t.Name, name)
		c.Refuse(err)
		columns = append(columns, fieldColumn{c.Makes(prefix+name, t.Schema.Fields[i].Type), i})
	}
	return columns
}

// keysOn returns each candidate's key: its id, unless on gives another.
func keysOn(x *op.Context, on *op.Expr, spelled op.Spelling, in *batch.Batch) ([]ids.Handle, error) {
	if on == nil {
		return spelled.Handles(x, in.IDs), nil
	}
	values, err := x.Eval(on, op.Of(in))
	keys := arena.Dirty[ids.Handle](x.Temp, values.Len)
	for i := range keys {
		keys[i] = spelled.Key(x, values.At(i))
	}
	return keys, err
}
