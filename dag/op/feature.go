package op

import (
	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/internal/base/value"
)

// Feature is a named input of models.
type Feature struct {
	*Expr
	Name   string
	Column string // under which its values go on with the candidates; empty unless they are returned or logged
}

// ValueType is the type of the feature's values, in which a time is its seconds.
func (f Feature) ValueType() value.Type {
	if f.Type() == value.Time {
		return value.Float
	}
	return f.Type()
}

// Values evaluates the feature for some candidates.
func (f Feature) Values(x *Context, b *batch.Batch) (value.Column, error) {
	values, err := x.Eval(f.Expr, Of(b))
	if err != nil || values.Type != value.Time {
		return values, err
	}
	seconds := value.NewColumn(x.Arena, value.Float, values.Len)
	for i := range values.Len {
		seconds.Null[i] = values.IsNull(i)
		seconds.Floats[i] = value.Seconds(values.Ints[i])
	}
	return seconds, nil
}

// WithFeatures returns the candidates with a column for each of the features, all of which must name one.
func WithFeatures(x *Context, b *batch.Batch, features []Feature) (*batch.Batch, error) {
	out := b.Slice(x.Arena, 0, b.Len())
	out.Columns = batch.Columns.Make(x.Arena, len(features))
	for i, f := range features {
		values, err := f.Values(x, b)
		if err != nil {
			return nil, err
		}
		out.Columns[i] = batch.Column{Name: f.Column, Values: values}
	}
	return out, nil
}
