package expr

import (
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

const noTable = -1

var predicates = arena.NewKind[table.Predicate]()

// indexedTable returns the one table whose indexes can decide root, or noTable.
func indexedTable(root *node) int {
	if !indexable(root) {
		return noTable
	}
	found := noTable
	for n := range root.all {
		if n.op == opLookup || n.op == opColumn && found != noTable && n.table != found {
			return noTable
		}
		if n.op == opColumn {
			found = n.table
		}
	}
	return found
}

func indexable(n *node) bool {
	switch {
	case !n.varies:
		return true
	case n.op == opColumn:
		return n.typ == value.Bool && (n.kind == Field || n.kind == Exists)
	case n.op == opIsNull:
		return isField(n.args[0])
	case n.op == opNot:
		return indexable(n.args[0])
	case n.op == opAnd || n.op == opOr:
		return indexable(n.args[0]) && indexable(n.args[1])
	}
	field, _ := fieldTest(n)
	return field != nil
}

func isField(n *node) bool { return n.op == opColumn && n.kind == Field && n.typ != value.Null }

// fieldTest returns the operands of a test of a field against a scalar that an
// index can decide, and nils for any other node.
func fieldTest(n *node) (field, scalar *node) {
	test := n
	if isAnyOverlap(n) {
		test = n.args[1]
	} else if n.op != opEqual && n.op != opLess && n.op != opAtMost && n.op != opIn {
		return nil, nil
	}
	field, scalar = test.args[0], test.args[1]
	if scalar.varies {
		field, scalar = scalar, field
	}
	ordered := test.op == opLess || test.op == opAtMost
	if !isField(field) || scalar.varies || ordered && !field.typ.IsNumber() ||
		test.op == opEqual && field.typ.IsList() {
		return nil, nil
	}
	return field, scalar
}

// isAnyOverlap recognises overlap(a, b) > 0 and overlap(a, b) >= 1.
func isAnyOverlap(n *node) bool {
	if n.op != opLess && n.op != opAtMost || n.args[0].op != opConstant || n.args[1].op != opOverlap {
		return false
	}
	bound := n.args[0].constant.At(0)
	return n.op == opLess && bound.Equal(value.OfInt(0)) || n.op == opAtMost && bound.Equal(value.OfInt(1))
}

// predicateBuilder turns a condition into what a table's indexes can answer.
type predicateBuilder struct {
	scalars evaluator // for the parts that are the same for every candidate
}

// predicate translates a node that is indexable.
func (b *predicateBuilder) predicate(n *node) table.Predicate {
	switch {
	case !n.varies:
		return always(b.scalars.truth(n)[0])
	case n.op == opColumn && n.kind == Exists:
		return table.Predicate{Test: table.Exists}
	case n.op == opColumn:
		return b.anyOf(n, value.OfBool(true))
	case n.op == opIsNull:
		return b.not(table.Predicate{Test: table.NotNull, Field: n.args[0].field})
	case n.op == opNot:
		return b.not(b.predicate(n.args[0]))
	case n.op == opAnd:
		return b.join(table.And, n)
	case n.op == opOr:
		return b.join(table.Or, n)
	}
	field, scalar := fieldTest(n)
	v := b.scalars.value(scalar)
	switch {
	case v.IsNull():
		return always(false)
	case n.op == opEqual || n.op == opIn || isAnyOverlap(n):
		return b.anyOf(field, v)
	case field == n.args[0]:
		high, ok := highest(field.typ, v, n.op == opLess)
		return b.between(field, extreme(field.typ, down), high, ok)
	}
	low, ok := lowest(field.typ, v, n.op == opLess)
	return b.between(field, low, extreme(field.typ, up), ok)
}

func always(holds bool) table.Predicate {
	if holds {
		return table.Predicate{Test: table.And}
	}
	return table.Predicate{Test: table.Or}
}

func isAlways(p *table.Predicate) bool {
	return (p.Test == table.And || p.Test == table.Or) && len(p.Children) == 0
}

func (b *predicateBuilder) not(p table.Predicate) table.Predicate {
	if p.Test == table.Not {
		return p.Children[0]
	}
	if isAlways(&p) {
		return always(p.Test == table.Or)
	}
	return table.Predicate{Test: table.Not, Children: append(predicates.Make(b.scalars.arena, 1)[:0], p)}
}

// join makes one And or Or of a chain such as a && b && c, less what the
// scalars already decide.
func (b *predicateBuilder) join(test table.Test, n *node) table.Predicate {
	children, decided := b.appendOperands(predicates.Make(b.scalars.arena, chainLength(n, n.op))[:0], test, n, n.op)
	switch {
	case decided:
		return always(test == table.Or)
	case len(children) == 1:
		return children[0]
	}
	return table.Predicate{Test: test, Children: children}
}

func chainLength(n *node, chain op) int {
	if n.op != chain {
		return 1
	}
	return chainLength(n.args[0], chain) + chainLength(n.args[1], chain)
}

func (b *predicateBuilder) appendOperands(
	dst []table.Predicate, test table.Test, n *node, chain op,
) (_ []table.Predicate, decided bool) {
	if n.op == chain {
		dst, decided = b.appendOperands(dst, test, n.args[0], chain)
		if decided {
			return dst, true
		}
		return b.appendOperands(dst, test, n.args[1], chain)
	}
	p := b.predicate(n)
	if isAlways(&p) {
		return dst, p.Test != test
	}
	return append(dst, p), false
}

func (b *predicateBuilder) between(field *node, low, high value.Value, possible bool) table.Predicate {
	if !possible {
		return always(false)
	}
	return table.Predicate{
		Test: table.Between, Field: field.field, Values: append(value.Values.Make(b.scalars.arena, 2)[:0], low, high),
	}
}

// anyOf tests a field against a value, or against each one in a list.
func (b *predicateBuilder) anyOf(field *node, list value.Value) table.Predicate {
	t, values := field.typ.Element(), value.Values.Make(b.scalars.arena, list.Len())[:0]
	var choices []table.Predicate
	for i := range list.Len() {
		v := list.At(i)
		if !t.IsNumber() || v.Type() == t && t != value.Time {
			values = append(values, v)
			continue
		}
		low, anyAbove := lowest(t, v, false)
		high, anyBelow := highest(t, v, false)
		switch {
		case !anyAbove || !anyBelow || compareNumbers(low, v) != 0:
		case low.Equal(high):
			values = append(values, low)
		default: // far from 1970, several microseconds are the same in seconds
			if choices == nil {
				choices = predicates.Make(b.scalars.arena, list.Len())[:0]
			}
			choices = append(choices, b.between(field, low, high, true))
		}
	}
	if len(values) > 0 {
		exact := table.Predicate{Test: table.AnyOf, Field: field.field, Values: values}
		if choices == nil {
			return exact
		}
		choices = append(choices, exact)
	}
	return table.Predicate{Test: table.Or, Children: choices}
}
