package soak

import (
	"maps"
	"slices"
)

// row has the columns of all three tables, each of which ignores the others'.
type row struct {
	ID     string     `json:"id"`
	Title  string     `json:"title,omitempty"` // in items
	Other  string     `json:"other,omitempty"` // in similar
	Rank   int        `json:"rank"`            // in both
	Vector [4]float64 `json:"vector"`          // in vectors; whole numbers, so distances are exact

	// sourced marks numbers that no update has set. Each edition of the source has its own,
	// so an answer shows whether all shards read one release.
	sourced bool
}

// state is what a table holds for a key: no row, one row, or a list's entries.
type state []row

func (s state) in(edition int) state {
	s = slices.Clone(s)
	for i := range s {
		if r := &s[i]; r.sourced && r.Rank == 0 {
			r.Vector[0] += float64(edition)
		} else if r.sourced {
			r.Rank += edition
		}
		s[i].sourced = false
	}
	return s
}

// history holds, oldest first, each state that a key has had since every node was last seen
// to be current. An answer may show any of them. A key that is absent has had no row.
type history map[string][]state

func (h history) possible(key string) []state {
	if h[key] == nil {
		return []state{nil}
	}
	return h[key]
}

func (h history) latest(key string) state {
	states := h.possible(key)
	return states[len(states)-1]
}

func (h history) set(key string, s state) { h[key] = append(h.possible(key), s) }

// current returns the latest state of each key that has rows.
func (h history) current() map[string]state {
	states := map[string]state{}
	for key := range h {
		if s := h.latest(key); len(s) > 0 {
			states[key] = s
		}
	}
	return states
}

// forget leaves only the latest states.
func (h history) forget() {
	maps.DeleteFunc(h, func(key string, _ []state) bool { return len(h.latest(key)) == 0 })
	for key := range h {
		h[key] = []state{h.latest(key)}
	}
}
