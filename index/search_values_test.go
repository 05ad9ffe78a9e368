package index

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

// Snapshots are searched in any order, as requests of different ages do.
func TestARareValueIsFoundInEverySnapshotWithNoBitset(t *testing.T) {
	const keys, members = 30_000, 6000
	random := rand.New(rand.NewPCG(1, 2))
	order := func(key, member int) table.Row {
		return table.Row{Key: fmt.Sprint(key), Fields: []value.Value{value.OfString(fmt.Sprint("m", member))}}
	}
	memberOf := map[int]int{}
	o := OpenOptions{
		Schema: &table.Schema{Kind: table.KV, Fields: []table.Field{{Name: "member", Type: value.String, Invert: true}}},
		Parts:  2, Dictionary: new(ids.Dictionary), Cache: NewCache(CacheOptions{}),
	}
	snapshots := []*Snapshot{openRows(t, o, counted(keys, func(key int) table.Row {
		memberOf[key] = key % members
		return order(key, memberOf[key])
	}))}
	models := []map[int]int{maps.Clone(memberOf)}
	for range 20 {
		key, member := random.IntN(3)*members+random.IntN(3), random.IntN(3)
		u := table.Update{Row: order(key, member)}
		switch random.IntN(4) {
		case 0:
			u.Op = table.Delete
			delete(memberOf, key)
		case 1:
			key += keys
			u.Row = order(key, member)
			fallthrough
		default:
			memberOf[key] = member
		}
		snapshots = append(snapshots, applied(t, snapshots[len(snapshots)-1], u))
		models = append(models, maps.Clone(memberOf))

		for range 10 {
			age, member := random.IntN(len(snapshots)), random.IntN(3)
			var want, got []int
			for key, m := range models[age] {
				if m == member {
					want = append(want, key)
				}
			}
			c := newCall(o.Dictionary)
			where := &table.Predicate{Test: table.AnyOf, Values: order(0, member).Fields}
			for _, hit := range must(snapshots[age].Rows().Search(c, &table.Search{K: 100, Where: where, Rescores: true})) {
				got = append(got, must(strconv.Atoi(c.IDs.ID(hit.ID))))
			}
			slices.Sort(want)
			slices.Sort(got)
			expect(t, fmt.Sprintf("the keys of m%d in snapshot %d", member, age), got, want)
		}
	}
	if o.Cache.Bytes() > 0 {
		t.Error("a bitset of the whole table was made")
	}
}
