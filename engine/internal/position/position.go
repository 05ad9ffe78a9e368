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

	// Marks gives the last record before each of Offsets, by which a reader tells that the
	// partition is still the one that was read.
	Marks map[int]Mark `json:"marks,omitempty"`

	// Compacted gives, for each partition in which the reader had crossed a hole, the offset before which later
	// records may stand in the place of that hole's. It is dropped once Offsets has reached it.
	Compacted map[int]int64 `json:"compacted,omitempty"`

	// ReadAt is a time at which the topic had nothing more to give. A tombstone that is not
	// held stays in a compacted topic for delete.retention.ms after it.
	ReadAt time.Time `json:"read_at,omitzero"`
}

// Mark is the fingerprint of a record of a topic.
type Mark struct {
	Offset int64  `json:"offset"`
	Millis int64  `json:"millis"` // its timestamp
	CRC    uint32 `json:"crc"`    // of its key and value
}

// InTopic returns p, moved to where q stands in a topic.
func (p Position) InTopic(q Position) Position {
	p.Topic, p.Offsets, p.Marks, p.ReadAt = q.Topic, q.Offsets, q.Marks, q.ReadAt
	p.Compacted = q.Compacted
	return p
}

// Clone returns a position that shares nothing with p.
func (p Position) Clone() Position {
	p.Offsets = maps.Clone(p.Offsets)
	p.Marks = maps.Clone(p.Marks)
	p.Compacted = maps.Clone(p.Compacted)
	return p
}

// Equal reports whether two positions hold the same updates.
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
