package part

import (
	"slices"
	"time"

	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

// Expiry tells which rows are older than a table's ttl, or past its partition.keep. Those with no time never are.
type Expiry struct {
	Field  int // -1 if nothing expires
	cutoff int64

	Spared []uint64 // the RowHash of each row or entry that Drops keeps all the same, in order
}

// ExpiryAt returns what has expired at a time. At the zero time nothing has.
func (r *ResolvedSchema) ExpiryAt(now time.Time) Expiry {
	if now.IsZero() {
		return Expiry{Field: -1}
	}
	return r.ExpiryAtMicros(now.UnixMicro())
}

// ExpiryAtMicros is ExpiryAt for microseconds since 1970. At 0 only what is past keep has expired.
func (r *ResolvedSchema) ExpiryAtMicros(now int64) Expiry { return r.ttlAt(now).or(r.kept) }

func (r *ResolvedSchema) ttlAt(now int64) Expiry {
	if r.TTLField < 0 || now == 0 {
		return Expiry{Field: -1}
	}
	return Expiry{Field: r.TTLField, cutoff: now - r.TTL.After.Microseconds()}
}

// Passed reports whether a row with this value in Field has expired.
func (e *Expiry) Passed(v value.Value) bool { return !v.IsNull() && v.Int() < e.cutoff }

// Drops reports whether a row has expired, and is not spared.
func (e *Expiry) Drops(row *table.Row) bool {
	if e.Field < 0 || !e.Passed(row.Fields[e.Field]) {
		return false
	}
	_, spared := slices.BinarySearch(e.Spared, RowHash(row))
	return !spared
}

// RowHash stands for a row's key, or an entry's key and value.
func RowHash(row *table.Row) uint64 {
	return 31*uint64(ids.Hash(row.Key)) + uint64(ids.Hash(row.Value))
}
