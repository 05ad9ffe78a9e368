// Package wal keeps the updates of tables that have no Kafka topic, in one
// bbolt file in data_dir.
//
// A record is one batch of one table. Its stamp, the time of writing in microseconds,
// is made to rise strictly, so it is both the record's position and what --as-of is
// compared with. One process owns the log; others reach it through the owner's socket,
// or open the file for a moment when there is no owner.
package wal

import (
	"encoding/binary"
	"hash/crc32"
	"slices"
	"time"

	"github.com/trawl/trawl/engine/internal/position"
)

// Record is one acknowledged batch.
type Record struct {
	Stamp    int64
	Previous int64  // the stamp of the table's record before it, or 0
	Time     int64  // what the clock said, in microseconds; a stamp may have been raised past it
	Schema   string // that accepted the batch; empty in a record of format version 1
	Data     []byte
}

// leastRaise is more than the stamps of batches that arrive together are raised by.
const leastRaise = 100 * time.Millisecond

// Written returns the earliest and the latest time at which the record can have been written. They differ if a clock
// was wrong, and it is not known which.
func (r Record) Written(now time.Time) (earliest, latest time.Time) {
	stamp, clock := time.UnixMicro(r.Stamp), time.UnixMicro(r.Time)
	switch {
	case clock.After(now):
		return time.Time{}, now
	case stamp.After(now): // raised by an earlier clock that was ahead
		return clock, clock
	case stamp.Sub(clock) >= leastRaise:
		return clock, stamp
	}
	return stamp, stamp
}

// Page is some records of a table, with what is needed to trust a position in it.
type Page struct {
	Log     string // the log's name; empty if there is no log yet
	Records []Record
	More    bool

	Trimmed int64 // records up to this stamp are gone
	Missing bool  // the position names this log, at a record that it never had
}

// Lacks reports whether the position from which the page was read lies in another log, or at a record that this one
// never had.
func (p Page) Lacks(from position.Position) bool {
	return from.Log != "" && from.Log != p.Log || p.Missing
}

// bounds is the extent of a table's records, kept apart from them to show their loss.
type bounds struct{ last, trimmed int64 }

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func stampKey(stamp int64) []byte { return binary.BigEndian.AppendUint64(nil, uint64(stamp)) }

const sealBytes = 4 + 8

// seal puts a checksum of key and value before a value made of a stamp and some data.
func seal(key []byte, stamp int64, data ...[]byte) []byte {
	head := binary.BigEndian.AppendUint64(make([]byte, 4, sealBytes), uint64(stamp))
	value := slices.Concat(append([][]byte{head}, data...)...)
	binary.BigEndian.PutUint32(value, checksum(key, value[4:]))
	return value
}

// unseal undoes seal. The data is borrowed from value.
func unseal(key, value []byte) (stamp int64, data []byte, ok bool) {
	if len(value) < sealBytes || binary.BigEndian.Uint32(value) != checksum(key, value[4:]) {
		return 0, nil, false
	}
	return int64(binary.BigEndian.Uint64(value[4:])), value[sealBytes:], true
}

func checksum(key, rest []byte) uint32 {
	return crc32.Update(crc32.Checksum(key, castagnoli), castagnoli, rest)
}
