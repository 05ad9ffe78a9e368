package expr

import (
	"hash/maphash"
	"math"
	"math/bits"
	"slices"

	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/simd"
	"github.com/trawl/trawl/internal/base/value"
)

// list builds a literal's value for each row, leaving out nulls.
func (e *evaluator) list(n *node) value.Column {
	parts, rows := value.Columns.Make(e.arena, len(n.args)), 1
	for i, arg := range n.args {
		parts[i] = e.as(arg, n.typ.Element())
		parts[i].Null = nullRows(e.arena, &parts[i])
		rows = max(rows, parts[i].Len)
	}
	if !e.withinBudget(rows * len(parts) * elementBytes) {
		return nullColumn(e.arena, n.typ)
	}
	out := value.Column{Type: n.typ, Len: rows, Lists: value.Values.Make(e.arena, rows)}
	for row := range out.Lists {
		elements, count := value.NewColumn(e.arena, n.typ.Element(), len(parts)), 0
		for i := range parts {
			if v := parts[i].At(min(row, parts[i].Len-1)); !v.IsNull() {
				elements.Set(count, v)
				count++
			}
		}
		out.Lists[row] = asList(elements.Slice(0, count))
	}
	return out
}

func asList(c value.Column) value.Value {
	switch c.Type {
	case value.String:
		return value.OfStrings(c.Strings)
	case value.Int:
		return value.OfInts(c.Ints)
	case value.Float:
		return value.OfFloats(c.Floats)
	}
	return value.EmptyList()
}

func lengths(a *arena.Arena, lists value.Column) value.Column {
	out := arena.Make[int64](a, lists.Len)
	for i, list := range lists.Lists {
		out[i] = int64(list.Len())
	}
	fillWhere(out, lists.Null, 0)
	return value.Column{Type: value.Int, Len: len(out), Ints: out}
}

func equalLists(x, y value.Value) bool {
	if x.Len() != y.Len() {
		return false
	}
	if x.Type() == value.Strings {
		return slices.Equal(x.Strings(), y.Strings())
	}
	for i := range x.Len() {
		if compareNumbers(x.At(i), y.At(i)) != 0 {
			return false
		}
	}
	return true
}

// The next three give a list's elements as one Go type, less those that no value
// of that type equals.

func stringsOf(_ *arena.Arena, list value.Value) []string { return list.Strings() }

func intsOf(a *arena.Arena, list value.Value) []int64 {
	if list.Type() != value.Floats {
		return list.Ints()
	}
	out := arena.Dirty[int64](a, list.Len())[:0]
	for _, f := range list.Floats() {
		if f == math.Trunc(f) && f >= -1<<63 && f < 1<<63 {
			out = append(out, int64(f))
		}
	}
	return out
}

func floatsOf(a *arena.Arena, list value.Value) []float64 {
	if list.Type() != value.Ints {
		return list.Floats()
	}
	out := arena.Dirty[float64](a, list.Len())[:0]
	for _, n := range list.Ints() {
		if compareIntFloat(n, float64(n)) == 0 {
			out = append(out, float64(n))
		}
	}
	return out
}

func (e *evaluator) in(n *node) []bool {
	x := e.eval(n.args[0])
	lists, kept := e.lists(n.args[1])
	if x.Type == value.Null || lists.Type.Element() == value.Null {
		return repeat(e.arena, false, 1)
	}
	out := arena.Dirty[bool](e.arena, max(x.Len, lists.Len))
	switch x.Type {
	case value.String:
		findAll(e.arena, out, x.Strings, lists.Lists, stringsOf, kept.strings())
	case value.Int:
		findAll(e.arena, out, x.Ints, lists.Lists, intsOf, kept.ints())
	default:
		findAll(e.arena, out, cast(e.arena, x, value.Float).Floats, lists.Lists, floatsOf, kept.floats())
	}
	fillWhere(out, x.Null, false)
	fillWhere(out, lists.Null, false)
	return out
}

// findAll is given the set of the one list, if a memo has it.
func findAll[T comparable](
	a *arena.Arena, out []bool, x []T, lists []value.Value, elements func(*arena.Arena, value.Value) []T, s *set[T],
) {
	if len(lists) == 1 {
		if s == nil {
			s = new(newSet(a, elements(a, lists[0]), len(x)))
		}
		for i := range out {
			out[i] = s.index(x[i]) >= 0
		}
		return
	}
	mx := simd.IndexMask(x)
	for i := range out {
		out[i] = slices.Contains(elements(a, lists[i]), x[i&mx])
	}
}

func (e *evaluator) overlap(n *node) value.Column {
	first, second := n.args[0], n.args[1]
	if first.varies {
		first, second = second, first
	}
	x, kept := e.lists(first)
	y := e.eval(second)
	if x.Len > y.Len {
		x, y = y, x
	}
	out := arena.Make[int64](e.arena, y.Len)
	switch {
	case x.Type == value.Null || y.Type == value.Null:
	case x.Type == value.Strings:
		countShared(e.arena, out, x.Lists, y.Lists, stringsOf, kept.strings())
	case x.Type == value.Ints:
		countShared(e.arena, out, x.Lists, y.Lists, intsOf, kept.ints())
	default:
		countShared(e.arena, out, x.Lists, y.Lists, floatsOf, kept.floats())
	}
	fillWhere(out, x.Null, 0)
	fillWhere(out, y.Null, 0)
	return value.Column{Type: value.Int, Len: len(out), Ints: out}
}

// countShared needs a list in y for each row, and in x as many or one for all. It is given the set of that one,
// if a memo has it.
func countShared[T comparable](
	a *arena.Arena, out []int64, x, y []value.Value, elements func(*arena.Arena, value.Value) []T, kept *set[T],
) {
	var own set[T]
	s := kept
	for row := range out {
		if kept == nil && row < len(x) {
			own = newCountingSet(a, elements(a, x[row]))
			s = &own
		}
		s.rows++
		for _, item := range elements(a, y[row]) {
			if i := s.index(item); i >= 0 && s.countedIn[i] != s.rows {
				s.countedIn[i] = s.rows
				out[row]++
			}
		}
	}
}

// set finds items in a list. It is not a Go map, which would come from the heap.
type set[T comparable] struct {
	items []T
	slots []int32 // an open-addressed table of indexes in items, from 1; nil to scan

	rows      int32   // that countShared has counted
	countedIn []int32 // for each item, the last of those rows that had it
}

func newCountingSet[T comparable](a *arena.Arena, items []T) set[T] {
	s := newSet(a, items, math.MaxInt)
	s.countedIn = arena.Make[int32](a, len(items))
	return s
}

var seed = maphash.MakeSeed()

func newSet[T comparable](a *arena.Arena, items []T, searches int) set[T] {
	const worthHashing = 8
	s := set[T]{items: items}
	if min(len(items), searches) < worthHashing {
		return s
	}
	s.slots = arena.Make[int32](a, 2<<bits.Len(uint(len(items))))
	for i, item := range items {
		*s.slot(item) = int32(i + 1)
	}
	return s
}

// index returns the same index for equal items, and -1 for one that is missing.
func (s *set[T]) index(item T) int {
	if s.slots == nil {
		return slices.Index(s.items, item)
	}
	return int(*s.slot(item)) - 1
}

func (s *set[T]) slot(item T) *int32 {
	mask := uint64(len(s.slots) - 1)
	for i := maphash.Comparable(seed, item); ; i++ {
		if slot := &s.slots[i&mask]; *slot == 0 || s.items[*slot-1] == item {
			return slot
		}
	}
}
