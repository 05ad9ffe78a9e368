package operators

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"reflect"
	"strconv"
	"testing"

	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
	"github.com/trawl/trawl/internal/testutil/testbin"
)

func init() { modelled["features"] = (*model).featuresOp }

func (m *model) featuresOp() (out []candidate) {
	m.now.args["store"] = "prices"
	on := maybe(m, "on", "id", `concat(id, "0")`)
	for _, c := range m.input() {
		key := c.id
		if on != "id" {
			key += "0"
		}
		out = append(out, c.with("price", m.price(key)))
	}
	return out
}

// priceStore is the shop's prices as a feature store in memory.
func (s *shop) priceStore() table.FeatureStore {
	schema := &table.Schema{Kind: table.KV, Fields: []table.Field{{Name: "price", Type: value.Float}}}
	return table.FeatureStore{Schema: schema,
		Fetch: func(c *table.Call, keys []ids.Handle, fields []int) ([]value.Column, error) {
			column := value.NewColumn(c.Arena, value.Float, len(keys))
			for i, key := range keys {
				var price value.Value
				if it, known := s.items[c.IDs.ID(key)]; known && !math.IsNaN(it.price) {
					price = value.OfFloat(it.price)
				}
				column.Set(i, price)
			}
			return []value.Column{column}[:len(fields)], nil
		}}
}

// pricesInRedis returns the line of a config that names the same store on a real server.
func (s *shop) pricesInRedis(t *testing.T) string {
	redis := testbin.StartRedis(t)
	for id, it := range s.items {
		if !math.IsNaN(it.price) {
			redis.Set(id, "price", it.price)
		}
	}
	return fmt.Sprintf("feature_stores: {prices: {redis: %q, key: '{id}', fields: {price: float}}}\n", redis.URL)
}

func TestAnyPlacementAmongPeersGivesOneAnswerAndOneWhy(t *testing.T) {
	zooKeeper, s := testbin.StartZooKeeper(t).Address, newShop(rand.New(rand.NewPCG(5, 5)))
	p, config := testbin.New(t, s.sources()), fmt.Sprintf(shardedConfig, "key")+s.pricesInRedis(t)
	config += storeExperiment(p, s)
	p.Write("trawl.yaml", config)
	p.Run("build")
	for name, shards := range map[string]int{"one": 1, "two": 2} {
		p.Write(name+".yaml", config+fmt.Sprintf("cluster: {name: %s, zookeeper: [%q], shards: %d}",
			name, zooKeeper, shards))
		for shard := range shards {
			p.Launch("-c", name+".yaml", "--shard", strconv.Itoa(shard), "--data-dir", t.TempDir())
		}
	}
	p.Write("main.yaml", config+fmt.Sprintf("peers: {one: {zookeeper: [%q]}, two: {zookeeper: [%[1]q]}}", zooKeeper))
	main := p.Serve("-c", "main.yaml")
	main.Await(func() bool {
		status, _ := main.Post("/v1/query",
			`{"dag": {"nodes": [{"id": "a", "op": "search", "table": "items", "cluster": "two"},
			{"id": "b", "op": "sort", "in": "a", "cluster": "one"}]}}`)
		return status == http.StatusOK
	})
	checkExperiment(t, main, main, "two")
	checkFeatures(t, main, main, "two")
	for seed := range 8 * len(All()) {
		m := randomDAG(s, uint64(seed), All()[seed%len(All())].Name)
		request := m.request()
		request["why"] = append(some(m.r, s.ids, 6), "nowhere")
		request["debug"] = true
		request["timeout_ms"] = 10_000
		want := askServer(t, main, request)
		for _, step := range m.steps {
			step.args["cluster"] = pick[any](m.r, nil, "one", "two", "two")
		}
		if got := askServer(t, main, request); !reflect.DeepEqual(got, want) {
			t.Fatalf("seed %d:\ngot  %+v\nwant %+v\n%v", seed, got, want, m)
		}
	}
}
