package ids

import (
	"encoding/binary"
	"unsafe"
)

// Packed is ids in the form in which they travel between processes. Keys is laid out
// as a dictionary's entries are, with Text as their heap, so that a short id is copied
// and looked up as one number.
type Packed struct {
	Keys []uint64
	Text []byte

	// The sender's handles, or none. They spare a receiver whose Common has that digest the lookups of those ids.
	Handles []Handle
	Digest  uint64
}

// Pack returns the ids of some handles, which it borrows. room has a place for each.
func (s *Space) Pack(handles []Handle, room []uint64) Packed {
	entries, keys := s.known.entries, room[:len(handles)]
	p := Packed{Keys: keys}
	if s.known.common.Count > 0 {
		p.Handles, p.Digest = handles, s.known.common.Digest
	}
	for i, h := range handles {
		if int(h) < len(entries) && entries[h][0] <= inlineBytes {
			keys[i] = entries[h].number()
		} else {
			keys[i] = p.keyOf(s.ID(h))
		}
	}
	return p
}

func (p *Packed) keyOf(id string) uint64 {
	if len(id) <= inlineBytes {
		return shortKey(id)
	}
	p.Text = append(p.Text, id...)
	return longKey(len(id), len(p.Text)-len(id))
}

// Unpack fills in a handle for each of p's keys, and reports whether all were sound.
func (s *Space) Unpack(p Packed, handles []Handle) bool {
	common := s.known.common
	shared := common.Count > 0 && p.Digest == common.Digest && len(p.Handles) == len(p.Keys)
	var places [findBatch]uint8
	for from := 0; from < len(p.Keys); from += findBatch {
		keys := p.Keys[from:min(len(p.Keys), from+findBatch)]
		left := places[:0]
		for i := range keys {
			if shared && p.Handles[from+i] < common.Count {
				handles[from+i] = p.Handles[from+i]
			} else {
				left = append(left, uint8(i))
			}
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
