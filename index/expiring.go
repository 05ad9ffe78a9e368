package index

import (
	"cmp"
	"slices"
	"sort"
	"sync"
	"sync/atomic"
	"time"

	"github.com/trawl/trawl/index/internal/bitcache"
	"github.com/trawl/trawl/index/internal/part"
	"github.com/trawl/trawl/internal/base/value"
)

// To a cached bitset a row that expires is one more change, so the rows in the order in which they expire are a second
// log, and a request's time is a place in it.

// expiringWithin is how far ahead that log reaches. A table with a ttl is folded twice as often, and starts a new one.
const expiringWithin = 2 * time.Hour

// expiring is made once filters have tested as many rows as making it reads.
type expiring struct {
	tests  atomic.Int64
	making sync.Mutex
	log    atomic.Pointer[expiryLog]
}

// expiryLog is the rows of the parts that expire by a time, oldest first.
type expiryLog struct {
	rows  []bitcache.Change
	times []int64
	until int64
}

func (t kv) newExpiryLog(until int64) *expiryLog {
	type dated struct {
		at   int64
		slot uint32
	}
	var all []dated
	expiry := t.schema.ExpiryAtMicros(until)
	for _, p := range t.parts {
		for row := range uint32(p.Rows) {
			if at := p.Columns[expiry.Field].At(nil, row); expiry.Passed(at) {
				all = append(all, dated{at.Int(), p.first + row})
			}
		}
	}
	slices.SortFunc(all, func(a, b dated) int { return cmp.Compare(a.at, b.at) })
	log := &expiryLog{rows: make([]bitcache.Change, len(all)), times: make([]int64, len(all)), until: until}
	for i, row := range all {
		h, _ := t.heldHandle(row.slot)
		log.rows[i], log.times[i] = bitcache.Change{Slot: row.slot, Handle: h}, row.at
	}
	return log
}

// expiredAt returns the rows of the parts whose stored time has passed, for a filter that has so many tests to make.
// It reports false if they are not known, or if a row of the overlay may have expired as well.
func (t kv) expiredAt(now int64, tests int) ([]bitcache.Change, bool) {
	expiry := t.schema.ExpiryAtMicros(now)
	if t.schema.Partition != nil || expiry.Passed(value.OfTime(t.oldestChanged)) {
		return nil, false
	}
	log := t.expiring.log.Load()
	if log == nil && t.expiring.tests.Add(int64(tests)) >= int64(t.partSlots) && t.expiring.making.TryLock() {
		defer t.expiring.making.Unlock()
		if log = t.expiring.log.Load(); log == nil {
			log = t.newExpiryLog(max(now, time.Now().UnixMicro()) + expiringWithin.Microseconds())
			t.expiring.log.Store(log)
		}
	}
	if log == nil || now > log.until {
		return nil, false
	}
	return log.rows[:sort.Search(len(log.times), func(i int) bool { return !expiry.Passed(value.OfTime(log.times[i])) })], true
}

// trackExpiry notes the time of a row that enters the overlay.
func (a *applier) trackExpiry(d *draft) {
	if a.schema.TTL == nil || !d.live {
		return
	}
	if at := d.field(a.schema.TTLField); !at.IsNull() {
		a.oldestChanged = min(a.oldestChanged, at.Int())
	}
}

// liveRowAt gives no row for one that has expired.
func (t kv) liveRowAt(slot uint32, expiry *part.Expiry) row {
	if r := t.rowAt(slot); !r.expired(expiry) {
		return r
	}
	return row{}
}
