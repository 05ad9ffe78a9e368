package table

import (
	"encoding/binary"
	"math"

	"github.com/trawl/trawl/internal/base/value"
)

// Test is the kind of a predicate.
type Test uint8

// The tests. Those of a field are false for a null, and for an id with no row.
const (
	And     Test = iota // all Children; true with none
	Or                  // any of Children; false with none
	Not                 // not Children[0]
	Exists              // the id has a row
	NotNull             // Field has a value, be it an empty list
	AnyOf               // Field, or one of its elements, equals one of Values
	Between             // Values[0] <= Field <= Values[1], for an int, float or time
)

// Predicate is a condition on one kv table that its indexes can decide. It is
// plain data, and its values have the type of the field or of its elements.
type Predicate struct {
	Test     Test
	Field    int
	Values   []value.Value
	Children []Predicate
}

// AppendKey appends bytes that only an equal predicate gives.
func (p *Predicate) AppendKey(dst []byte) []byte {
	dst = append(dst, byte(p.Test))
	for _, n := range [...]int{p.Field, len(p.Values), len(p.Children)} {
		dst = binary.AppendUvarint(dst, uint64(n))
	}
	for _, v := range p.Values {
		dst = appendValueKey(dst, v)
	}
	for i := range p.Children {
		dst = p.Children[i].AppendKey(dst)
	}
	return dst
}

func appendValueKey(dst []byte, v value.Value) []byte {
	dst = append(dst, byte(v.Type()))
	switch v.Type() {
	case value.Int, value.Time:
		return binary.AppendVarint(dst, v.Int())
	case value.Float:
		return binary.LittleEndian.AppendUint64(dst, math.Float64bits(v.Float()))
	case value.String:
		return append(binary.AppendUvarint(dst, uint64(len(v.Str()))), v.Str()...)
	}
	return append(v.AppendJSON(dst), ',')
}
