package part

import (
	"cmp"
	"slices"
	"sort"

	"github.com/trawl/trawl/index/internal/column"
	"github.com/trawl/trawl/index/internal/partfile"
	"github.com/trawl/trawl/index/internal/spool"
	"github.com/trawl/trawl/internal/base/ids"
)

// Tombstone is the version at which an entry was deleted or, with no value, a whole row or list.
type Tombstone struct {
	Value   string
	Version int64
}

// Tombstones is those of one key, in the order of their values.
type Tombstones []Tombstone

func (t Tombstones) find(value string) (int, bool) {
	return slices.BinarySearchFunc(t, value, func(t Tombstone, value string) int { return ids.Compare(t.Value, value) })
}

// Cover reports whether a delete of this entry, or of the whole key, is as new as version.
func (t Tombstones) Cover(value string, version int64) bool {
	if len(t) > 0 && t[0].Value == "" && t[0].Version >= version {
		return true
	}
	i, ok := t.find(value)
	return ok && t[i].Version >= version
}

// With records a delete that is not covered yet, and forgets those that it covers. It reuses t.
func (t Tombstones) With(value string, version int64) Tombstones {
	if value == "" {
		t = slices.DeleteFunc(t, func(old Tombstone) bool { return old.Version <= version })
	}
	i, ok := t.find(value)
	if ok {
		t[i].Version = version
		return t
	}
	return slices.Insert(t, i, Tombstone{value, version})
}

// KeyedTombstone is a tombstone with its key.
type KeyedTombstone struct {
	Key string
	Tombstone
}

// TombstoneIndex is the tombstones of a part, by key and then value.
type TombstoneIndex struct {
	keys, values column.Strings
	versions     column.Ints
}

func writeTombstones(file *partfile.Writer, g *spool.Group, tombstones []KeyedTombstone) {
	slices.SortFunc(tombstones, func(a, b KeyedTombstone) int {
		return cmp.Or(ids.Compare(a.Key, b.Key), ids.Compare(a.Value, b.Value))
	})
	keys := column.NewStringWriter(g, 0)
	values := column.NewStringWriter(g, 0)
	versions := column.NewIntWriter(g)
	for _, id := range tombstones {
		keys.Add(id.Key)
		values.Add(id.Value)
		versions.Add(id.Version)
	}
	keys.Write(file, tombstoneKeysSection)
	values.Write(file, tombstoneValuesSection)
	versions.Write(file, tombstoneVersionsSection)
}

func openTombstones(file *partfile.File) (x TombstoneIndex, err error) {
	if file.Section(tombstoneVersionsSection) == nil {
		return x, nil
	}
	if x.versions, err = column.OpenInts(file, tombstoneVersionsSection); err != nil {
		return x, err
	}
	if x.keys, err = OpenIDSection(file, tombstoneKeysSection); err != nil {
		return x, err
	}
	if x.values, err = column.OpenStrings(file, tombstoneValuesSection); err != nil {
		return x, err
	}
	if n := x.versions.Len(); x.keys.Terms() != n || x.keys.Len() != n || x.values.Len() != n {
		return x, partfile.Damaged("the sections of tombstones disagree in size")
	}
	return x, nil
}

// Len counts the tombstones.
func (x *TombstoneIndex) Len() int { return x.versions.Len() }

// At returns one of them.
func (x *TombstoneIndex) At(i int) KeyedTombstone {
	return KeyedTombstone{x.keys.At(uint32(i)), Tombstone{x.values.At(uint32(i)), x.versions.At(uint32(i))}}
}

// Of returns a key's tombstones in a new slice.
func (x *TombstoneIndex) Of(key string) (found Tombstones) {
	n := x.versions.Len()
	i := sort.Search(n, func(i int) bool { return ids.Compare(x.keys.At(uint32(i)), key) >= 0 })
	for ; i < n && x.keys.At(uint32(i)) == key; i++ {
		found = append(found, x.At(i).Tombstone)
	}
	return found
}
