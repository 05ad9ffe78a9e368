package ids

import (
	"encoding/binary"
	"unsafe"

	"github.com/trawl/trawl/internal/base/arena"
)

// Packed is ids in the form in which they travel between processes. Keys is laid out
// as a dictionary's entries are, with Text as their heap, so that a short id is copied
// and looked up as one number.
type Packed struct {
	Keys []uint64
	Text []byte

	// Unless nil, the ids are these. Each is a number of the numbering that has the digest, or else that one's length
	// plus an index in Keys.
	Numbers []uint32
	Digest  uint64
}

// Len counts the ids.
func (p *Packed) Len() int {
	if p.Numbers != nil {
		return len(p.Numbers)
	}
	return len(p.Keys)
}

// Pack returns the ids of some handles, for any process.
func (s *Space) Pack(a *arena.Arena, handles []Handle) Packed {
	p := Packed{Keys: arena.Dirty[uint64](a, len(handles))}
	for i, h := range handles {
		p.Keys[i] = s.keyOf(&p, h)
	}
	return p
}

// PackNumbered is Pack for a process that has the same Numbering. It spares both a lookup of each id that has a number.
func (s *Space) PackNumbered(a *arena.Arena, handles []Handle) Packed {
	n := s.known.numbering
	if n.Len() == 0 || len(handles) == 0 {
		return s.Pack(a, handles)
	}
	p, others := Packed{Numbers: arena.Dirty[uint32](a, len(handles)), Digest: n.Digest}, 0
	for i, h := range handles {
		if p.Numbers[i] = n.numberOf(h); p.Numbers[i] == noNumber {
			others++
		}
	}
	if 2*others > len(handles) { // each of those would take a number beside its key
		return s.Pack(a, handles)
	}
	if others > 0 {
		p.Keys = arena.Dirty[uint64](a, others)[:0]
	}
	for i := 0; len(p.Keys) < others; i++ {
		if p.Numbers[i] == noNumber {
			p.Numbers[i] = uint32(n.Len() + len(p.Keys))
			p.Keys = append(p.Keys, s.keyOf(&p, handles[i]))
		}
	}
	return p
}

// keyOf adds a long id to p's text.
func (s *Space) keyOf(p *Packed, h Handle) uint64 {
	if entries := s.known.entries; int(h) < len(entries) && entries[h][0] <= inlineBytes {
		return entries[h].number()
	}
	return p.keyOf(s.ID(h))
}

func (p *Packed) keyOf(id string) uint64 {
	if len(id) <= inlineBytes {
		return shortKey(id)
	}
	p.Text = append(p.Text, id...)
	return longKey(len(id), len(p.Text)-len(id))
}

// Unpack fills in a handle for each of p's ids, and reports whether all were sound.
func (s *Space) Unpack(a *arena.Arena, p Packed, handles []Handle) bool {
	if p.Numbers == nil {
		return s.unpackKeys(&p, handles)
	}
	n, rest := s.known.numbering, arena.Dirty[Handle](a, len(p.Keys))
	if n == nil || n.Digest != p.Digest || !s.unpackKeys(&p, rest) {
		return false
	}
	count := uint32(n.Len())
	for i, number := range p.Numbers {
		switch {
		case number < count:
			handles[i] = n.Handle(number)
		case int(number-count) < len(rest):
			handles[i] = rest[number-count]
		default:
			return false
		}
	}
	return true
}

func (s *Space) unpackKeys(p *Packed, handles []Handle) bool {
	var places [findBatch]uint8
	for from := 0; from < len(p.Keys); from += findBatch {
		keys := p.Keys[from:min(len(p.Keys), from+findBatch)]
		left := places[:len(keys)]
		for i := range left {
			left[i] = uint8(i)
		}
		for _, i := range s.known.findMany(keys, handles[from:], left) {
			var short entry
			id, ok := p.id(keys[i], &short)
			if !ok {
				return false
			}
			handles[from+int(i)] = s.Handle(id)
		}
	}
	return true
}

func (p *Packed) id(key uint64, short *entry) (string, bool) {
	if key&longFlag == 0 {
		binary.BigEndian.PutUint64(short[:], key)
		return unsafe.String(&short[1], min(short[0], inlineBytes)), short[0] <= inlineBytes
	}
	length, at := (key&^longFlag)>>offsetBits, key&(1<<offsetBits-1)
	if length == 0 || length > MaxBytes || at+length > uint64(len(p.Text)) {
		return "", false
	}
	return unsafe.String(&p.Text[at], length), true
}
