package op

import (
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/value"
)

// Term is the data that a DAG gives for an argument or a template's parameter.
type Term struct {
	Kind TermKind
	Type value.Type // a list or a conversion gives this type

	Constant value.Value
	Param    int
	Node     int
	Column   string
	Parts    []*Term
	Size     int // of Parts, counting a shared one each time
}

// TermKind is the form of a term.
type TermKind uint8

// The forms.
const (
	Constant   TermKind = iota
	Parameter           // the request's Param
	First               // Column of Node's first candidate
	List                // the elements of Parts
	Conversion          // Parts[0], for the template parameter named by Column
)

// Reads reports whether the term holds one of the given kind.
func (t *Term) Reads(kind TermKind) bool {
	for _, part := range t.Parts {
		if part.Reads(kind) {
			return true
		}
	}
	return t.Kind == kind
}

// Evaluate gives a term's value. In a list, gap stands in for a null.
func (x *Context) Evaluate(t *Term, gap value.Value) (value.Value, error) {
	switch t.Kind {
	case Constant:
		return t.Constant, nil
	case Parameter:
		return x.Params[t.Param], nil
	case First:
		column := x.Column(x.Outputs[t.Node].Head(x.Arena, 1), t.Column, t.Type)
		if column.Len == 0 {
			return value.Value{}, nil
		}
		return column.At(0), nil
	case Conversion:
		v, err := x.Evaluate(t.Parts[0], gap)
		if err != nil {
			return v, err
		}
		if v, err = v.Convert(t.Type); err != nil {
			return v, fault.Bad("parameter %q: %v", t.Column, err)
		}
		return v, nil
	}
	var elements []any
	for _, part := range t.Parts {
		v, err := x.Evaluate(part, gap)
		if err != nil {
			return v, err
		}
		if v.IsNull() {
			v = gap
		}
		if err := x.Charge(v.Len()); err != nil {
			return v, err
		}
		for i := range v.Len() {
			elements = append(elements, v.At(i))
		}
	}
	return value.Of(elements)
}

// Operand is a data argument of one node.
type Operand struct {
	Arg      *Arg
	Constant value.Value

	// Unless Term is nil, the planner puts each request's value in Operands[Slot].
	Term *Term
	Slot int
}

// Resolve evaluates and checks an operand.
func (x *Context) Resolve(o *Operand) (value.Value, error) {
	v, err := x.Evaluate(o.Term, o.Arg.Gap)
	if err != nil {
		return v, err
	}
	if v.Type().IsList() {
		if err := x.Charge(v.Len()); err != nil {
			return v, err
		}
	}
	return o.Arg.Check(v, x.Limits)
}

// Value returns an operand's value, in the form that Arg.Check gives.
func (r *Request) Value(o *Operand) value.Value {
	if o.Term == nil {
		return o.Constant
	}
	return r.Operands[o.Slot]
}

// Count returns a Count operand, or All if it is absent.
func (r *Request) Count(o *Operand) int {
	if v := r.Value(o); !v.IsNull() {
		return int(v.Int())
	}
	return All
}
