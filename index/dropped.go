package index

import (
	"math"
	"slices"
	"time"

	"github.com/trawl/trawl/index/internal/part"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

// A request whose now is in the past may miss what has been dropped since. Each shard folds when it will, and knows only
// its own rows. But all have the release's parts and see every update, so they go by the times of those instead.

// lifetimes is the times from which a table's rows or events expire.
type lifetimes struct {
	rules  *part.ResolvedSchema
	counts *counting   // nil if it has none
	times  table.Times // nil if nothing expires
	shared bool        // with another snapshot
}

func (l *lifetimes) addTime(v value.Value) {
	if v.IsNull() || l.times.Covers(v.Int()) {
		return
	}
	if l.shared {
		l.times, l.shared = append(make(table.Times, 0, len(l.times)+1), l.times...), false
	}
	l.times = l.times.Add(v.Int())
}

func (l *lifetimes) addFields(fields []value.Value, arrival int64) {
	c := l.counts
	switch {
	case c == nil:
		l.addTime(fields[l.rules.TTLField])
	case !fields[c.Until].IsNull(): // it has sums, as in an export
		l.addTime(fields[c.Time])
		for _, state := range fields[c.States:c.Time] {
			for pair := range slices.Chunk(state.Floats(), 2) {
				l.addTime(value.OfTime(int64(pair[0])))
			}
		}
	case fields[c.Time].IsNull():
		l.addTime(value.OfTime(arrival))
	default:
		l.addTime(fields[c.Time])
	}
}

// addUpdates takes those of other shards too.
func (l *lifetimes) addUpdates(batch []table.Update) {
	l.shared = true
	for i := 0; l.times != nil && i < len(batch); i++ {
		switch u := &batch[i]; u.Op {
		case table.Delete:
		case table.Replace:
			for entry := range u.Entries.Len() {
				at, _ := u.Entries.Fields(entry).Get(nil, l.rules.TTLField)
				l.addTime(at)
			}
		default:
			l.addFields(u.Fields, u.Time)
		}
	}
}

func (l *lifetimes) addTimes(more table.Times) {
	if l.times != nil {
		l.times = l.times.With(more)
	}
}

// DroppedUntil is that of table.View, if no row has been dropped whose ttl ended at or after expired.
func (l *lifetimes) DroppedUntil(expired time.Time) int64 {
	until := int64(math.MinInt64)
	if len(l.times) == 0 {
		return until
	}
	if l.counts == nil {
		return l.lastEndBefore(expired.UnixMicro(), func(at int64) int64 { return at + l.rules.TTL.After.Microseconds() })
	}
	newest := min(l.times[len(l.times)-1][1], time.Now().UnixMicro())
	for _, one := range l.counts.counts {
		until = max(until, l.lastEndBefore(one.KeptFrom(newest), one.End))
	}
	return until
}

// lastEndBefore returns the latest end of a life that may lie before a time.
func (l *lifetimes) lastEndBefore(limit int64, endOf func(int64) int64) int64 {
	for _, span := range slices.Backward(l.times) {
		if endOf(span[0]) < limit {
			return min(endOf(span[1]), limit-1)
		}
	}
	return math.MinInt64
}

// passTimesOn gives the parts of a fold the times of those that they replace, and of the updates.
func passTimesOn(s *Snapshot, built *Built) {
	for i := range built.Parts {
		if file := &built.Parts[i]; file.Partition == "" {
			file.Times = s.byNumber[file.Number].Info.Times
		}
	}
	built.Parts = table.WithTimes(s.schema.Schema, built.Parts, s.times)
}

// newPartLifetimes returns those of each part of a build, or nil if nothing expires.
func newPartLifetimes(r *part.ResolvedSchema) []lifetimes {
	if r.TTL == nil {
		return nil
	}
	return slices.Repeat([]lifetimes{{rules: r, counts: newCounting(r.Schema), times: table.Times{}, shared: true}}, r.PartCount)
}

// KeepTimes has the table remember what an earlier state of it has dropped.
func (b *Builder) KeepTimes(earlier *Snapshot) {
	if b.lifetimes != nil {
		b.lifetimes[0].addTimes(earlier.times)
	}
}

func (o *output) timesOf(number int) table.Times {
	if o.lifetimes == nil {
		return nil
	}
	return o.lifetimes[number].times
}
