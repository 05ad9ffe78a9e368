package index

import (
	"strconv"
	"testing"

	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/table"
)

func TestKeysAreFoundByRunsAfterAFoldHasAddedAFew(t *testing.T) {
	const keys = 20 * runHandles
	schema, dictionary := &table.Schema{Kind: table.KV, Duplicates: keepLast}, new(ids.Dictionary)
	added := map[int]bool{0: true, 777: true, keys - 1: true}
	for _, leftOut := range []map[int]bool{added, {3000: true}} {
		var source []table.Row
		for key := range keys {
			if !leftOut[key] {
				source = append(source, table.Row{Key: strconv.Itoa(key)})
			}
		}
		built := buildRows(t, BuildOptions{Schema: schema, Parts: 1}, source)
		s := must(Open(t.Context(), OpenOptions{Schema: schema, Parts: 1, Files: built.Parts, Dictionary: dictionary}))
		t.Cleanup(s.Release)
		dictionary.Add("of another table")
		known := dictionary.Snapshot()
		for key := range keys {
			id := strconv.Itoa(key)
			if slot := s.find(&known, id); (slot == noSlot) != leftOut[key] || slot != noSlot && s.parts[0].Keys.At(slot) != id {
				t.Fatalf("key %s has slot %d", id, slot)
			}
		}
		if len(leftOut) == 1 && s.slotOf.runs == nil {
			t.Error("the table has no runs")
		}
	}
}
