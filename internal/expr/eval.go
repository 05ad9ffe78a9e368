package expr

import (
	"math"
	"slices"

	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/simd"
	"github.com/trawl/trawl/internal/base/value"
)

// evaluator runs nodes for one or more rows. It keeps the first error and goes
// on with nulls.
//
// Its columns follow three rules. One of length 1 stands for every row, so
// scalars take the same loops and are worked out once. A float column marks null
// by NaN and holds no infinity. A float column longer than 1 belongs to whoever
// asked for it, who may overwrite it.
type evaluator struct {
	arena *arena.Arena
	env   Env
	rows  int
	err   error

	mostBytes int // that the arena may grow by; 0 for any
}

func (e *evaluator) eval(n *node) value.Column {
	switch n.op {
	case opConstant:
		return *n.constant
	case opScalar, opColumn:
		return e.load(n)
	case opLookup:
		return e.checkSize(e.load(n))
	case opEqual, opLess, opAtMost:
		return boolColumn(e.compare(n))
	case opIsNull:
		x := e.eval(n.args[0])
		return boolColumn(nullRows(e.arena, &x))
	case opIn:
		return boolColumn(e.in(n))
	case opNot, opAnd, opOr:
		return boolColumn(e.logic(n))
	case opCoalesce:
		return e.checkSize(e.coalesce(n))
	case opChoose:
		return e.checkSize(e.choose(n))
	case opList:
		return e.checkSize(e.list(n))
	case opLen:
		return lengths(e.arena, e.eval(n.args[0]))
	case opOverlap:
		return e.overlap(n)
	case opConcat:
		return e.concat(n)
	case opBucket:
		return bucketsOf(e.arena, e.eval(n.args[0]))
	case opDate:
		return e.date(n)
	case opSum, opMean, opLeast, opGreatest:
		return aggregateLists(e.arena, n, e.eval(n.args[0]))
	case opDistance:
		return e.distance(n)
	case opHour, opWeekday:
		return e.calendar(n)
	case opRespell:
		return respell(e.arena, e.eval(n.args[0]), n.spell)
	}
	if n.typ == value.Int {
		return e.intArithmetic(n)
	}
	return floatColumn(e.floatArithmetic(n))
}

// result evaluates n into a column that marks nulls as other packages expect.
func (e *evaluator) result(n *node) value.Column {
	out := e.eval(n)
	if out.Type == value.Float && slices.ContainsFunc(out.Floats, math.IsNaN) {
		out.Null = nullRows(e.arena, &out)
	}
	return out
}

func (e *evaluator) value(n *node) value.Value {
	out := e.result(n)
	return out.At(0)
}

func (e *evaluator) fail(err error, t value.Type) value.Column {
	if e.err == nil {
		e.err = err
	}
	return nullColumn(e.arena, t)
}

func (e *evaluator) load(n *node) value.Column {
	if n.typ == value.Null || !e.withinBudget(0) {
		return nullColumn(e.arena, n.typ)
	}
	c, rows, err := e.fetch(n)
	if err != nil {
		return e.fail(err, n.typ)
	}
	if c.Type == value.Text {
		c.Type = value.String
	}
	if common, ok := value.CommonType(c.Type, n.typ); c.Len != rows || !ok || common != n.typ {
		return e.fail(fault.New(fault.Internal, "slot %d holds %d of %s, not %d of %s",
			n.slot, c.Len, c.Type, rows, n.typ), n.typ)
	}
	if !anySet(c.Null) {
		c.Null = nil // most columns have no nulls, and then no loop looks for them
	}
	if c.Type != value.Float {
		return cast(e.arena, c, n.typ)
	}
	out := arena.Dirty[float64](e.arena, c.Len)
	simd.Calculate(simd.Add, out, c.Floats[:len(out)], []float64{0}) // which makes them Finite
	fillWhere(out, c.Null, math.NaN())
	return floatColumn(out)
}

// fetch asks the environment for a column, and says how long it should be.
func (e *evaluator) fetch(n *node) (c value.Column, rows int, err error) {
	switch n.op {
	case opColumn:
		c, err = e.env.Column(n.slot)
		return c, e.rows, err
	case opLookup:
		keys := e.eval(n.args[0])
		if keys.Type == value.Null {
			return keys, keys.Len, nil
		}
		c, err = e.env.Lookup(n.slot, keys)
		if err == nil && c.Len == keys.Len && keys.Null != nil {
			c.Null = anyNull(e.arena, c.Len, c.Null, keys.Null)
		}
		return c, keys.Len, err
	}
	v, err := e.env.Scalar(n.slot)
	c = value.NewColumn(e.arena, v.Type(), 1)
	c.Set(0, v)
	return c, 1, err
}

// as evaluates n as a type that value.CommonType allows for it.
func (e *evaluator) as(n *node, t value.Type) value.Column { return cast(e.arena, e.eval(n), t) }
