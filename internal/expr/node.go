package expr

import (
	"github.com/expr-lang/expr/ast"

	"github.com/trawl/trawl/internal/base/value"
)

type op uint8

const (
	opConstant op = iota
	opScalar
	opColumn
	opLookup
	opAdd
	opSubtract
	opMultiply
	opDivide
	opMin
	opMax
	opPow
	opAbs
	opLog
	opExp
	opSqrt
	opEqual
	opLess
	opAtMost
	opIsNull
	opIn
	opNot
	opAnd
	opOr
	opCoalesce
	opChoose
	opList
	opLen
	opOverlap
	opConcat
	opBucket
	opDate
	opSum
	opMean
	opLeast
	opGreatest
	opDistance
	opHour
	opWeekday
	opRespell
)

// node is one step of a compiled expression.
type node struct {
	op     op
	typ    value.Type
	varies bool // by candidate
	args   []*node
	spell  func(string) string // unless nil, what its strings have been through

	constant *value.Column // one long
	call     ast.Node      // unless nil, an explanation gives the result of this

	// What opScalar, opColumn and opLookup read.
	kind               Kind
	slot, table, field int
}

// all yields n and everything under it.
func (n *node) all(yield func(*node) bool) { n.walk(yield) }

func (n *node) walk(yield func(*node) bool) bool {
	if !yield(n) {
		return false
	}
	for _, arg := range n.args {
		if !arg.walk(yield) {
			return false
		}
	}
	return true
}

// The tests of an operand's type, all of which Null passes.

func isCondition(t value.Type) bool { return t == value.Null || t == value.Bool }
func isNumber(t value.Type) bool    { return t == value.Null || t.IsNumber() }
func isList(t value.Type) bool      { return t == value.Null || t.IsList() }
func isKey(t value.Type) bool       { return t == value.Null || t == value.String || t == value.Int }
func isElement(t value.Type) bool   { return isNumber(t) || t == value.String }
