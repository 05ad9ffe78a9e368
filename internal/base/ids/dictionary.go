package ids

import (
	"cmp"
	"encoding/binary"
	"math/bits"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"unsafe"
)

// entry is an id of up to seven bytes behind its length, or a longer one's length
// and place in the heap. Read as big-endian numbers, entries sort as their ids do,
// except for long ids of one length.
type entry [8]byte

const (
	inlineBytes = 7
	longFlag    = 1 << 63
	offsetBits  = 40
)

func (e *entry) number() uint64 { return binary.BigEndian.Uint64(e[:]) }

func shortKey(id string) uint64 {
	key := uint64(len(id)) << 56
	for i := range len(id) {
		key |= uint64(id[i]) << (48 - 8*i)
	}
	return key
}

func longKey(length, at int) uint64 { return longFlag | uint64(length)<<offsetBits | uint64(at) }

// Snapshot is a dictionary as it was at one moment. It needs no lock: the
// dictionary only writes past the ends of its slices, or to slots, where a handle
// newer than the snapshot is passed over.
type Snapshot struct {
	entries []entry
	heap    []byte
	slots   []atomic.Uint64
	ordered Handle // the handles below it are in the order of their ids

	numbering *Numbering // see Numbered
}

// Len counts the ids. Their handles are 0 to Len-1.
func (s *Snapshot) Len() int { return len(s.entries) }

// Bytes is the memory that the dictionary takes.
func (s *Snapshot) Bytes() int { return 8*cap(s.entries) + cap(s.heap) + 8*len(s.slots) }

// ID returns the id that h stands for.
func (s *Snapshot) ID(h Handle) string {
	e := &s.entries[h]
	if e[0] <= inlineBytes {
		return unsafe.String(&e[1], e[0])
	}
	n := e.number() &^ longFlag
	return unsafe.String(&s.heap[n&(1<<offsetBits-1)], n>>offsetBits)
}

// Compare orders two handles by their ids.
func (s *Snapshot) Compare(a, b Handle) int {
	x, y := s.entries[a].number(), s.entries[b].number()
	if x&longFlag == 0 || x>>offsetBits != y>>offsetBits {
		return cmp.Compare(x, y)
	}
	return strings.Compare(s.ID(a), s.ID(b))
}

// add appends an id that Find does not know.
func (s *Snapshot) add(id string) Handle {
	h := s.addEntry(id)
	s.makeRoom(h)
	s.place(h)
	return h
}

// addEntry gives an id a handle, by which it cannot be found yet.
func (s *Snapshot) addEntry(id string) Handle {
	var e entry
	if len(id) <= inlineBytes {
		e[0] = byte(copy(e[1:], id))
	} else {
		binary.BigEndian.PutUint64(e[:], longKey(len(id), len(s.heap)))
		s.heap = append(s.heap, id...)
	}
	h := Handle(len(s.entries))
	s.entries = append(s.entries, e)
	if s.ordered == h && (h == 0 || s.Compare(h-1, h) < 0) {
		s.ordered++
	}
	return h
}

// makeRoom grows the slots for all entries, of which those below a handle have been placed.
func (s *Snapshot) makeRoom(placed Handle) {
	if 3*len(s.entries) > 2*len(s.slots) {
		s.rehash(placed, slotsFor(len(s.entries)))
	}
}

func slotsFor(count int) int { return max(fewestSlots, 1<<bits.Len(uint(3*count/2))) }

// Dictionary gives ids their handles, and never takes one back: dead handles are
// reclaimed by warming the tables against a new dictionary. The zero Dictionary
// is empty, and it is safe for concurrent use.
type Dictionary struct {
	mu  sync.Mutex
	now Snapshot
}

// Reserve makes room for so many ids in a dictionary that has none yet, which then need not be placed again as it grows.
func (d *Dictionary) Reserve(count int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.now.entries) == 0 && count > 0 {
		d.now.entries = make([]entry, 0, count)
		d.now.rehash(0, slotsFor(count))
	}
}

// Add returns the handle of an id of at most MaxBytes, copying the id if it is new.
func (d *Dictionary) Add(id string) Handle {
	d.mu.Lock()
	defer d.mu.Unlock()
	if h, ok := d.now.Find(id); ok {
		return h
	}
	return d.now.add(id)
}

// AddAll is Add for each id, and several times faster where most are known. It is fastest where they come in the
// order in which they were first added, as the keys of a table's next build do.
func (d *Dictionary) AddAll(all []string, handles []Handle) {
	for some := range slices.Chunk(all, findBatch) {
		known := d.Snapshot()
		found := known.findInStep(some, handles)
		var places [findBatch]uint8
		for _, i := range known.findIDs(some[found:], handles[found:], places[:len(some)-found]) {
			handles[found+int(i)] = d.Add(some[found+int(i)])
		}
		handles = handles[len(some):]
	}
}

// AddDistinct is AddAll for ids that differ from each other and from all that the dictionary has, so it looks none up.
// No snapshot may be read meanwhile.
func (d *Dictionary) AddDistinct(all []string, handles []Handle) {
	d.mu.Lock()
	defer d.mu.Unlock()
	first := Handle(len(d.now.entries))
	for i, id := range all {
		handles[i] = d.now.addEntry(id)
	}
	d.now.makeRoom(first)
	d.now.placeAll(first, Handle(len(d.now.entries)))
}

// findInStep finds ids for as long as most have the handle after that of the one before, which takes no hashing and
// misses no cache. It returns how many it has found.
func (s *Snapshot) findInStep(all []string, handles []Handle) int {
	const idsPerLookup = 8
	next, lookups := Handle(len(s.entries)), 0
	for i, id := range all {
		if int(next) == len(s.entries) || s.ID(next) != id {
			var known bool
			if lookups++; lookups > 1+i/idsPerLookup {
				return i
			}
			if next, known = s.Find(id); !known {
				return i
			}
		}
		handles[i] = next
		next++
	}
	return len(all)
}

// Snapshot returns the dictionary as it is now.
func (d *Dictionary) Snapshot() Snapshot {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.now
}

// reset empties a dictionary that no one reads any more.
func (d *Dictionary) reset() {
	const retainedSlots = 1 << 12
	if len(d.now.slots) > retainedSlots {
		d.now = Snapshot{}
	} else if len(d.now.entries) > 0 {
		clear(d.now.slots)
		d.now.entries, d.now.heap, d.now.ordered = d.now.entries[:0], d.now.heap[:0], 0
	}
}
