package index

import (
	"unsafe"

	"github.com/trawl/trawl/index/internal/part"
	"github.com/trawl/trawl/internal/base/value"
)

// change is what updates have made of a key. It never changes, and equal ones may be shared. Most are one block with
// no pointers: a record of a row's fields, and after it any list (flatlist.go). The rest are the head of a box.
type change struct{ value.Record }

// The flags of a change.
const (
	isLive        = 1 << iota // the key has a row or list
	isPatch                   // it holds only what differs from the row or list in the key's part
	isBoxed                   // see box
	isUnindexed               // its record has unindexedNumber
	hasTombstones             // its record has them
	hasList                   // one follows its record
	hasWideScores             // in that list
	hasRecords                // of the fields of that list's entries
)

// What a change's record may hold after the fields.
const (
	unindexedNumber = value.RecordNumbers - 4 + iota
	tombstoneValuesNumber
	tombstoneVersionsNumber
	listUpdatesNumber
)

// box is a change that holds pointers.
type box struct {
	change     // only its flags
	flat       *change
	tombstones *tombstones // if they are many
	long       *longList
}

var noBox box

func changeOf(r *value.Record) *change { return (*change)(unsafe.Pointer(r)) }

// is reports whether a change, which may be nil, has a flag.
func (c *change) is(flag uint8) bool { return c != nil && c.Flags()&flag != 0 }

// box returns an empty one for a change that has none.
func (c *change) box() *box {
	if c.is(isBoxed) {
		return (*box)(unsafe.Pointer(c))
	}
	return &noBox
}

func (c *change) record() *value.Record {
	if c.is(isBoxed) {
		return &c.box().flat.Record
	}
	return &c.Record
}

func (c *change) get(number int) value.Value {
	v, _ := c.record().Get(nil, number)
	return v
}

// unindexed returns the change's index among the unindexed vectors or texts, plus one; 0 while its part's index holds for it.
func (c *change) unindexed() uint32 {
	if !c.is(isUnindexed) {
		return 0
	}
	return uint32(c.get(unindexedNumber).Int())
}

func (c *change) tombstones() *tombstones {
	if !c.is(hasTombstones) {
		return c.box().tombstones
	}
	values, versions := c.get(tombstoneValuesNumber).Strings(), c.get(tombstoneVersionsNumber).Ints()
	few := make(part.Tombstones, len(values))
	for i := range few {
		few[i] = part.Tombstone{Value: values[i], Version: versions[i]}
	}
	return &tombstones{few: few}
}

// size estimates the memory that a change holds, less its vector, which its unindexed row counts.
func (c *change) size() int64 {
	size := 8 + 8*len(c.words())
	if b := c.box(); b != &noBox {
		size += int(unsafe.Sizeof(*b)) + 2*b.tombstones.len()*int(unsafe.Sizeof(part.Tombstone{}))
		if b.long != nil {
			size += b.long.size()
		}
	}
	return int64(size)
}
