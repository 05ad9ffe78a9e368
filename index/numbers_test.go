package index

import (
	"fmt"
	"testing"

	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/table"
)

// numberedRelease is a table of each kind, and their numbering.
type numberedRelease struct {
	tables   []OpenOptions
	numbered []NumberedTable
}

func newNumberedRelease(t *testing.T, seed uint64, mostIDs int) (r numberedRelease) {
	d, n := newDice(seed, 3000), Numberer{Dir: t.TempDir(), MostIDs: mostIDs}
	for _, kind := range []table.Kind{table.KV, table.Dense, table.KVV} {
		o := OpenOptions{Schema: d.schema(kind), Parts: pick(d, 1, 3)}
		o.Files = buildRows(t, BuildOptions{Schema: o.Schema, Parts: o.Parts}, d.rows(o.Schema, pick(d, 1, 4)*d.keys)).Parts
		var parts []*PartIDs
		for _, file := range o.Files {
			parts = append(parts, must(OpenPartIDs(t.Context(), file)))
			t.Cleanup(parts[len(parts)-1].Close)
		}
		r.tables, r.numbered = append(r.tables, o), append(r.numbered, must(n.Add(t.Context(), parts)))
	}
	return r
}

// load adds to a dictionary the ids of all tables but one.
func (r numberedRelease) load(t *testing.T, add func([]string, []ids.Handle), but int) *Numbers {
	n, first := &Numbers{Files: map[string]table.Part{}, Loaded: new(ids.Numbering)}, uint32(0)
	for i, numbered := range r.numbered {
		count := uint32(numbered.IDs.Rows)
		if i != but && count > 0 {
			n.Ranges = append(n.Ranges, NumberRange{first, count, uint32(n.Loaded.Len())})
			check(LoadIDs(t.Context(), numbered.IDs, add, n.Loaded))
		}
		first += count
		for j, file := range r.tables[i].Files {
			n.Files[file.Checksum] = numbered.Numbers[j]
		}
	}
	return n
}

func (r numberedRelease) open(t *testing.T, i int, d *ids.Dictionary, numbers *Numbers) *Snapshot {
	o := r.tables[i]
	o.Dictionary, o.Numbers = d, numbers
	s := must(Open(t.Context(), o))
	t.Cleanup(s.Release)
	return s
}

func TestNumberedTablesReadAsOthersDo(t *testing.T) {
	for seed := range uint64(16) {
		r, d := newNumberedRelease(t, seed, []int{1 << 20, 1500}[seed%2]), new(ids.Dictionary)
		add, notLoaded := d.AddDistinct, int(seed/2%4)
		if seed >= 8 { // as in a swap
			d.Add(testID(7))
			d.Add("from an update")
			add = d.AddAll
		}
		numbers := r.load(t, add, notLoaded)
		for i := range r.tables {
			got, want := r.open(t, i, d, numbers), r.open(t, i, new(ids.Dictionary), nil)
			expect(t, fmt.Sprint("with seed ", seed, ", table ", i), contents(t, got), contents(t, want))
		}
		known := d.Snapshot()
		for h := range ids.Handle(known.Len()) {
			if found, _ := known.Find(known.ID(h)); found != h {
				t.Fatalf("with seed %d, %s has the handles %d and %d", seed, known.ID(h), h, found)
			}
		}
	}
}

func TestNumberedTablesLookUpNoIDAndGetTheHandlesThatLookupsWould(t *testing.T) {
	for seed := range uint64(4) {
		r, looked, untouched := newNumberedRelease(t, seed, 1<<20), new(ids.Dictionary), new(ids.Dictionary)
		numbers := r.load(t, new(ids.Dictionary).AddDistinct, -1)
		for i := range r.tables {
			got, want := r.open(t, i, untouched, numbers), r.open(t, i, looked, nil)
			expect(t, "the handles of keys", got.keyHandles, want.keyHandles)
			for j := range want.lists {
				expect(t, "the lists", got.lists[j].words, want.lists[j].words)
			}
		}
		if known := untouched.Snapshot(); known.Len() > 0 {
			t.Errorf("with seed %d, opening looked up %d ids", seed, known.Len())
		}
	}
}

func TestAnEarlierNumberingGivesThePartsIDsUnlessItWasFull(t *testing.T) {
	all := func(l idList) []string { return counted(l.count, func(i int) string { return l.at(uint32(i)) }) }
	for _, mostIDs := range []int{1 << 20, 10} {
		r, old := newNumberedRelease(t, 1, mostIDs), new(NumberedIDs)
		t.Cleanup(old.Close)
		for i, numbered := range r.numbered {
			if numbered.IDs.Rows > 0 {
				check(old.Add(t.Context(), numbered.IDs))
			}
			got, err := old.OpenPartIDs(t.Context(), numbered.Numbers[0])
			if mostIDs == 10 {
				wantError(t, err, "no number")
				continue
			}
			check(err)
			want := must(OpenPartIDs(t.Context(), r.tables[i].Files[0]))
			expect(t, "the keys", all(got.keys), all(want.keys))
			expect(t, "the values", all(got.values), all(want.values))
			got.Close()
			want.Close()
		}
	}
}
