package part

import (
	"fmt"
	"time"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

func (r *ResolvedSchema) resolvePartition() error {
	r.DateField, r.Newest = -1, table.NoPartition
	if r.Partition == nil {
		return nil
	}
	if r.DateField = r.Field(r.Partition.By); r.DateField < 0 {
		return fault.Unknown("partition field", r.Partition.By, r.FieldNames())
	}
	return nil
}

// WithTimeline returns the schema of a table by date that has reached a partition.
func (r *ResolvedSchema) WithTimeline(t table.Timeline) *ResolvedSchema {
	next := *r
	next.Timeline = t
	next.kept = r.keptAt(t.Newest)
	return &next
}

func (r *ResolvedSchema) keptAt(newest int) *Expiry {
	oldest := r.Partition.OldestKept(newest)
	if oldest == table.NoPartition {
		return nil
	}
	return &Expiry{Field: r.DateField, cutoff: r.Partition.Start(oldest).UnixMicro()}
}

// ExpiryFor returns what an update does not find.
func (r *ResolvedSchema) ExpiryFor(u *table.Update) Expiry {
	if r.kept != nil && u.Unordered {
		return r.ttlAt(u.Time).or(r.keptAsOf(u.Time - table.KeepGrace.Microseconds()))
	}
	return r.ExpiryAsOf(u.Time)
}

// ExpiryAsOf is ExpiryAtMicros for updates and folds, which go by the partition that was the newest at their time.
func (r *ResolvedSchema) ExpiryAsOf(now int64) Expiry {
	if r.kept == nil || now == 0 {
		return r.ttlAt(now)
	}
	return r.ttlAt(now).or(r.keptAsOf(now))
}

// keptAsOf takes no partition as the newest before it has begun, so an update that is replayed over a later build
// finds the rows that were kept in its day.
func (r *ResolvedSchema) keptAsOf(now int64) *Expiry {
	if then := min(r.At(now), r.Partition.Of(time.UnixMicro(now))); then < r.Newest {
		return r.keptAt(then)
	}
	return r.kept
}

// or returns the stricter of two expiries, which are by the same field.
func (e Expiry) or(other *Expiry) Expiry {
	if other != nil && (e.Field < 0 || other.cutoff > e.cutoff) {
		return *other
	}
	return e
}

// FileOf returns the partition whose file holds the rows of a date, or NoPartition for the part's own file.
func (r *ResolvedSchema) FileOf(date value.Value) int {
	if n := r.Partition.OfValue(date); r.HasFile(n) {
		return n
	}
	return table.NoPartition
}

// HasFile reports whether a partition gets files. Stray dates, however many, must not make a file each.
func (r *ResolvedSchema) HasFile(n int) bool {
	return n != table.NoPartition && n <= r.Newest && n > r.Newest-table.MostPartitions(r.PartCount)
}

func fileName(number int, partition string) string {
	if partition == "" {
		return fmt.Sprintf("part-%05d.trawl", number)
	}
	return fmt.Sprintf("part-%05d-%s.trawl", number, partition)
}
