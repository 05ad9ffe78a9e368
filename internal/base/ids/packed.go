package ids

import (
	"encoding/binary"
	"slices"
	"unsafe"
)

// Packed is ids in the form in which they travel between processes. Keys is laid out
// as a dictionary's entries are, with Text as their heap, so that a short id is copied
// and looked up as one number.
type Packed struct {
	Keys []uint64
	Text []byte
}

// Pack appends the ids of some handles.
func (s *Space) Pack(p *Packed, handles []Handle) {
	at, entries := len(p.Keys), s.known.entries
	p.Keys = slices.Grow(p.Keys, len(handles))[:at+len(handles)]
	keys := p.Keys[at:]
	for i, h := range handles {
		if int(h) < len(entries) && entries[h][0] <= inlineBytes {
			keys[i] = entries[h].number()
		} else {
			keys[i] = p.keyOf(s.ID(h))
		}
	}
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
	var places [findBatch]uint8
	for from := 0; from < len(p.Keys); from += findBatch {
		keys := p.Keys[from:min(len(p.Keys), from+findBatch)]
		for _, i := range s.known.findMany(keys, handles[from:], places[:len(keys)]) {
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
