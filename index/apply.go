package index

import (
	"fmt"
	"strings"
	"time"
	"unsafe"

	"github.com/trawl/trawl/index/internal/bitcache"
	"github.com/trawl/trawl/index/internal/part"
	"github.com/trawl/trawl/index/internal/trie"
	"github.com/trawl/trawl/index/vector"
	"github.com/trawl/trawl/internal/base/bit"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/table"
)

// Check returns the index of the first update that Apply would refuse, and why.
func (s *Snapshot) Check(batch []table.Update) (int, error) {
	checker := s.NewChecker()
	for i := range batch {
		if err := checker.Check(&batch[i]); err != nil {
			return i, err
		}
	}
	return 0, nil
}

// Checker checks updates that are to follow each other.
type Checker struct {
	files *files
	dim   int
}

// NewChecker starts at the snapshot, and is valid as long as that is.
func (s *Snapshot) NewChecker() Checker { return Checker{s.files, s.dim} }

// Check returns why Apply would refuse the next update.
func (c *Checker) Check(u *table.Update) (err error) {
	c.dim, err = c.files.checkUpdate(u, c.dim)
	return err
}

// NotFound returns, of the batch that made the snapshot, the indexes of the patches that found no row or entry.
func (s *Snapshot) NotFound() []int { return s.notFound }

// Outranked is an update that was passed over for an earlier one of a higher version.
type Outranked struct {
	Key  string // empty if there was none
	Time int64
}

// Outranked returns the latest such update of the batch that made the snapshot.
func (s *Snapshot) Outranked() Outranked { return s.outranked }

func (a *applier) noteOutranked(u *table.Update) {
	if a.schema.VersionField >= 0 && u.Time >= a.outranked.Time {
		a.outranked = Outranked{strings.Clone(u.Key), u.Time}
	}
}

// checkUpdate returns the table's dim after the update.
func (f *files) checkUpdate(u *table.Update, dim int) (int, error) {
	if err := part.CheckID("key", u.Key); err != nil {
		return dim, err
	}
	switch {
	case u.Op == table.Delete:
		return dim, nil
	case u.Op != table.Upsert && !u.Captured && f.schema.VersionField >= 0:
		return dim, fault.Bad("a table with a version takes no patch or replace")
	case f.counting != nil:
		if err := f.counting.check(u); err != nil {
			return dim, err
		}
	}
	return f.kind.check(f.schema, u, dim)
}

func refuseReplace() error { return fault.Bad("only a kvv table takes replace") }

// applier makes the next snapshot, which it embeds, and which no one else sees until it is done.
type applier struct {
	*Snapshot
	drafter
	changing   trie.Editor[change]
	groupWords int                // in the last of newTexts.groups, if that is this batch's own
	events     *eventReader       // in a table with counts
	appenders  []*vector.Appender // by part of a dense table, as they are needed
}

// Apply returns the snapshot after the whole batch, which it copies. Updates of keys in parts that are not held
// here are passed over.
func (s *Snapshot) Apply(batch []table.Update) (*Snapshot, error) {
	if i, err := s.Check(batch); err != nil {
		return nil, fmt.Errorf("update %d: %w", i+1, err)
	}
	return s.edit(len(batch), func(a *applier) {
		a.addUpdates(batch)
		a.prefetch(batch)
		s.kind.apply(a, batch)
	})
}

// edit returns the snapshot that some changes make, which add at most so many keys.
func (s *Snapshot) edit(newKeys int, makeChanges func(*applier)) (*Snapshot, error) {
	if s.slotCount()+newKeys > mostSlots {
		return nil, errTooManyKeys
	}
	events, err := s.takeEventReader()
	if err != nil {
		return nil, err
	}
	if events != nil {
		events.clock = time.Now().UnixMicro()
		defer s.putEventReader(events)
	}
	next := *s
	next.notFound, next.outranked = nil, Outranked{}
	if !s.lineage.head.CompareAndSwap(s.puts, -1) {
		next.branch() // another snapshot has followed s, and appended to its slices
	}
	a := &applier{Snapshot: &next, drafter: newDrafter(len(s.schema.Fields)), changing: s.changes.Edit(), events: events}
	makeChanges(a)
	a.addPatchColumns()
	next.lineage.head.Store(next.puts)
	next.Retain()
	return &next, nil
}

// target is a key that an update is about to change.
type target struct {
	key  string
	slot uint32 // noSlot if it has none yet
	row
	tombstones *tombstones // shared with older snapshots
}

// locateKey reports false for a key of a part that is not held here.
func (a *applier) locateKey(key string) (target, bool) {
	home := a.partOfKey(key)
	if home == nil && len(a.parts) > 0 {
		return target{}, false
	}
	known := a.dictionary.Snapshot()
	t := target{key: key, slot: a.find(&known, key)}
	t.row = a.rowAt(t.slot)
	t.tombstones = tombstonesOf(t.change, home, key)
	return t, true
}

// tombstonesOf takes a key's change and its part, either of which may be nil.
func tombstonesOf(c *change, home *heldPart, key string) *tombstones {
	if c == nil && home != nil {
		return newTombstones(home.Tombstones.Of(key))
	}
	return c.tombstones()
}

// claim gives the target a slot, if it has none.
func (a *applier) claim(t *target) {
	if t.slot == noSlot {
		t.slot = a.add(a.dictionary.Add(t.key))
	}
}

// put seals the target's change. It leaves the count of entries to the caller.
func (a *applier) put(t *target, d *draft) *change {
	c := a.seal(d)
	a.claim(t)
	if t.change == nil {
		a.changedKeys++
	} else {
		a.heldBytes -= t.change.size()
	}
	a.heldBytes += c.size()
	a.rowCount += int64(bit.Of(d.live)) - int64(bit.Of(t.exists()))
	a.patched |= d.patchedFields()
	a.changing.Set(t.slot, c)
	a.changes = a.changing.Map
	a.puts++
	return c
}

// putRow is put for a kind that has one row to a key, which filters may test.
func (a *applier) putRow(t *target, d *draft) *change {
	c := a.put(t, d)
	if d.part != nil {
		a.notePatch(t.slot, d)
	} else if t.slot < a.partSlots {
		a.replaced.add(t.slot, a.partSlots)
	}
	a.entryCount = a.rowCount
	a.trackExpiry(d)
	h, _ := a.heldHandle(t.slot)
	a.log = append(a.log, bitcache.Change{Slot: t.slot, Handle: h})
	a.heldBytes += int64(unsafe.Sizeof(bitcache.Change{}))
	return c
}

// updateRow serves the kinds that have one row to a key. It returns the draft of fields that an upsert or a patch
// makes, for the caller to complete and put. It returns no draft for one that is passed over, or for a delete,
// which it applies itself.
func (a *applier) updateRow(batch []table.Update, i int) (target, *draft) {
	u := &batch[i]
	t, held := a.locateKey(u.Key)
	if !held {
		return t, nil
	}
	found, expiry := t.row, a.schema.ExpiryFor(u)
	if found.expired(&expiry) {
		found = row{}
	}
	adds := u.Captured && (a.schema.Kind != table.Dense || u.Vector != nil)
	if u.Op == table.Patch && !adds && !found.exists() {
		a.notFound = append(a.notFound, i)
		return t, nil
	}
	current := rowVersion(a.schema, found)
	if u.Op == table.Delete {
		a.deleteRow(&t, u, current)
		return t, nil
	}
	version := a.schema.VersionOf(u.Fields)
	tombstones := t.tombstones
	if u.Inserted && tombstones.cover("", version) {
		tombstones = nil
	}
	if tombstones.cover("", version) || version < current {
		a.noteOutranked(u)
		return t, nil
	}
	c := a.updated(a.schema, found, u)
	if !a.passesWhere(u, c) {
		a.leaveOut(&t, version)
		return t, nil
	}
	if u.Op == table.Patch && !found.exists() { // a change event, whose row now lacks what it left out
		a.notFound = append(a.notFound, i)
	}
	c.tombstones = tombstones
	return t, c
}

func (a *applier) passesWhere(u *table.Update, c *draft) bool {
	if a.where == nil {
		return true
	}
	for i := range c.fields {
		c.fields[i] = c.field(i)
	}
	return a.where(&table.Row{Key: u.Key, Fields: c.fields}, u.Time)
}

// leaveOut removes a row that fails where. Lower versions still lose to it, and an equal one still wins.
func (a *applier) leaveOut(t *target, version int64) {
	if version != part.NoVersion {
		a.putRow(t, &draft{tombstones: newTombstones(part.Tombstones{{Version: version - 1}})})
	} else if t.exists() {
		a.putRow(t, new(draft))
	}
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

// addUnindexed records that the change brings a vector which no part has indexed.
func (a *applier) addUnindexed(t *target, c *draft, r unindexedRow) {
	a.claim(t)
	r.slot = t.slot
	a.unindexed = append(a.unindexed, r)
	a.heldBytes += int64(unsafe.Sizeof(r))
	c.unindexed = uint32(len(a.unindexed))
}

func (a *applier) deleteRow(t *target, u *table.Update, current int64) {
	version, given := a.schema.GivenVersion(u.Fields)
	switch {
	case given && version < current:
		a.noteOutranked(u)
	case !given && !t.exists(), given && t.tombstones.cover("", version):
	case a.schema.VersionField < 0:
		a.putRow(t, new(draft))
	case !given && u.Captured:
		a.leaveOut(t, current)
	default:
		tombstones := t.tombstones
		if version = max(version, current); !tombstones.cover("", version) {
			tombstones = newTombstones(part.Tombstones{{Version: version}})
		}
		a.putRow(t, &draft{tombstones: tombstones})
	}
}
