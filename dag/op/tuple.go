package op

import "github.com/trawl/trawl/internal/base/value"

// Tuple is the elements of a list as they were given: each of its own type, and nulls in their places.
type Tuple struct {
	Values []value.Value
	Err    error
}

// TupleOf reads a Go or JSON list, and borrows nothing of it. Null has no elements.
func TupleOf(given any) (t Tuple) {
	list, isList := given.([]any)
	if !isList {
		v, err := value.Of(given)
		t.Err = err
		for i := range v.Len() {
			t.Values = append(t.Values, v.At(i).Clone())
		}
		return t
	}
	for _, element := range list {
		v, err := value.Of(element)
		if err != nil {
			return Tuple{Err: err}
		}
		t.Values = append(t.Values, v.Clone())
	}
	return t
}

// EvalTuple evaluates a term from Compiler.Tuple.
func EvalTuple(x *Context, t *Term) ([]value.Value, error) {
	var tuple Tuple
	switch t.Kind {
	case Parameter:
		tuple = x.Tuples[t.Param]
	case List:
		for _, part := range t.Parts {
			v, err := x.Evaluate(part, value.Value{})
			if err != nil {
				return nil, err
			}
			tuple.Values = append(tuple.Values, v)
		}
	default:
		v, err := x.Evaluate(t, value.Value{})
		if err != nil {
			return nil, err
		}
		tuple = TupleOf(v)
	}
	return tuple.Values, tuple.Err
}
