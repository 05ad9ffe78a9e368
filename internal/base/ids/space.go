package ids

import (
	"encoding/binary"

	"github.com/trawl/trawl/internal/base/simd"
)

// local marks the handles that last for one request.
const local Handle = 1 << 31

// Space is the handles of one request: those of its view's dictionary, and its own
// for ids from the request, disk tables and other shards. One id has one handle.
// It is safe for the request's nodes to use at once.
type Space struct {
	known Snapshot
	own   Dictionary
}

// Reset readies the space for a new request.
func (s *Space) Reset(known Snapshot) {
	s.known = known
	s.own.reset()
}

// Handle returns the handle of an id of at most MaxBytes.
func (s *Space) Handle(id string) Handle {
	if h, ok := s.known.Find(id); ok {
		return h
	}
	return s.own.Add(id) | local
}

// ID returns the id that h stands for. It is valid until the request ends.
func (s *Space) ID(h Handle) string {
	if h < local {
		return s.known.ID(h)
	}
	own := s.own.Snapshot()
	return own.ID(h &^ local)
}

// Prefetch starts to load the ids of some handles.
func (s *Space) Prefetch(handles []Handle) { simd.PrefetchWords(s.known.entries, handles, 0, 0) }

// Compare orders two handles by their ids.
func (s *Space) Compare(a, b Handle) int {
	if a|b < local {
		return s.known.Compare(a, b)
	}
	return Compare(s.ID(a), s.ID(b))
}

// Ordered returns a bound below which handles compare as their ids do. The first table that is warmed lies there.
func (s *Space) Ordered() Handle { return s.known.ordered }

// MaxOrderDepth is the depth by which Order has told any two ids apart.
const MaxOrderDepth = MaxBytes / 8

// Order gives an id as a series of numbers, by depth, that sorts as ids do: its length
// with its first bytes, then eight more bytes each.
func (s *Space) Order(h Handle, depth int) uint64 {
	if h < local && depth == 0 {
		if n := s.known.entries[h].number(); n&longFlag == 0 {
			return n
		}
	}
	id := s.ID(h)
	var number [8]byte
	switch {
	case depth > 0:
		copy(number[:], id[min(len(id), 8*depth-2):])
	case len(id) <= inlineBytes:
		number[0] = byte(copy(number[1:], id))
	default:
		binary.BigEndian.PutUint16(number[:], longFlag>>48|uint16(len(id)))
		copy(number[2:], id)
	}
	return binary.BigEndian.Uint64(number[:])
}
