// Package expr compiles the expressions of a DAG into typed loops over columns.
//
// A [Scope] says at compile time what each name is, and an [Env] supplies the
// values at run time. All types are static. The type Null fits anywhere and
// always evaluates as null, so it also stands for a type that is not known yet.
package expr

import "github.com/trawl/trawl/internal/base/value"

// Kind says what sort of thing an expression refers to.
type Kind uint8

// The kinds of reference. Those before Dollar have a value for each candidate.
const (
	ID         Kind = iota // id
	Score                  // score
	Position               // position
	Column                 // Name
	Field                  // Owner.Name
	Exists                 // exists(Owner)
	Channel                // channel("Name")
	EntryScore             // entry.score
	EntryField             // entry.Name
	Dollar                 // $Name, a parameter or a definition
	NodeFirst              // $Owner.Name
	NodeLen                // len($Owner)
	NodeValues             // values($Owner.Name)
	NodeLookup             // lookup($Owner, key, "Name"), or with no Name the score
	Now                    // now()
)

// Ref is something that an expression reads. Its names have no dollar sign.
type Ref struct {
	Kind        Kind
	Owner, Name string
}

// Binding is what a Ref stands for.
type Binding struct {
	Type value.Type
	Slot int // what the Env is asked for
	// Spell, unless nil, was applied to the stored strings, and so is to those that they are compared with.
	Spell func(string) string
	// Table and Field locate a Field or Exists in the catalog and the schema.
	Table, Field int
	// With a Scope, a Dollar is this Definition, compiled inline in that scope.
	Definition string
	Scope      Scope
}

// Scope gives names their meaning.
type Scope interface {
	Resolve(Ref) (Binding, error)
	// IsNode tells len($node) from len($list).
	IsNode(name string) bool
}

// Env supplies the values of slots. It is never asked for one of type Null, and
// what it returns is only read.
type Env interface {
	// Scalar serves Dollar, NodeFirst, NodeLen, NodeValues and Now.
	Scalar(slot int) (value.Value, error)
	// Column serves the references that have a value for each candidate.
	Column(slot int) (value.Column, error)
	// Lookup serves NodeLookup: a value for each key, which is a string or an int.
	Lookup(slot int, keys value.Column) (value.Column, error)
}
