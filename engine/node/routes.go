package node

import (
	"bytes"
	"encoding/binary"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/trawl/trawl/engine/internal/kafka"
	"github.com/trawl/trawl/engine/internal/replay"
)

// route is how a row led to a partition: by the form of its message's key, and then by a partitioner.
// Two updates of a row whose routes agree lie in one partition, and so cannot cross.
type route struct {
	kafka.Route
	Form    uint64 `json:"form"`
	OfEntry bool   `json:"of_entry,omitempty"` // the row is one entry of a list
}

// routeTimes is the newest updates that have come by each route.
type routeTimes []routeTime

type routeTime struct {
	route
	latest
}

// mostRoutes is reached where the keys of messages are not made of their rows' ids.
const mostRoutes = 12

// of makes room for a new route by taking the one that was used longest ago for unknown.
func (r *routeTimes) of(by route) *latest {
	if by.Partitions == 0 {
		by = route{OfEntry: by.OfEntry}
	}
	all := *r
	for i := range all {
		if all[i].route == by {
			return &all[i].latest
		}
	}
	if len(all) < mostRoutes || by.Partitions == 0 {
		*r = append(all, routeTime{route: by})
		return &(*r)[len(all)].latest
	}
	oldest := -1
	for i := range all {
		if all[i].Partitions != 0 && (oldest < 0 || all[i].Any.Millis < all[oldest].Any.Millis) {
			oldest = i
		}
	}
	gone := all[oldest]
	all[oldest] = routeTime{route: by}
	r.of(route{OfEntry: gone.OfEntry}).merge(gone.latest)
	return &(*r)[oldest].latest
}

func (r *routeTimes) merge(other routeTimes) {
	for _, t := range other {
		r.of(t.route).merge(t.latest)
	}
}

// mayCross reports whether an update would cross one of these, if that were of its row.
func (r routeTimes) mayCross(by route, at arrival) bool {
	for i := range r {
		if t := &r[i]; t.OfEntry == by.OfEntry && (t.Form != by.Form || !t.Agrees(by.Route)) && t.crosses(at) {
			return true
		}
	}
	return false
}

// keyForms tells how the keys of messages are made of a row's ids, as {"id": 17} is of 17.
type keyForms struct {
	joined bool // the table's key has several columns
	rest   []byte
}

// of returns the hash of a message's key with the ids blanked out. The value may be empty.
func (f *keyForms) of(messageKey []byte, key, value string) uint64 {
	if len(messageKey) == 0 || string(messageKey) == key {
		return 0
	}
	if isBinaryOf(messageKey, key) {
		return uint64(len(messageKey))
	}
	f.rest = append(f.rest[:0], messageKey...)
	switch {
	case f.blank(key, 1):
	case f.joined:
		for column := range strings.SplitSeq(key, ":") {
			f.blank(column, 1)
		}
	default: // as in user17
		f.blankAt(bytes.LastIndex(f.rest, []byte(key)), key, 1)
	}
	f.blank(value, 2)
	return xxhash.Sum64(f.rest)
}

// isBinaryOf reports whether a message's key is an id as Kafka's IntegerSerializer or LongSerializer writes it.
func isBinaryOf(messageKey []byte, id string) bool {
	var number int64
	switch len(messageKey) {
	case 4:
		number = int64(int32(binary.BigEndian.Uint32(messageKey)))
	case 8:
		number = int64(binary.BigEndian.Uint64(messageKey))
	default:
		return false
	}
	var digits [20]byte
	return string(strconv.AppendInt(digits[:0], number, 10)) == id
}

func (f *keyForms) blank(id string, mark byte) bool {
	return f.blankAt(replay.LastWord(f.rest, id), id, mark)
}

func (f *keyForms) blankAt(at int, id string, mark byte) bool {
	if at < 0 {
		return false
	}
	if f.rest[0] == '{' { // its names tell the columns apart, also where two have the same id
		mark = 0
	}
	f.rest = append(append(f.rest[:at], mark), f.rest[at+len(id):]...)
	return true
}
