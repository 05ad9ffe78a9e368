// Package value holds the field types, single values of them, and columns.
package value

import (
	"slices"

	"github.com/trawl/trawl/internal/base/fault"
)

// Type is a field type. Files record its name, never its number.
type Type uint8

// The types. Null is the type of nil, and Empty that of [], which fits any list.
const (
	Null Type = iota
	Bool
	Int
	Float
	Time
	String
	Text
	Strings
	Ints
	Floats
	Empty
)

var typeNames = []string{"null", "bool", "int", "float", "time", "string", "text", "strings", "ints", "floats", "empty list"}

// TypeNames lists the types that a field or parameter can have.
func TypeNames() []string { return slices.Clone(typeNames[Bool:Empty]) }

// ParseType finds the type of a field or parameter by its name.
func ParseType(name string) (Type, error) {
	if i := slices.Index(typeNames[Bool:Empty], name); i >= 0 {
		return Bool + Type(i), nil
	}
	return Null, fault.Unknown("type", name, TypeNames())
}

func (t Type) String() string { return typeNames[t] }

// MarshalText writes the type's name.
func (t Type) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText reads a type's name.
func (t *Type) UnmarshalText(name []byte) (err error) {
	*t, err = ParseType(string(name))
	return err
}

// IsNumber reports whether t mixes with the other numbers in expressions.
func (t Type) IsNumber() bool { return t == Int || t == Float || t == Time }

// IsString reports whether t is string or text, which differ only in their index.
func (t Type) IsString() bool { return t == String || t == Text }

// IsList reports whether t is a list.
func (t Type) IsList() bool { return t >= Strings }

// List returns the type of a list of such elements. A list type is its own.
func (t Type) List() Type {
	switch t.Element() {
	case Null:
		return Empty
	case String, Text:
		return Strings
	case Int:
		return Ints
	}
	return Floats
}

// Element returns the type of a list's elements, and any other type itself.
func (t Type) Element() Type {
	switch t {
	case Strings:
		return String
	case Ints:
		return Int
	case Floats:
		return Float
	case Empty:
		return Null
	}
	return t
}

// CommonType finds the type that holds the values of two others, if there is one.
func CommonType(a, b Type) (Type, bool) {
	switch {
	case a == b || b == Null || b == Empty && a.IsList():
		return a, true
	case a == Null || a == Empty && b.IsList():
		return b, true
	case a.IsNumber() && b.IsNumber():
		return Float, true
	case a.IsList() && b.IsList() && a != Strings && b != Strings:
		return Floats, true
	}
	return Null, false
}
