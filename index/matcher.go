package index

import (
	"math"
	"slices"

	"github.com/trawl/trawl/index/internal/bitcache"
	"github.com/trawl/trawl/index/internal/column"
	"github.com/trawl/trawl/index/internal/invert"
	"github.com/trawl/trawl/index/internal/part"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/bit"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

// scanRows is how many rows a scan decodes at a time. It is a multiple of 64.
const scanRows = 1024

// matcher is a predicate made ready to test rows.
type matcher struct {
	test     table.Test
	field    int
	children []matcher
	terms    []string // AnyOf, sorted
	keys     []uint64 // AnyOf, sorted; Between, the two ends
}

func compile(p *table.Predicate) matcher {
	m := matcher{test: p.Test, field: p.Field}
	for i := range p.Children {
		m.children = append(m.children, compile(&p.Children[i]))
	}
	for _, v := range p.Values {
		if v.Type() == value.String {
			m.terms = append(m.terms, v.Str())
		} else if !v.IsNull() {
			m.keys = append(m.keys, part.OrderedKey(v))
		}
	}
	if m.test == table.AnyOf {
		slices.Sort(m.terms)
		slices.Sort(m.keys)
	} else if m.test == table.Between && (len(m.keys) != 2 || m.keys[0] > m.keys[1]) {
		return matcher{test: table.Or}
	}
	return m
}

// passes tests one key, given whether it has a row and a way to read its fields.
func (m *matcher) passes(exists bool, field func(int) value.Value) bool {
	switch m.test {
	case table.And, table.Or:
		decisive := m.test == table.Or
		for i := range m.children {
			if m.children[i].passes(exists, field) == decisive {
				return decisive
			}
		}
		return !decisive
	case table.Not:
		return !m.children[0].passes(exists, field)
	case table.Exists:
		return exists
	}
	return exists && m.holds(field(m.field))
}

func (m *matcher) passesRow(a *arena.Arena, r row) bool {
	return m.passes(r.exists(), func(field int) value.Value { return r.field(a, field) })
}

// holds decides a test of one field.
func (m *matcher) holds(v value.Value) bool {
	if m.test == table.NotNull {
		return !v.IsNull()
	}
	for i := range v.Len() {
		if element := v.At(i); element.Type() == value.String {
			if _, found := slices.BinarySearch(m.terms, element.Str()); found {
				return true
			}
		} else if m.holdsKey(part.OrderedKey(element)) {
			return true
		}
	}
	return false
}

func (m *matcher) holdsKey(key uint64) bool {
	if m.test == table.Between {
		return key-m.keys[0] <= m.keys[1]-m.keys[0]
	}
	_, found := slices.BinarySearch(m.keys, key)
	return found
}

// addFields appends the fields that the matcher reads.
func (m *matcher) addFields(fields []int) []int {
	if m.test >= table.NotNull && !slices.Contains(fields, m.field) {
		fields = append(fields, m.field)
	}
	for i := range m.children {
		fields = m.children[i].addFields(fields)
	}
	return fields
}

// evaluate sets dst to the rows of a part that pass.
func (m *matcher) evaluate(r *part.ResolvedSchema, p *heldPart, dst []uint64) error {
	passing := m.over(r, p)
	if passing == noRows {
		clear(dst)
		return nil
	}
	every := bitcache.Word(passing == allRows || m.test == table.And || m.test == table.Exists || m.test == table.Not)
	for i := range dst {
		dst[i] = every
	}
	if p.Rows%64 != 0 {
		dst[len(dst)-1] &= math.MaxUint64 >> (64 - p.Rows%64)
	}
	switch {
	case m.test == table.Exists || passing == allRows:
		return nil
	case m.test < table.Exists:
		return m.combine(r, p, dst)
	case m.test != table.NotNull && r.HasInverted(m.field):
		return m.lookUp(p.Inverted[m.field], dst)
	}
	m.scan(r.Fields[m.field].Type, p, dst)
	return nil
}

func (m *matcher) combine(r *part.ResolvedSchema, p *heldPart, dst []uint64) error {
	child := make([]uint64, len(dst))
	for i := range m.children {
		if err := m.children[i].evaluate(r, p, child); err != nil {
			return err
		}
		for j, word := range child {
			switch m.test {
			case table.And:
				dst[j] &= word
			case table.Or:
				dst[j] |= word
			default:
				dst[j] &^= word
			}
		}
	}
	return nil
}

func (m *matcher) lookUp(x *invert.Index, dst []uint64) error {
	if m.test == table.Between {
		return x.OrRange(dst, m.keys[0], m.keys[1])
	}
	for _, key := range m.keys {
		if err := x.OrRange(dst, key, key); err != nil {
			return err
		}
	}
	for _, term := range m.terms {
		if err := x.OrTerm(dst, term); err != nil {
			return err
		}
	}
	return nil
}

func (m *matcher) scan(t value.Type, p *heldPart, dst []uint64) {
	stored := p.Columns[m.field]
	if m.test == table.NotNull {
		for i := range uint32(p.Rows) {
			dst[i/64] |= uint64(bit.Of(!stored.IsNull(i))) << (i % 64)
		}
		return
	}
	a := arena.Get()
	defer a.Release()
	for from := 0; from < p.Rows; from += scanRows {
		a.Reset()
		block := value.NewColumn(a, t, min(scanRows, p.Rows-from))
		stored.Gather(a, column.Run(a, uint32(from), block.Len), &block)
		m.scanBlock(&block, dst[from/64:])
	}
}

func (m *matcher) scanBlock(block *value.Column, dst []uint64) {
	switch block.Type {
	case value.Int, value.Time:
		for i, n := range block.Ints {
			dst[i/64] |= uint64(bit.Of(m.holdsKey(invert.IntKey(n)))) &^ uint64(bit.Of(block.Null[i])) << (i % 64)
		}
	case value.Float:
		for i, f := range block.Floats {
			dst[i/64] |= uint64(bit.Of(m.holdsKey(invert.FloatKey(f)))) &^ uint64(bit.Of(block.Null[i])) << (i % 64)
		}
	default:
		for i := range block.Len {
			dst[i/64] |= uint64(bit.Of(m.holds(block.At(i)))) << (i % 64)
		}
	}
}

func hasBit(words []uint64, i uint32) bool { return words[i/64]>>(i%64)&1 != 0 }
