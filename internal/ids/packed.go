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
	var places [unpackBatch]uint8
	for from := 0; from < len(p.Keys); from += unpackBatch {
		keys := p.Keys[from:min(len(p.Keys), from+unpackBatch)]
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

const (
	unpackBatch = 256
	// quickProbes find all but a few of the ids that a dictionary has.
	quickProbes = 3
)

// findMany finds most short keys, and returns the places of the others, in the array of left. Its loops do not branch
// on what they read, so the processor waits for many slots or entries at once.
func (s *Snapshot) findMany(keys []uint64, handles []Handle, left []uint8) []uint8 {
	for i := range left {
		left[i] = uint8(i)
	}
	mask, last := uint64(len(s.slots)-1), uint32(len(s.entries)-1)
	for probe := uint64(0); probe < quickProbes && len(s.entries) > 0; probe++ {
		for _, i := range left {
			handles[i] = Handle(min(s.slots[(hashShort(keys[i])+probe)&mask].Load()-1, last))
		}
		n := 0
		for _, i := range left {
			missed := s.entries[handles[i]].number() ^ keys[i] | keys[i]&longFlag
			left[n] = i
			n += int((missed | -missed) >> 63)
		}
		left = left[:n]
	}
	return left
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
