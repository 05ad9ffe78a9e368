package operators

import (
	"math"
	"math/big"
	"strings"

	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
)

// exactSum is a total that loses nothing, and so does not depend on the order of its terms: some floats that do
// not overlap, smallest first (Shewchuk's expansion).
type exactSum []float64

func (s *exactSum) add(term float64) {
	parts := (*s)[:0]
	for _, part := range *s {
		if math.Abs(term) < math.Abs(part) {
			term, part = part, term
		}
		sum := term + part
		if !isFinite(sum) {
			*s = append(parts[:0], sum)
			return
		}
		if lost := part - (sum - term); lost != 0 {
			parts = append(parts, lost)
		}
		term = sum
	}
	*s = append(parts, term)
}

func isFinite(f float64) bool { return math.Abs(f) <= math.MaxFloat64 }

// rounded returns the nearest float.
func (s exactSum) rounded() float64 {
	const floatRange = 2200       // bits, from the least float to the greatest
	if len(s) == 1 && s[0] != 0 { // which might be -0
		return s[0]
	}
	total := new(big.Float).SetPrec(floatRange)
	for _, part := range s {
		total.Add(total, big.NewFloat(part))
	}
	nearest, _ := total.Float64()
	return nearest
}

// groupTotals is a total for each value, or the one total "all".
type groupTotals struct {
	x       *op.Context
	byValue bool
	groups  []group
	byID    map[string]int
	byBits  map[uint64]int // spares numbers from being written out for each row
	adds    int
}

type group struct {
	id      string
	total   exactSum
	lastAdd int // so that a list counts once under an element that it repeats
}

func newGroupTotals(x *op.Context, byValue bool) *groupTotals {
	if !byValue {
		return &groupTotals{x: x, groups: []group{{id: "all"}}}
	}
	return &groupTotals{x: x, byValue: true, byID: map[string]int{}, byBits: map[uint64]int{}}
}

// add adds an amount under each element of a value. NaN adds nothing, but its value is still listed.
func (t *groupTotals) add(v value.Value, amount float64) error {
	if math.IsNaN(amount) {
		amount = 0
	}
	if !t.byValue {
		t.groups[0].total.add(amount)
		return nil
	}
	t.adds++
	for i := range v.Len() {
		element := v.At(i)
		if element.Type() == value.String && element.Str() == "" {
			continue // no id is empty
		}
		at, err := t.groupOf(element)
		if err != nil {
			return err
		}
		if g := &t.groups[at]; g.lastAdd != t.adds {
			g.lastAdd = t.adds
			g.total.add(amount)
		}
	}
	return nil
}

func (t *groupTotals) groupOf(v value.Value) (at int, err error) {
	bits := uint64(v.Int())
	switch v.Type() {
	case value.String:
		return t.groupNamed(v.Str())
	case value.Float:
		if v.Float() == 0 {
			v = value.OfFloat(0) // not -0
		}
		bits = math.Float64bits(v.Float())
	case value.Bool:
		if v.Bool() {
			bits = 1
		}
	}
	at, known := t.byBits[bits]
	if !known {
		at, err = t.groupNamed(strings.Trim(v.String(), `"`))
		t.byBits[bits] = at
	}
	return at, err
}

func (t *groupTotals) groupNamed(id string) (int, error) {
	if at, known := t.byID[id]; known {
		return at, nil
	}
	if len(id) > ids.MaxBytes {
		return 0, fault.Bad("by gives a value of more than %d bytes, which cannot be a candidate's id", ids.MaxBytes)
	}
	id = strings.Clone(id)
	t.byID[id] = len(t.groups)
	t.groups = append(t.groups, group{id: id})
	return len(t.groups) - 1, t.x.Spend(1)
}

// addSummary adds what summary gave on some shard.
func (t *groupTotals) addSummary(b *batch.Batch) (err error) {
	for i, h := range b.IDs {
		at := 0
		if t.byValue {
			if at, err = t.groupNamed(t.x.IDs.ID(h)); err != nil {
				return err
			}
		}
		for _, part := range b.Columns[0].Values.At(i).Floats() {
			t.groups[at].total.add(part)
		}
	}
	return nil
}

func (t *groupTotals) unscored() *batch.Batch {
	a := t.x.Arena
	b := batch.New(a, arena.Dirty[ids.Handle](a, len(t.groups)), arena.Make[float64](a, len(t.groups)))
	for i, g := range t.groups {
		b.IDs[i] = t.x.IDs.Handle(g.id)
	}
	return b
}

// summary returns the groups with their totals unrounded.
func (t *groupTotals) summary() *batch.Batch {
	b, totals := t.unscored(), value.NewColumn(t.x.Arena, value.Floats, len(t.groups))
	for i, g := range t.groups {
		totals.Set(i, value.OfFloats(g.total))
	}
	b.AddColumn(t.x.Arena, "total", totals)
	return b
}

// ranked returns the groups that are needed as new candidates.
func (t *groupTotals) ranked() *batch.Batch {
	x, b := t.x, t.unscored()
	for i, g := range t.groups {
		b.Scores[i] = g.total.rounded()
	}
	x.DropUnusable(b.Scores)
	rows := x.Rank(b.IDs, b.Scores, x.Need)
	return batch.New(x.Arena, batch.Gather(x.Arena, b.IDs, rows), batch.Gather(x.Arena, b.Scores, rows))
}
