package index

import (
	"cmp"
	"slices"
	"sort"

	"github.com/trawl/trawl/index/internal/column"
	"github.com/trawl/trawl/index/internal/partfile"
	"github.com/trawl/trawl/index/internal/spool"
	"github.com/trawl/trawl/internal/base/ids"
)

// tombstone is the version at which an entry was deleted or, with no value, a whole row or list.
type tombstone struct {
	value   string
	version int64
}

// tombstones is those of one key, in the order of their values.
type tombstones []tombstone

func (t tombstones) find(value string) (int, bool) {
	return slices.BinarySearchFunc(t, value, func(t tombstone, value string) int { return ids.Compare(t.value, value) })
}

// refuse reports whether a delete of this entry, or of the whole key, is as new as version.
func (t tombstones) refuse(value string, version int64) bool {
	if len(t) > 0 && t[0].value == "" && t[0].version >= version {
		return true
	}
	i, ok := t.find(value)
	return ok && t[i].version >= version
}

// with records a delete that is not refused, and forgets those that it covers. It reuses t.
func (t tombstones) with(value string, version int64) tombstones {
	if value == "" {
		t = slices.DeleteFunc(t, func(old tombstone) bool { return old.version <= version })
	}
	i, ok := t.find(value)
	if ok {
		t[i].version = version
		return t
	}
	return slices.Insert(t, i, tombstone{value, version})
}

// goneID is a tombstone with its key.
type goneID struct {
	key string
	tombstone
}

// goneIndex is the tombstones of a part, by key and then value.
type goneIndex struct {
	keys, values column.Strings
	versions     column.Ints
}

func writeGone(file *partfile.Writer, g *spool.Group, gone []goneID) {
	slices.SortFunc(gone, func(a, b goneID) int { return cmp.Or(ids.Compare(a.key, b.key), ids.Compare(a.value, b.value)) })
	keys, values, versions := column.NewStringWriter(g, 0), column.NewStringWriter(g, 0), column.NewIntWriter(g)
	for _, id := range gone {
		keys.Add(id.key)
		values.Add(id.value)
		versions.Add(id.version)
	}
	keys.Write(file, goneKeysSection)
	values.Write(file, goneValuesSection)
	versions.Write(file, goneVersionsSection)
}

func openGone(file *partfile.File) (x goneIndex, err error) {
	if file.Section(goneVersionsSection) == nil {
		return x, nil
	}
	if x.versions, err = column.OpenInts(file, goneVersionsSection); err != nil {
		return x, err
	}
	if x.keys, err = openIDs(file, goneKeysSection); err != nil {
		return x, err
	}
	if x.values, err = column.OpenStrings(file, goneValuesSection); err != nil {
		return x, err
	}
	if n := x.versions.Len(); x.keys.Terms() != n || x.keys.Len() != n || x.values.Len() != n {
		return x, partfile.Damaged("the sections of tombstones disagree in size")
	}
	return x, nil
}

func (x *goneIndex) at(i int) goneID {
	return goneID{x.keys.At(uint32(i)), tombstone{x.values.At(uint32(i)), x.versions.At(uint32(i))}}
}

// of returns a key's tombstones in a new slice.
func (x *goneIndex) of(key string) (found tombstones) {
	n := x.versions.Len()
	i := sort.Search(n, func(i int) bool { return ids.Compare(x.keys.At(uint32(i)), key) >= 0 })
	for ; i < n && x.keys.At(uint32(i)) == key; i++ {
		found = append(found, x.at(i).tombstone)
	}
	return found
}
