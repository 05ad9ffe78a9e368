package index

import (
	"github.com/tidwall/btree"

	"github.com/trawl/trawl/index/internal/part"
	"github.com/trawl/trawl/internal/base/ids"
)

// fewTombstones is how many a key may have in a slice, which each batch copies.
const fewTombstones = 32

// tombstones is those of one key. Nil has none. Once its batch is applied it never changes.
type tombstones struct {
	few  part.Tombstones
	many *btree.BTreeG[part.Tombstone] // in place of few
}

// newTombstones takes over the slice.
func newTombstones(all part.Tombstones) *tombstones {
	if len(all) == 0 {
		return nil
	}
	t := &tombstones{few: all}
	t.grow()
	return t
}

func (t *tombstones) grow() {
	if len(t.few) <= fewTombstones {
		return
	}
	byValue := func(a, b part.Tombstone) bool { return ids.Compare(a.Value, b.Value) < 0 }
	t.many = btree.NewBTreeGOptions(byValue, btree.Options{Degree: 16, NoLocks: true})
	for _, one := range t.few {
		t.many.Load(one)
	}
	t.few = nil
}

func (t *tombstones) len() int {
	switch {
	case t == nil:
		return 0
	case t.many != nil:
		return t.many.Len()
	}
	return len(t.few)
}

// all returns them in the order of their values, not to be changed.
func (t *tombstones) all() part.Tombstones {
	switch {
	case t == nil:
		return nil
	case t.many != nil:
		return t.many.Items()
	}
	return t.few
}

// cover reports whether a delete of this entry, or of the whole key, is as new as version.
func (t *tombstones) cover(value string, version int64) bool {
	if t == nil {
		return false
	}
	if t.many == nil {
		return t.few.Cover(value, version)
	}
	covers := func(value string) bool {
		found, ok := t.many.Get(part.Tombstone{Value: value})
		return ok && found.Version >= version
	}
	return covers("") || covers(value)
}

// editable returns a copy that add may change.
func (t *tombstones) editable() *tombstones {
	switch {
	case t == nil:
		return new(tombstones)
	case t.many != nil:
		own := *t.many // Copy writes to its receiver, which readers have
		return &tombstones{many: own.Copy()}
	}
	return &tombstones{few: append(part.Tombstones(nil), t.few...)}
}

// add records a delete in the place of any of the same value, and forgets those that it covers.
func (t *tombstones) add(value string, version int64) {
	if t.many != nil && value != "" {
		t.many.Set(part.Tombstone{Value: value, Version: version})
		return
	}
	t.few, t.many = t.all().With(value, version), nil
	t.grow()
}
