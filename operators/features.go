package operators

import (
	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/dag/op"
)

var featuresOp = &op.Declaration{
	Name: "features",
	Doc:  "Adds fields from an external feature store as columns, null where it has no value.",
	Args: []op.Arg{
		{Name: "store", Type: op.Name, Required: true, Doc: "A name under `feature_stores` in `trawl.yaml`."},
		onArg, fieldsArg, prefixArg,
	},
	Compile: func(c op.Compiler) op.Run {
		store, on := c.Store("store"), c.Expression("on", op.InputCandidates)
		columns := joinedColumns(c, op.Table{Name: c.Name("store"), Schema: store.Schema})
		return func(x *op.Context) (*batch.Batch, error) {
			in := x.In().Head(x.Arena, x.Need)
			keys, err := keysOn(x, on, op.AsWritten, in)
			if err != nil {
				return nil, err
			}
			values, err := store.Fetch(&x.Call, keys, columns.wanted(x))
			if err != nil {
				return nil, err
			}
			out := in.Slice(x.Arena, 0, in.Len())
			columns.attach(x, out, values)
			return out, nil
		}
	},
}
