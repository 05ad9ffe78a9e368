package store

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/trawl/trawl/internal/base/bit"
	"github.com/trawl/trawl/internal/table"
)

// These bound the memory that numbering takes, and the parts that it may have to read.
const mostNumberedIDs, mostNumberedBytes = 1 << 24, 16 << 30

// Numbering gives the ids of a release's memory tables numbers from 0, table after table. docs/format-numbering.md
// describes it.
type Numbering []NumberedTable

// NumberedTable is one table of a numbering.
type NumberedTable struct {
	Name  string         `json:"name"`
	Count int            `json:"count"`        // of the ids that no table before it has
	IDs   Object         `json:"ids,omitzero"` // those ids, if there are any
	Parts []NumberedPart `json:"parts"`        // that have rows

	// Lists has, by the index of a table up to this one, the most of its ids that one part's lists name.
	Lists map[int]int `json:"lists,omitempty"`
}

// NumberedPart is the numbers of a part's ids.
type NumberedPart struct {
	Part    string `json:"part"` // its checksum
	Numbers Object `json:"numbers"`
}

// IDsFile returns the table's ids in the form that Fetch and package index take.
func (t NumberedTable) IDsFile() table.Part {
	return table.Part{Checksum: t.IDs.SHA256, Bytes: t.IDs.Bytes, Rows: int64(t.Count)}
}

// File returns the numbers in the form that Fetch and package index take.
func (p NumberedPart) File() table.Part {
	return table.Part{Checksum: p.Numbers.SHA256, Bytes: p.Numbers.Bytes}
}

// Objects lists the table's files.
func (t NumberedTable) Objects() (all []Object) {
	if t.Count > 0 {
		all = append(all, t.IDs)
	}
	for _, p := range t.Parts {
		all = append(all, p.Numbers)
	}
	return all
}

func (n Numbering) objects() (all []Object) {
	for _, t := range n {
		all = append(all, t.Objects()...)
	}
	return all
}

// Len counts the ids.
func (n Numbering) Len() (count int) {
	for _, t := range n {
		count += t.Count
	}
	return count
}

// PartsOf returns nil for a table that has no numbers.
func (n Numbering) PartsOf(name string) []NumberedPart {
	if i := slices.IndexFunc(n, func(t NumberedTable) bool { return t.Name == name }); i >= 0 {
		return n[i].Parts
	}
	return nil
}

// IsListed reports whether the lists of one part of each table may name most ids of the table that has an index.
func (n Numbering) IsListed(index int) bool {
	named := 0
	for _, t := range n[index:] {
		named += t.Lists[index]
	}
	return 2*named > n[index].Count
}

func (n Numbering) validate() error {
	count := 0
	for _, t := range n {
		if count += min(t.Count, mostNumberedIDs+1); t.Count < 0 || count > mostNumberedIDs {
			return fmt.Errorf("table %q cannot have %d numbered ids", t.Name, t.Count)
		}
	}
	return nil
}

// fits reports whether n is the numbering that a release should have.
func (n Numbering) fits(m *Manifest) bool {
	return slices.EqualFunc(n, m.toNumber(), func(t NumberedTable, name string) bool { return t.isOf(name, m) })
}

func (t NumberedTable) isOf(name string, m *Manifest) bool {
	same := func(numbered NumberedPart, part table.Part) bool { return numbered.Part == part.Checksum }
	return t.Name == name && slices.EqualFunc(t.Parts, m.Tables[name].partsWithRows(), same)
}

func (t Table) partsWithRows() []table.Part {
	return slices.DeleteFunc(slices.Clone(t.Parts), func(p table.Part) bool { return p.Rows == 0 })
}

// toNumber lists the tables whose ids get numbers, in order. Rows come first, so that the ids which filters test get
// neighbouring numbers, and of those the ones that every node holds.
func (m *Manifest) toNumber() []string {
	rank := func(name string) int {
		t := m.Tables[name]
		return 2*slices.Index([]table.Kind{table.KV, table.Dense, table.KVV}, t.Schema.Kind) + bit.Of(t.Shard != "none")
	}
	names := slices.SortedFunc(maps.Keys(m.Tables), func(a, b string) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a, b))
	})
	room := int64(mostNumberedBytes)
	return slices.DeleteFunc(names, func(name string) bool {
		t := m.Tables[name]
		rows, _, bytes := t.Size()
		if t.Mode == "disk" || t.Schema.Partition != nil || rows == 0 || rows > mostNumberedIDs || bytes > room {
			return true
		}
		room -= bytes
		return false
	})
}
