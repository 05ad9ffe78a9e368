// Package position says how much of a table's stream of updates some parts already
// hold. Releases and checkpoints store it as JSON.
package position

import (
	"maps"
	"time"
)

// Position is a point in the local log or in a Kafka topic. The zero Position is the
// start of either.
type Position struct {
	// AsOf is a build's word that its source holds every update made before then.
	AsOf time.Time `json:"as_of,omitzero"`

	// Log names a local log, and Stamp is the last of its records that is held.
	Log   string `json:"log,omitempty"`
	Stamp int64  `json:"stamp,omitempty"`

	// Offsets gives, for partitions of Topic, the first record that is not held.
	Topic   string        `json:"topic,omitempty"`
	Offsets map[int]int64 `json:"offsets,omitempty"`
}

// Clone returns a position that shares nothing with p.
func (p Position) Clone() Position {
	p.Offsets = maps.Clone(p.Offsets)
	return p
}

// Equal reports whether two positions are the same.
func (p Position) Equal(q Position) bool {
	return p.AsOf.Equal(q.AsOf) && p.Log == q.Log && p.Stamp == q.Stamp &&
		p.Topic == q.Topic && maps.Equal(p.Offsets, q.Offsets)
}

// After returns the stamp of the last record of the named log that is held.
func (p Position) After(log string) int64 {
	var stamp int64
	if !p.AsOf.IsZero() {
		stamp = max(0, p.AsOf.UnixMicro())
	}
	if p.Log == log {
		stamp = max(stamp, p.Stamp)
	}
	return stamp
}
