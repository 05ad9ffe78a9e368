package spec

import (
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/base/value"
)

// NewFormula is NewFilter for an expression that gives a number, which Number then works out.
func NewFormula(text string, columns []Column, lim limits.Limits) (*Filter, error) {
	f, err := compile(text, columns, lim)
	if err != nil {
		return nil, err
	}
	if t := f.program.Type(); t != value.Int && t != value.Float {
		f.Close()
		return nil, fault.Bad("%q is of type %s, but must give a number", text, t)
	}
	return f, nil
}

// Number gives a formula's result for a row, as a float or null.
func (f *Filter) Number(values []value.Value) (value.Value, error) {
	f.load(values)
	results, err := f.program.Eval(f.arena, f, 1)
	if err != nil {
		return value.Value{}, err
	}
	result := results.At(0)
	if result.Type() == value.Int {
		return value.OfFloat(float64(result.Int())), nil
	}
	return result, nil
}
