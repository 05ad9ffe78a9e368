package ids

import (
	"unsafe"

	"github.com/cespare/xxhash/v2"
)

// Common describes the first ids of a dictionary. Where two processes have the same, those ids have the same
// handles in both, which can travel in their place.
type Common struct {
	Count  Handle
	Digest uint64
}

// MarkCommon says that other processes are likely to have added the same ids so far, in the same order.
func (d *Dictionary) MarkCommon() {
	now := d.Snapshot()
	var digest xxhash.Digest
	digest.Reset()
	entries := unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(now.entries))), len(now.entries)*len(entry{}))
	_, _ = digest.Write(entries) // cannot fail
	_, _ = digest.Write(now.heap)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.now.common = Common{Handle(len(now.entries)), digest.Sum64()}
}

// Common returns what MarkCommon found, or else the zero Common.
func (s *Snapshot) Common() Common { return s.common }

// PackRest readies handles to travel to a process with which the first count are common. It packs the ids of the
// others, and replaces each by count plus its place among those.
func (s *Space) PackRest(p *Packed, handles []Handle, count Handle) {
	for i, h := range handles {
		if h >= count {
			handles[i] = count + Handle(len(p.Keys))
			p.Keys = append(p.Keys, p.keyOf(s.ID(h)))
		}
	}
}

// UnpackRest undoes PackRest in place, and reports whether all was sound. rest is room for a handle for each key.
func (s *Space) UnpackRest(p Packed, handles, rest []Handle, count Handle) bool {
	if !s.Unpack(p, rest) {
		return false
	}
	for i, h := range handles {
		if h < count {
			continue
		}
		if int(h-count) >= len(rest) {
			return false
		}
		handles[i] = rest[h-count]
	}
	return true
}
