package proxy

import (
	"slices"
	"time"

	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

// A read of rows also fetches the fields that later nodes will read, while that costs less than their own calls
// would. Those nodes may want far fewer rows, and a response's fields tend to be long.
const (
	mostRowsAhead    = 2048
	mostRowsReturned = 256
	mostRowsKept     = 16 * mostRowsAhead // by a request
)

// keptRows is a read that a request keeps for its later nodes. It never changes.
type keptRows struct {
	memory  *arena.Arena
	table   int
	fields  []int
	keys    batch.Index
	found   []bool
	columns []value.Column
}

// rows is a sharded kv table. Its Search is of this server's shard alone.
type rows sharded

func (r *rows) own() table.Rows { return r.view.View.Rows(r.table) }

func (r *rows) Search(c *table.Call, s *table.Search) ([]table.Hit, error) {
	return r.own().Search(c, s)
}

func (r *rows) KeptFrom() time.Time { return r.own().KeptFrom() }

// Match gives no set, so operators rank first and test the best alone, through TestByBitmap or by their fields.
func (*rows) Match(*table.Call, *table.Predicate, int) (*ids.Set, error) { return nil, nil }

func (r *rows) Fetch(c *table.Call, keys []ids.Handle, fields []int) ([]bool, []value.Column, error) {
	kept, keptCount := r.view.keptRows()
	for _, k := range kept {
		if k.table == r.table {
			if found, columns, ok := k.fetch(c.Arena, keys, fields); ok {
				return found, columns, nil
			}
		}
	}
	all := r.withPrefetch(c, len(keys), fields)
	if all == nil || keptCount+len(keys) > mostRowsKept {
		return r.fetchFromShards(c, keys, fields)
	}
	// The call's arena may be emptied before the later nodes run.
	k, lasting := &keptRows{memory: arena.Get(), table: r.table, fields: all}, *c
	lasting.Arena = k.memory
	k.keys = batch.IndexOf(k.memory, keys)
	var err error
	k.found, k.columns, err = r.fetchFromShards(&lasting, keys, all)
	r.view.keep(k, err == nil && k.keys.Len() == len(keys))
	if err != nil {
		return nil, nil, err
	}
	return k.found, k.columns[:len(fields):len(fields)], nil
}

// withPrefetch returns fields and then those that will be read of the same rows, or nil if nothing will.
func (r *rows) withPrefetch(c *table.Call, keys int, fields []int) []int {
	f := c.Meter.(table.Staged).Prefetch(r.table)
	if f == nil || keys == 0 || keys > mostRowsAhead {
		return nil
	}
	returned := f.Returned
	if keys > mostRowsReturned {
		returned = nil
	}
	if len(f.Later)+len(returned) == 0 && len(f.Own) <= len(fields) {
		return nil
	}
	all := append(make([]int, 0, len(fields)+len(f.Own)+len(f.Later)+len(returned)), fields...)
	for _, more := range [...][]int{f.Own, f.Later, returned} {
		for _, field := range more {
			if !slices.Contains(all, field) {
				all = append(all, field)
			}
		}
	}
	return all
}

// fetch answers a read if all of its keys and fields are kept.
func (k *keptRows) fetch(a *arena.Arena, keys []ids.Handle, fields []int) ([]bool, []value.Column, bool) {
	if slices.ContainsFunc(fields, func(field int) bool { return !slices.Contains(k.fields, field) }) ||
		slices.ContainsFunc(keys, func(key ids.Handle) bool { return k.keys.Find(key) < 0 }) {
		return nil, nil, false
	}
	rows, columns := arena.Dirty[int32](a, len(keys)), value.Columns.Make(a, len(fields))
	for i, key := range keys {
		rows[i] = int32(k.keys.Find(key))
	}
	for i, field := range fields {
		columns[i] = k.columns[slices.Index(k.fields, field)].Take(a, rows)
	}
	return batch.Gather(a, k.found, rows), columns, true
}

// keptRows also counts their keys.
func (v *view) keptRows() (kept []*keptRows, keys int) {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.kept, v.keptKeys
}

// keep holds a read's memory until the request ends. A read that may lack a shard's rows serves no other.
func (v *view) keep(k *keptRows, usable bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.arenas = append(v.arenas, k.memory)
	v.keptKeys += k.keys.Len()
	if usable && len(v.lost) == 0 {
		v.kept = append(v.kept, k)
	}
}
