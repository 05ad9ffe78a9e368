package index

import (
	"math"
	"slices"
	"time"

	"github.com/trawl/trawl/index/internal/part"
	"github.com/trawl/trawl/internal/table"
)

// forgetTime returns the time by which a table forgets what has run out: a little before its newest event.
func forgetTime(newestEvent int64) time.Time {
	if newestEvent == math.MinInt64 {
		return time.Time{}
	}
	// A producer whose clock is ahead can give a message any time of arrival.
	return time.UnixMicro(min(newestEvent, time.Now().UnixMicro())).Add(-table.FutureSlack)
}

// ForgetTime returns the time by which a fold drops the counts that have run out, or zero if there are none.
func (s *Snapshot) ForgetTime() time.Time {
	if s.counting == nil {
		return time.Time{}
	}
	newest := s.newestEvent
	for _, p := range s.parts {
		for i := range uint32(p.Entries) {
			newest = max(newest, p.Columns[s.counting.Time].At(nil, i).Int())
		}
	}
	return forgetTime(newest)
}

// forgetting is what a fold of a table that takes events drops besides whole rows. Nil drops nothing.
type forgetting struct {
	*counting       // nil if it has no counts
	at        int64 // the table's ForgetTime
	idsBefore int64
}

// newForgetting also changes the time by which the fold's rows expire.
func newForgetting(s *Snapshot, o *Output) *forgetting {
	if s.schema.VersionField >= 0 {
		return nil // its tombstones are of deletes
	}
	// A node that lags behind its topic has yet to see the repeats, so the clock alone does not make an _id old.
	arrived := min(s.newestID(), time.Now().UnixMicro())
	f := &forgetting{counting: s.counting, idsBefore: arrived - eventIDLife.Microseconds()}
	if s.counting != nil {
		o.Now = s.ForgetTime()
		f.at = o.Now.UnixMicro()
	}
	return f
}

// newestID returns the latest arrival of an event with an _id.
func (s *Snapshot) newestID() (newest int64) {
	for _, p := range s.parts {
		for i := range p.Tombstones.Len() {
			newest = max(newest, p.Tombstones.At(i).Version)
		}
	}
	return max(newest, s.newestEventID)
}

// dropsIDs reports whether a part has the _id of an event that no update to come can repeat.
func (f *forgetting) dropsIDs(p *heldPart) bool {
	for i := 0; f != nil && i < p.Tombstones.Len(); i++ {
		if p.Tombstones.At(i).Version < f.idsBefore {
			return true
		}
	}
	return false
}

// recentIDs reuses all.
func (f *forgetting) recentIDs(all []part.KeyedTombstone) []part.KeyedTombstone {
	if f == nil {
		return all
	}
	return slices.DeleteFunc(all, func(t part.KeyedTombstone) bool { return t.Version < f.idsBefore })
}

// trim shortens the states of some rows. An entry keeps its score, which still bounds its count.
func (f *forgetting) trim(rows []table.Row) {
	for r := 0; f != nil && f.counting != nil && r < len(rows); r++ {
		fields := rows[r].Fields
		for i, one := range f.counts {
			f.setState(fields, i, one.Forget(fields[f.States+i].Floats(), f.at))
		}
	}
}
