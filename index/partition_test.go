package index

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

const orderKeys, orderParts = 120, 3

var (
	ordersBegin = time.Date(2023, 11, 20, 0, 0, 0, 0, time.UTC)
	ordersNow   = time.Date(2060, 1, 1, 0, 0, 0, 0, time.UTC)
)

func ordersSchema(dates table.Partitioning) *table.Schema {
	dates.By = "at"
	return &table.Schema{Kind: table.KV, Duplicates: keepLast, Partition: &dates, Fields: []table.Field{
		{Name: "at", Type: value.Time, Invert: true},
		{Name: "title", Type: value.Text, Invert: true},
		{Name: "v", Type: value.Int},
	}}
}

func order(key int, at time.Time) table.Row {
	return table.Row{Key: strconv.Itoa(key), Fields: []value.Value{
		value.OfTime(at.UnixMicro()), value.OfString("mug"), value.OfInt(1),
	}}
}

// orderModel is a table by date as a map, with a calendar of its own.
type orderModel struct {
	*table.Schema
	rows       map[string][]value.Value
	tombstones map[string]int64
	newest     time.Time
}

func (m *orderModel) add(at time.Time, partitions int) time.Time {
	step := map[string][3]int{"day": {0, 0, 1}, "week": {0, 0, 7}, "month": {0, 1, 0}, "year": {1, 0, 0}}[m.Partition.Every]
	return at.AddDate(partitions*step[0], partitions*step[1], partitions*step[2])
}

func (m *orderModel) see(date value.Value) {
	at := time.UnixMicro(date.Int()).UTC().Truncate(24 * time.Hour)
	if date.IsNull() || at.After(ordersNow) {
		return
	}
	for !map[string]bool{
		"day": true, "week": at.Weekday() == time.Monday, "month": at.Day() == 1, "year": at.YearDay() == 1,
	}[m.Partition.Every] {
		at = at.AddDate(0, 0, -1)
	}
	if at.After(m.newest) {
		m.newest = at
	}
}

func (m *orderModel) drop() {
	maps.DeleteFunc(m.rows, func(_ string, f []value.Value) bool {
		keep := m.Partition.Keep
		return keep > 0 && !f[0].IsNull() && f[0].Int() < m.add(m.newest, 1-keep).UnixMicro()
	})
}

func (m *orderModel) wins(row *table.Row) bool {
	old, version := m.rows[row.Key], row.Fields[2].Int()
	return m.Version == "" || version > m.tombstones[row.Key] && (old == nil || version >= old[2].Int())
}

func (m *orderModel) apply(u *table.Update) {
	switch old := m.rows[u.Key]; {
	case u.Op == table.Delete && m.wins(&u.Row):
		delete(m.rows, u.Key)
		m.tombstones[u.Key] = u.Fields[2].Int()
	case u.Op == table.Upsert && m.wins(&u.Row):
		m.rows[u.Key] = slices.Clone(u.Fields)
	case u.Op == table.Patch && old != nil:
		i := slices.Index(u.Given, true)
		old[i] = u.Fields[i]
	}
	if u.Op == table.Upsert || u.Op == table.Patch && u.Given[0] {
		m.see(u.Fields[0])
	}
	m.drop()
}

// orderShard is some parts of the table, as one node holds them.
type orderShard struct {
	*Snapshot
	schema     *table.Schema
	dictionary *ids.Dictionary
}

func openOrders(t *testing.T, schema *table.Schema, files []table.Part) *orderShard {
	d := new(ids.Dictionary)
	s := must(Open(t.Context(), OpenOptions{Schema: schema, Parts: orderParts, Files: files, Dictionary: d}))
	shard := &orderShard{s, schema, d}
	t.Cleanup(func() { shard.Release() })
	return shard
}

func (s *orderShard) update(batch ...table.Update) {
	next := must(s.Apply(batch))
	s.Release()
	s.Snapshot = next
}

func (s *orderShard) fold(t *testing.T, snapshot bool) []table.Part {
	return must(s.Fold(t.Context(), FoldOptions{Output: Output{Dir: t.TempDir(), Now: ordersNow}, RefreshWords: snapshot})).Parts
}

func (s *orderShard) find(q table.Search) (found []string) {
	c := newCall(s.dictionary)
	q.K = orderKeys
	for _, hit := range must(s.Rows().Search(c, &q)) {
		found = append(found, c.IDs.ID(hit.ID))
	}
	return found
}

func timesBetween(from, to time.Time) *table.Predicate {
	return &table.Predicate{Test: table.Between, Values: []value.Value{
		value.OfTime(from.UnixMicro()), value.OfTime(to.UnixMicro()),
	}}
}

func TestATableByDateFollowsItsModel(t *testing.T) {
	for seed := range 8 {
		every, keep := []string{"day", "week", "month", "year"}[seed%4], []int{3, 1, 2, 4, 0, 3, 3, 2}[seed]
		schema := ordersSchema(table.Partitioning{Every: every, Keep: keep, Hot: 1})
		if seed > 5 {
			schema.Version = "v"
		}
		for _, shards := range []int{1, 3} {
			t.Run(fmt.Sprintf("seed %d on %d shards", seed, shards), func(t *testing.T) {
				followOrders(t, rand.New(rand.NewPCG(uint64(seed), 0)), schema, shards)
			})
		}
	}
}

func followOrders(t *testing.T, random *rand.Rand, schema *table.Schema, count int) {
	m := &orderModel{Schema: schema, rows: map[string][]value.Value{}, tombstones: map[string]int64{}}
	step := 0
	date := func() time.Time {
		at := m.add(ordersBegin, step/3+random.IntN(5))
		if at = at.Add(-time.Duration(random.IntN(2)) * time.Microsecond); random.IntN(20) == 0 {
			return at.AddDate(900, 0, 0)
		}
		return at
	}
	draw := func() table.Row {
		row := order(random.IntN(orderKeys), date())
		row.Fields[1] = value.OfString([]string{"red mug", "mug", "blue pot"}[random.IntN(3)])
		row.Fields[2] = value.OfInt(1 + random.Int64N(int64(5+step)))
		if random.IntN(12) == 0 {
			row.Fields[0] = value.Value{}
		}
		return row
	}
	source := make([]table.Row, orderKeys)
	for i := range source {
		source[i] = draw()
		m.see(source[i].Fields[0])
		if m.wins(&source[i]) {
			m.rows[source[i].Key] = slices.Clone(source[i].Fields)
		}
	}
	m.drop()
	files := buildRows(t, BuildOptions{Output: Output{Now: ordersNow}, Schema: schema, Parts: orderParts}, source).Parts
	shards := make([]*orderShard, count)
	for i := range shards {
		elsewhere := func(f table.Part) bool { return f.Number%count != i }
		shards[i] = openOrders(t, schema, slices.DeleteFunc(slices.Clone(files), elsewhere))
	}
	for ; step < 10; step++ {
		batch := make([]table.Update, 1+random.IntN(25))
		for i := range batch {
			u := &batch[i]
			*u = table.Update{Row: draw(), Op: table.Op(random.IntN(5) % 3), Time: ordersNow.UnixMicro()}
			if u.Op == table.Patch && schema.Version != "" {
				u.Op = table.Upsert
			} else if u.Op == table.Patch {
				u.Given = make([]bool, 3)
				u.Given[random.IntN(2)] = true
			}
			m.apply(u)
		}
		for i, s := range shards {
			s.update(batch...)
			if random.IntN(4) > 0 {
				continue
			}
			snapshot := random.IntN(2) == 0
			shards[i] = openOrders(t, schema, s.fold(t, snapshot))
			before, after := fmt.Sprint(s.WordStats(1, "red mug")), fmt.Sprint(shards[i].WordStats(1, "red mug"))
			if rows := shards[i].Stats().Rows; !snapshot && before != after || rows != int64(len(s.find(table.Search{}))) {
				t.Fatalf("a fold left %d rows, and took the statistics from %s to %s", rows, before, after)
			}
		}
		checkOrders(t, m, shards, date(), date())
	}
}

func checkOrders(t *testing.T, m *orderModel, shards []*orderShard, from, to time.Time) {
	t.Helper()
	type fields = []value.Value
	within := func(f fields) bool {
		return !f[0].IsNull() && f[0].Int() >= from.UnixMicro() && f[0].Int() <= to.UnixMicro()
	}
	between := timesBetween(from, to)
	exact := table.Predicate{Test: table.AnyOf, Values: between.Values[:1]}
	for name, c := range map[string]struct {
		search table.Search
		passes func(fields) bool
	}{
		"all":    {table.Search{}, func(fields) bool { return true }},
		"within": {table.Search{Where: between, Rescores: true}, within},
		"outside": {
			table.Search{Where: &table.Predicate{Test: table.Not, Children: []table.Predicate{*between}}},
			func(f fields) bool { return !within(f) },
		},
		"exact": {
			table.Search{Where: &exact},
			func(f fields) bool { return !f[0].IsNull() && f[0].Int() == from.UnixMicro() },
		},
		"words": {
			table.Search{Where: between, HasText: true, Text: "mug", Fields: []table.SearchField{{Field: 1, Weight: 1}}},
			func(f fields) bool { return within(f) && f[1].Str() != "blue pot" },
		},
	} {
		var got, want []string
		for _, s := range shards {
			got = append(got, s.find(c.search)...)
		}
		for key, f := range m.rows {
			if c.passes(f) {
				want = append(want, key)
			}
		}
		expect(t, name, slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
	}
	for i := range orderKeys {
		key := strconv.Itoa(i)
		s := shards[ids.Part(key, len(shards))]
		c := newCall(s.dictionary)
		found, columns, err := s.Rows().Fetch(c, []ids.Handle{c.IDs.Handle(key)}, []int{0})
		check(err)
		if want := m.rows[key]; found[0] != (want != nil) || found[0] && columns[0].At(0).Int() != want[0].Int() {
			t.Fatalf("key %s gives %v %v, want %v", key, found, columns[0].At(0), want)
		}
	}
}

// monthlyOrders has 30 rows in each of January to April.
func monthlyOrders() (rows []table.Row) {
	for key := range orderKeys {
		rows = append(rows, order(key, time.Date(2024, time.Month(1+key%4), 10, 0, 0, 0, 0, time.UTC)))
	}
	return rows
}

func partitionsOf(parts []*heldPart) []string {
	names := map[string]bool{}
	for _, p := range parts {
		names[p.Info.Partition] = true
	}
	return slices.Sorted(maps.Keys(names))
}

func TestOnlyThePartitionsThatAreNeededAreTouched(t *testing.T) {
	schema := ordersSchema(table.Partitioning{Every: "month", Hot: 2})
	built := buildRows(t, BuildOptions{Output: Output{Now: ordersNow}, Schema: schema, Parts: orderParts}, monthlyOrders())
	s := openOrders(t, schema, built.Parts)
	cold := func(p *heldPart) bool { return !s.isHot(p) }
	expect(t, "hot", partitionsOf(slices.DeleteFunc(slices.Clone(s.parts), cold)), []string{"", "2024-03-01", "2024-04-01"})

	march := time.Date(2024, 3, 1, 0, 0, 0, 0, time.UTC)
	needed := func() []string {
		filter := kv{s.Snapshot}.newRowFilter(timesBetween(march, march.AddDate(0, 1, 0).Add(-time.Microsecond)))
		return partitionsOf(filter.neededParts())
	}
	expect(t, "searched", needed(), []string{"", "2024-03-01"})
	s.update(table.Update{Row: order(0, march), Time: ordersNow.UnixMicro()})
	expect(t, "searched after a move", needed(), []string{"", "2024-01-01", "2024-03-01"})

	var rewritten []string
	for i, file := range s.fold(t, false) {
		if file.Path != built.Parts[i].Path {
			rewritten = append(rewritten, file.Partition)
		}
	}
	expect(t, "folded", rewritten, []string{"2024-01-01", "2024-03-01"})
}

func TestPartsBuiltApartMakeTheSameTable(t *testing.T) {
	schema := ordersSchema(table.Partitioning{Every: "month", Keep: 2})
	rows := append(monthlyOrders(), order(orderKeys, time.Date(2024, 5, 1, 0, 0, 0, 0, time.UTC)))
	o := BuildOptions{Output: Output{Now: ordersNow}, Schema: schema, Parts: orderParts}
	whole := buildRows(t, o, rows).Parts
	var apart []table.Part
	for number := range orderParts {
		o.Only = []int{number}
		elsewhere := func(row table.Row) bool { return ids.Part(row.Key, orderParts) != number }
		apart = append(apart, buildRows(t, o, slices.DeleteFunc(slices.Clone(rows), elsewhere)).Parts...)
	}
	apart, _ = schema.Partition.Unite(apart)
	describe := func(files []table.Part) []string {
		return counted(len(files), func(i int) string { return files[i].Checksum + files[i].Newest })
	}
	expect(t, "files", describe(apart), describe(whole))
}

func TestAReplayedPatchFindsWhatWasKeptInItsDay(t *testing.T) {
	schema, rows := ordersSchema(table.Partitioning{Every: "month", Keep: 2}), monthlyOrders()
	output := Output{Now: ordersNow, Spared: slices.Sorted(slices.Values([]uint64{RowHash(&rows[0]), RowHash(&rows[1])}))}
	s := openOrders(t, schema, buildRows(t, BuildOptions{Output: output, Schema: schema, Parts: orderParts}, rows).Parts)
	march := time.Date(2024, 3, 20, 0, 0, 0, 0, time.UTC)
	for key := range 2 { // of January and February
		s.update(table.Update{Op: table.Patch, Row: order(key, march), Given: []bool{true}, Time: march.UnixMicro()})
	}
	expect(t, "moved", s.find(table.Search{Where: timesBetween(march, march)}), []string{"1"})
}

// Each key has its Kafka partition, whose updates keep their order. Those of one hour come in any order otherwise.
func TestUpdatesFromATopicGiveTheSameRowsInAnyOrder(t *testing.T) {
	const hours, kafkaPartitions = 7 * 24, 4
	begin := time.Date(2024, 4, 10, 0, 0, 0, 0, time.UTC)
	for seed := range 4 {
		random, schema := rand.New(rand.NewPCG(uint64(seed), 0)), ordersSchema(table.Partitioning{Every: "day", Keep: 2})
		if seed%2 == 1 {
			schema.Version = "v"
		}
		behind := time.Duration(seed/2) * 1000 * time.Hour // by which the dates trail the clock
		sent := make([][kafkaPartitions][]table.Update, hours)
		for i := range hours * 8 {
			key, at := random.IntN(orderKeys), begin.Add(time.Duration(i)*time.Hour/8)
			u := table.Update{Row: order(key, at.Add(time.Duration(random.IntN(30)-28)*time.Hour)), Unordered: true}
			u.Time, u.Fields[2] = at.Add(behind).UnixMicro(), value.OfInt(random.Int64N(100))
			if random.IntN(8) == 0 {
				u.Op = table.Delete
			} else if schema.Version == "" && random.IntN(3) > 0 {
				u.Op, u.Given = table.Patch, []bool{random.IntN(3) > 0, false, true}
			}
			sent[i/8][key%kafkaPartitions] = append(sent[i/8][key%kafkaPartitions], u)
		}
		files := buildRows(t, BuildOptions{Schema: schema, Parts: orderParts}, nil).Parts
		nodes := []*orderShard{openOrders(t, schema, files), openOrders(t, schema, files), openOrders(t, schema, files)}
		for hour := range sent {
			now := begin.Add(behind + time.Duration(hour+1)*time.Hour)
			var rows []string
			for i, s := range nodes {
				for _, partition := range random.Perm(kafkaPartitions) {
					s.update(sent[hour][partition]...)
				}
				if i == 0 && hour%17 == 0 {
					output := Output{Dir: t.TempDir(), Now: now.Add(-table.KeepGrace)}
					nodes[i] = openOrders(t, schema, must(s.Fold(t.Context(), FoldOptions{Output: output})).Parts)
				}
				var served []string
				for _, key := range nodes[i].find(table.Search{}) {
					fields := nodes[i].Lookup(key)[0].Fields
					served = append(served, fmt.Sprint(key, fields[0].Int(), fields[2].Int()))
				}
				if i == 0 {
					rows = served
				} else if !slices.Equal(served, rows) {
					t.Fatalf("seed %d, hour %d: one node has %q, and another %q", seed, hour, rows, served)
				}
			}
		}
		if folded, never := nodes[0].Stats().Rows, nodes[1].Stats().Rows; folded >= never {
			t.Errorf("seed %d: folds left %d rows of %d", seed, folded, never)
		}
	}
}
