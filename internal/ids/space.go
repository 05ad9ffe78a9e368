package ids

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

// Compare orders two handles by their ids.
func (s *Space) Compare(a, b Handle) int {
	if a|b < local {
		return s.known.Compare(a, b)
	}
	return Compare(s.ID(a), s.ID(b))
}
