package index

import (
	"cmp"
	"fmt"
	"slices"
	"unsafe"

	"github.com/trawl/trawl/index/internal/bitcache"
	"github.com/trawl/trawl/index/internal/part"
	"github.com/trawl/trawl/index/internal/trie"
	"github.com/trawl/trawl/index/internal/words"
	"github.com/trawl/trawl/internal/base/bit"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/table"
)

// Check returns the index of the first update that Apply would refuse, and why.
func (s *Snapshot) Check(batch []table.Update) (int, error) {
	dim := s.dim
	for i := range batch {
		if err := checkUpdate(s.schema, &batch[i], &dim); err != nil {
			return i, err
		}
	}
	return 0, nil
}

func checkUpdate(r *part.ResolvedSchema, u *table.Update, dim *int) error {
	if err := part.CheckID("key", u.Key); err != nil {
		return err
	}
	switch {
	case u.Op == table.Delete:
		return nil
	case u.Op != table.Upsert && r.VersionField >= 0:
		return fault.Bad("a table with a version takes no patch or replace")
	case u.Op == table.Replace && r.Kind != table.KVV:
		return fault.Bad("only a kvv table takes replace")
	case u.Op == table.Replace:
		for i := range u.Entries {
			if err := r.CheckRow(&u.Entries[i]); err != nil {
				return err
			}
		}
		return nil
	case r.Kind != table.Dense || u.Op == table.Patch && (u.Vector == nil || *dim == 0):
		return r.CheckRow(&u.Row) // with no dim there is no row to patch
	}
	return cmp.Or(r.CheckRow(&u.Row), part.CheckVector(u.Vector, dim))
}

// applier makes the next snapshot, which it embeds, and which no one else sees until it is done.
type applier struct {
	*Snapshot
	changing trie.Editor[change]
	adding   trie.Editor[uint32]
}

// Apply returns the snapshot after the whole batch, which it copies. Updates of keys in parts that are not held
// here are passed over.
func (s *Snapshot) Apply(batch []table.Update) (*Snapshot, error) {
	if i, err := s.Check(batch); err != nil {
		return nil, fmt.Errorf("update %d: %w", i+1, err)
	}
	if s.slotCount()+len(batch) > mostSlots {
		return nil, fault.New(fault.TooLarge, "a table is past the limit of %d keys on one node; add shards", mostSlots)
	}
	next := *s
	if !s.lineage.head.CompareAndSwap(int64(len(s.log)), -1) {
		next.branch() // another snapshot has followed s, and appended to its slices
	}
	a := applier{&next, s.changes.Edit(), s.addedSlots.Edit()}
	if s.schema.Kind == table.KVV {
		a.applyToLists(batch)
	} else {
		for i := range batch {
			a.applyToRow(&batch[i])
		}
	}
	next.lineage.head.Store(int64(len(next.log)))
	next.Retain()
	return &next, nil
}

// target is a key that an update is about to change.
type target struct {
	key  string
	slot uint32 // noSlot if it has none yet
	row
	tombstones part.Tombstones // shared with older snapshots
}

// locateKey reports false for a key of a part that is not held here.
func (a *applier) locateKey(key string) (target, bool) {
	home := a.partOfKey(key)
	if home == nil && len(a.parts) > 0 {
		return target{}, false
	}
	known := a.dictionary.Snapshot()
	t := target{key: key, slot: a.find(&known, key)}
	if t.row = a.rowAt(t.slot); t.change != nil {
		t.tombstones = t.change.tombstones
	} else if home != nil {
		t.tombstones = home.Tombstones.Of(key)
	}
	return t, true
}

// claim gives the target a slot, if it has none.
func (a *applier) claim(t *target) {
	if t.slot == noSlot {
		h := a.dictionary.Add(t.key)
		t.slot, a.added = uint32(a.slotCount()), append(a.added, h)
		a.adding.Set(uint32(h), new(t.slot))
		a.addedSlots = a.adding.Map
	}
}

func (a *applier) put(t *target, c *change) {
	a.claim(t)
	if t.change == nil {
		a.changedKeys++
	} else {
		a.heldBytes -= t.change.size()
	}
	a.heldBytes += c.size() + int64(unsafe.Sizeof(bitcache.Change{}))
	a.rowCount += int64(bit.Of(c.live)) - int64(bit.Of(t.exists()))
	a.entryCount += row{change: c}.entries(a.schema.Kind) - t.entries(a.schema.Kind)
	a.patched, a.replaced = a.patched|c.patched, a.replaced || c.part == nil && t.slot < a.partSlots
	a.changing.Set(t.slot, c)
	h, _ := a.heldHandle(t.slot)
	a.changes, a.log = a.changing.Map, append(a.log, bitcache.Change{Slot: t.slot, Handle: h})
}

func (r row) entries(kind table.Kind) int64 {
	switch {
	case kind != table.KVV || !r.exists():
		return int64(bit.Of(r.exists()))
	case r.change != nil:
		return int64(len(r.change.list.values))
	}
	from, to := r.part.Starts.Span(r.number)
	return to - from
}

func (a *applier) applyToRow(u *table.Update) {
	if a.schema.Kind == table.Dense && u.Op == table.Upsert {
		a.dim = len(u.Vector) // also from keys held elsewhere, so that shards agree
	}
	t, held := a.locateKey(u.Key)
	if !held {
		return
	}
	if u.Op == table.Delete {
		a.deleteRow(&t, u)
		return
	}
	if version := a.schema.VersionOf(u.Fields); u.Op == table.Patch && !t.exists() || t.tombstones.Cover("", version) || version < rowVersion(a.schema, t.row) {
		return
	}
	c := updated(a.schema, t.row, u)
	c.tombstones = t.tombstones
	a.noteUnindexed(&t, c)
	a.put(&t, c)
}

func rowVersion(r *part.ResolvedSchema, current row) int64 {
	if r.VersionField < 0 {
		return part.NoVersion
	}
	if v := current.field(nil, r.VersionField); !v.IsNull() {
		return v.Int()
	}
	return part.NoVersion
}

// noteUnindexed notes a new vector or text. Most updates bring neither, and the index goes on serving their row.
func (a *applier) noteUnindexed(t *target, c *change) {
	same := t.exists()
	if a.schema.Kind == table.Dense {
		if same = same && (c.vector == nil || slices.Equal(c.vector, t.vector())); same {
			c.vector = t.vector()
		} else {
			c.vector = slices.Clone(c.vector)
		}
	} else if c.vector = nil; len(a.schema.TextFields) == 0 {
		return
	}
	for _, field := range a.schema.TextFields {
		same = same && c.field(nil, field).Str() == t.field(nil, field).Str()
	}
	if same {
		if t.change != nil {
			c.unindexed = t.change.unindexed
		}
		return
	}
	a.claim(t)
	r := unindexedRow{slot: t.slot, vector: c.vector}
	for _, field := range a.schema.TextFields {
		for _, word := range words.Distinct(c.field(nil, field).Str()) {
			r.words.add(word)
		}
	}
	if a.unindexed = append(a.unindexed, r); a.schema.Kind == table.Dense {
		a.sketches.Add(r.vector)
	}
	a.heldBytes += int64(unsafe.Sizeof(r)) + 5*int64(len(r.vector)) // with its sketch
	c.unindexed = uint32(len(a.unindexed))
}

func (a *applier) deleteRow(t *target, u *table.Update) {
	version, given := a.schema.GivenVersion(u.Fields)
	current := rowVersion(a.schema, t.row)
	switch {
	case !given && !t.exists(), given && (version < current || t.tombstones.Cover("", version)):
	case a.schema.VersionField < 0:
		a.put(t, new(change))
	default:
		a.put(t, &change{tombstones: part.Tombstones{{Version: max(version, current)}}})
	}
}
