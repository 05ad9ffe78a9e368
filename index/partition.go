package index

import (
	"fmt"
	"slices"
	"time"

	"github.com/trawl/trawl/index/internal/invert"
	"github.com/trawl/trawl/index/internal/part"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

// In a table by date each part has a file for each partition, besides its own for tombstones and all other rows. Each
// file is a heldPart, so slots, filters and the overlay work as ever. An update leaves its row in its slot, and the
// next fold moves it to the file of its date. A row past keep has expired, as under a ttl.

// span is the times of a partition, in microseconds.
type span struct{ first, last int64 }

// openPartitions readies a table by date. It gives its keys no handles, since that would hold them all in memory.
func (f *files) openPartitions(o OpenOptions) {
	if f.schema.Partition != nil {
		f.schema = f.schema.WithTimeline(f.schema.Partition.Timeline(o.Files))
		f.disk, f.warmsPartitions = true, !o.Disk
	}
}

// addPartition joins the file of a partition to its part. Those of a part come oldest first.
func (f *files) addPartition(p *heldPart) error {
	dates, home := f.schema.Partition, f.byNumber[p.Info.Number]
	if dates == nil || home == nil || dates.Named(p.Info.Partition) == table.NoPartition {
		return fmt.Errorf("%s: the table has no place for a partition %q", p.Info.Path, p.Info.Partition)
	}
	p.partition = dates.Named(p.Info.Partition)
	p.span = span{dates.Start(p.partition).UnixMicro(), dates.Start(p.partition+1).UnixMicro() - 1}
	home.partitions = append(home.partitions, p)
	return nil
}

func (p *heldPart) isPartition() bool { return p.partition != table.NoPartition }

// isHot reports whether a file of a table by date is kept in memory.
func (f *files) isHot(p *heldPart) bool {
	if !f.warmsPartitions {
		return false
	}
	hot := f.schema.Partition.Hot
	return hot == 0 || !p.isPartition() || p.partition > f.schema.Newest-hot
}

// probePartitions looks for a key in a part's partitions, newest first.
func (p *heldPart) probePartitions(key string, hash int64) uint32 {
	for _, file := range slices.Backward(p.partitions) {
		if row, ok := file.Find(key, hash); ok {
			return file.first + row
		}
	}
	return noSlot
}

// datedApplier applies updates to a table by date.
type datedApplier struct{ *applier }

func (a datedApplier) apply(batch []table.Update) {
	for i := range batch {
		if t, c := a.updateRow(batch, i); c != nil {
			a.trackTexts(&t, c)
			a.trackDate(t.slot, c.field(a.schema.DateField))
			a.putRow(&t, c)
		}
		a.advance(&batch[i])
	}
}

// advance moves the newest partition. It looks at the update alone, whatever became of it and whoever holds its key,
// since that is all that the shards have in common.
func (a datedApplier) advance(u *table.Update) {
	field := a.schema.DateField
	if u.Op == table.Delete || u.Op == table.Patch && (field >= len(u.Given) || !u.Given[field]) {
		return
	}
	given := time.UnixMicro(u.Time)
	if u.Time == 0 { // a build carries it over from a snapshot
		given = time.Now()
	}
	n := a.schema.Partition.Advance(table.NoPartition, u.Fields[field], given)
	if next, changed := a.schema.With(n, u); changed {
		a.schema = a.schema.WithTimeline(next)
	}
}

// trackDate notes a file one of whose rows has left its partition.
func (a datedApplier) trackDate(slot uint32, date value.Value) {
	if slot >= a.partSlots {
		return
	}
	p := a.partOf(slot)
	if !p.isPartition() || a.schema.Partition.OfValue(date) == p.partition {
		return
	}
	if !slices.Contains(a.redated, p.index) {
		a.redated = append(slices.Clip(a.redated), p.index)
	}
}

// KeptFrom implements table.Rows.
func (t kv) KeptFrom() time.Time {
	dates := t.schema.Partition
	if dates == nil || dates.OldestKept(t.schema.Newest) == table.NoPartition {
		return time.Time{}
	}
	return dates.Start(dates.OldestKept(t.schema.Newest))
}

// neededParts leaves out the partitions in which the filter can pass no row, and those past keep.
func (f *rowFilter) neededParts() []*heldPart {
	if f.schema.Partition == nil {
		return f.parts
	}
	oldest := f.schema.Partition.OldestKept(f.schema.Newest)
	return slices.DeleteFunc(slices.Clone(f.parts), func(p *heldPart) bool {
		if !p.isPartition() || slices.Contains(f.redated, p.index) {
			return false
		}
		return p.partition < oldest || f.compiled().over(f.schema, p) == noRows
	})
}

// share is how many of a file's rows pass a predicate, as far as its partition tells.
type share uint8

const (
	noRows share = iota
	someRows
	allRows
)

// over judges the rows that a file was written with, and reads none of them.
func (m *matcher) over(r *part.ResolvedSchema, p *heldPart) share {
	if !p.isPartition() {
		return someRows
	}
	first, last := invert.IntKey(p.span.first), invert.IntKey(p.span.last)
	switch {
	case m.test == table.And:
		least := allRows
		for i := range m.children {
			least = min(least, m.children[i].over(r, p))
		}
		return least
	case m.test == table.Or:
		most := noRows
		for i := range m.children {
			most = max(most, m.children[i].over(r, p))
		}
		return most
	case m.test == table.Not:
		return allRows - m.children[0].over(r, p)
	case m.test == table.Exists:
		return allRows
	case m.field != r.DateField:
		return someRows
	case m.test == table.NotNull, m.test == table.Between && m.keys[0] <= first && last <= m.keys[1]:
		return allRows
	case m.test == table.Between && m.keys[0] <= last && first <= m.keys[1]:
		return someRows
	case m.test == table.AnyOf:
		if at, _ := slices.BinarySearch(m.keys, first); at < len(m.keys) && m.keys[at] <= last {
			return someRows
		}
	}
	return noRows
}
