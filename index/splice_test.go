package index

import (
	"context"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/table"
)

// Each round changes how numbers are drawn and which values there are, so that encodings are outgrown and terms come and go.
func TestASplicedFoldHasTheRowsOfAFullOne(t *testing.T) {
	share, long, after := entriesPerAdded, longEntries, longAfterUpdates
	t.Cleanup(func() { entriesPerAdded, longEntries, longAfterUpdates = share, long, after })
	longEntries, longAfterUpdates = 12, 3
	splices := 0
	for seed := range 5 * *seeds {
		d, now := newDice(seed, 30+int(seed%4)*200), epoch
		o := OpenOptions{Schema: d.schema(table.KVV), Parts: pick(d, 1, 3), Disk: d.oneIn(4), Dictionary: new(ids.Dictionary)}
		o.Files = buildRows(t, BuildOptions{Schema: o.Schema, Parts: o.Parts}, d.rows(o.Schema, 8*d.keys)).Parts
		s := must(Open(t.Context(), o))
		for round := range 5 {
			if now = now.Add(pick(d, 0, 3*time.Hour)); d.oneIn(3) {
				d.spread = d.IntN(5)
			}
			updated := must(s.Apply(updatesOfTerms(d, s, round)))
			s.Release()
			fold := func(perAdded int) (*Snapshot, *Built) {
				entriesPerAdded = perAdded
				built := must(updated.Fold(t.Context(), FoldOptions{Output: Output{Dir: t.TempDir(), Now: now}}))
				o.Files, o.Folded = built.Parts, built
				return must(Open(t.Context(), o)), built
			}
			full, want := fold(math.MaxInt32)
			var got *Built
			s, got = fold(0)
			updated.Release()
			if got.origin != nil && got.origin.parts[0] != nil && len(got.origin.parts[0].added) > 0 {
				splices++
			}
			cold := must(Open(t.Context(), OpenOptions{Schema: o.Schema, Parts: o.Parts, Files: got.Parts, Disk: true, Dictionary: o.Dictionary}))
			expect(t, "the warm rows", contents(t, s), contents(t, full))
			expect(t, "the stored rows", contents(t, cold), contents(t, full))
			expect(t, "the tombstones", s.Tombstones(), full.Tombstones())
			expect(t, "the expired", []int64{got.Expired}, []int64{want.Expired})
			for _, p := range s.parts {
				values, distinct := &p.Lists().Values, map[string]bool{}
				for i := range uint32(p.Entries) {
					distinct[values.At(i)] = true
				}
				if values.Coded() && values.Terms() != len(distinct) {
					t.Errorf("%d terms stand for %d values", values.Terms(), len(distinct))
				}
			}
			full.Release()
			cold.Release()
			if t.Failed() {
				t.Fatalf("seed %d, round %d", seed, round)
			}
		}
		s.Release()
	}
	if splices < 10*int(*seeds) {
		t.Errorf("only %d folds were spliced", splices)
	}
}

// updatesOfTerms returns random updates, some with new values, and deletes of every entry that has certain others.
func updatesOfTerms(d *dice, s *Snapshot, round int) []table.Update {
	batch := fill(make([]table.Update, d.IntN(d.keys)), func() table.Update {
		u := d.update(s.schema.Schema)
		if u.Op == table.Upsert && round%2 == 0 && d.oneIn(4) {
			u.Value = testID(15 + d.IntN(10*(1+round)))
		}
		return u
	})
	gone := map[string]bool{testID(d.IntN(15)): true, testID(d.IntN(25)): true}
	check(s.Each(context.Background(), func(row *table.Row) error {
		if gone[row.Value] {
			batch = append(batch, table.Update{Op: table.Delete, Row: table.Row{Key: strings.Clone(row.Key), Value: strings.Clone(row.Value)}})
		}
		return nil
	}))
	return batch
}
