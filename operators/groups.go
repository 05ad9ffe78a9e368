package operators

import (
	"hash/maphash"
	"math/bits"

	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/value"
)

// groups numbers the distinct values that an expression gives some candidates, and
// counts those held. A null is in no group, and a list in that of each element.
type groups struct {
	ends    []int32 // for each candidate, where its groups end in members
	members []int32
	held    []int32 // for each group
}

var groupSeed = maphash.MakeSeed()

func groupBy(x *op.Context, by *op.Expr, b *batch.Batch) (groups, error) {
	column, err := x.Eval(by, op.Of(b))
	if err != nil {
		return groups{}, err
	}
	if column.Type.IsString() {
		return groupStrings(x.Temp, &column), x.Work(column.Len + 1)
	}
	total := column.Elements()
	if err := x.Work(total + 1); err != nil {
		return groups{}, err
	}
	g := groups{ends: arena.Dirty[int32](x.Temp, column.Len+1), members: arena.Dirty[int32](x.Temp, total)[:0]}
	slots := arena.Make[int32](x.Temp, 2<<bits.Len(uint(total))) // a group plus one
	values, lastMember := value.Values.Make(x.Temp, total)[:0], arena.Make[int32](x.Temp, total)
	g.ends[0] = 0
	for i := range column.Len {
		for list, j := column.At(i), 0; j < list.Len(); j++ {
			v := list.At(j)
			at := hashOf(v) & uint64(len(slots)-1)
			for slots[at] != 0 && !sameScalar(values[slots[at]-1], v) {
				at = (at + 1) & uint64(len(slots)-1)
			}
			if slots[at] == 0 {
				values = append(values, v)
				slots[at] = int32(len(values))
			}
			if group := slots[at] - 1; lastMember[group] != int32(i+1) {
				lastMember[group], g.members = int32(i+1), append(g.members, group)
			}
		}
		g.ends[i+1] = int32(len(g.members))
	}
	g.held = arena.Make[int32](x.Temp, len(values))
	return g, nil
}

// groupStrings is groupBy for the usual column. Its hashes come first, so that their cache misses overlap. Equal
// strings of a coded field share their bytes, and so compare at once.
func groupStrings(a *arena.Arena, column *value.Column) groups {
	texts := column.Strings[:column.Len]
	hashes := arena.Dirty[uint64](a, len(texts))
	for i, text := range texts {
		hashes[i] = maphash.String(groupSeed, text)
	}
	// A group has the number of its first candidate.
	g := groups{
		ends: arena.Dirty[int32](a, len(texts)+1), members: arena.Dirty[int32](a, len(texts))[:0],
		held: arena.Make[int32](a, len(texts)),
	}
	g.ends[0] = 0
	slots := arena.Make[int32](a, 4<<bits.Len(uint(len(texts)))) // a group plus one
	for i, hash := range hashes {
		if !column.IsNull(i) {
			at := hash & uint64(len(slots)-1)
			for slots[at] != 0 && (hashes[slots[at]-1] != hash || texts[slots[at]-1] != texts[i]) {
				at = (at + 1) & uint64(len(slots)-1)
			}
			if slots[at] == 0 {
				slots[at] = int32(i + 1)
			}
			g.members = append(g.members, slots[at]-1)
		}
		g.ends[i+1] = int32(len(g.members))
	}
	return g
}

func hashOf(v value.Value) uint64 {
	if v.Type() == value.String {
		return maphash.String(groupSeed, v.Str())
	}
	return maphash.Comparable(groupSeed, v.Float())
}

// sameScalar compares two values of one type, taking -0 for 0.
func sameScalar(a, b value.Value) bool {
	if a.Type() == value.String {
		return a.Str() == b.Str()
	}
	return a.Int() == b.Int() && a.Float() == b.Float() && a.Bool() == b.Bool()
}

// of returns a candidate's groups.
func (g *groups) of(candidate int32) []int32 { return g.members[g.ends[candidate]:g.ends[candidate+1]] }

// full reports whether any group of a candidate is held most times already.
func (g *groups) full(candidate int32, most int) bool {
	for _, group := range g.of(candidate) {
		if int(g.held[group]) >= most {
			return true
		}
	}
	return false
}

func (g *groups) hold(candidate, change int32) {
	for _, group := range g.of(candidate) {
		g.held[group] += change
	}
}
