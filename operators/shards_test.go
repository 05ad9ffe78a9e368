package operators

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/trawl/trawl/internal/testutil/testbin"
)

const shardedConfig = `
parts: 4
models: {stump: stump.txt}
tables:
  items:
    {kind: kv, source: items.jsonl, key: id, shard: %s, invert: [title, category, tags, stock],
     fields: {title: text, category: string, tags: strings, price: float, stock: int}}
  lists: {kind: kvv, source: lists.jsonl, key: key, value: id, score: s, fields: {times: int}}
  cosine: {kind: dense, source: vectors.jsonl, key: id, vector: v, metric: cosine}
  dot: {kind: dense, source: vectors.jsonl, key: id, vector: v, metric: dot, shard: none}
  l2: {kind: dense, source: vectors.jsonl, key: id, vector: v, metric: l2}
`

const stumpModel = `tree
version=v3
num_class=1
max_feature_idx=1
objective=regression
feature_names=a b

Tree=0
num_leaves=3
num_cat=0
split_feature=0 1
threshold=0.5 2
decision_type=2 2
left_child=-1 -2
right_child=1 -3
leaf_value=1 2 3

end of trees
`

// sources writes the shop as files for the real binary.
func (s *shop) sources() map[string]string {
	files := map[string]string{"stump.txt": stumpModel}
	add := func(name string, row args) {
		line, _ := json.Marshal(row)
		files[name] += string(line) + "\n"
	}
	for id, it := range s.items {
		row := args{"id": id, "title": it.title, "tags": it.tags, "stock": it.stock}
		if it.category != "" {
			row["category"] = it.category
		}
		if !math.IsNaN(it.price) {
			row["price"] = it.price
		}
		add("items.jsonl", row)
	}
	for key, list := range s.lists {
		for _, e := range list {
			add("lists.jsonl", args{"key": key, "id": e.id, "s": e.score, "times": e.times})
		}
	}
	for id, vector := range s.vectors {
		add("vectors.jsonl", args{"id": id, "v": vector})
	}
	return files
}

func TestAnyNumberOfShardsGivesOneAnswerAndOneWhy(t *testing.T) {
	zooKeeper, s := testbin.StartZooKeeper(t), newShop(rand.New(rand.NewPCG(4, 4)))
	for _, items := range []string{"key", "none"} {
		t.Run("items by "+items, func(t *testing.T) {
			p, config := testbin.New(t, s.sources()), fmt.Sprintf(shardedConfig, items)+s.pricesInRedis(t)
			config += storeExperiment(p, s)
			p.Write("trawl.yaml", config)
			p.Run("build")
			alone, clusters := p.Serve(), map[int][]*testbin.Server{}
			for _, shards := range []int{1, 2, 4} {
				name := fmt.Sprintf("%d.yaml", shards)
				p.Write(name, config+fmt.Sprintf("cluster: {name: %s, zookeeper: [%q], shards: %d}",
					items, zooKeeper.Address, shards))
				for shard := range shards {
					clusters[shards] = append(clusters[shards],
						p.Launch("-c", name, "--shard", strconv.Itoa(shard), "--data-dir", t.TempDir()))
				}
			}
			for _, nodes := range clusters {
				for _, n := range nodes {
					n.AwaitReady()
				}
			}
			for _, nodes := range clusters {
				checkExperiment(t, alone, nodes[0], nil)
				checkFeatures(t, alone, nodes[0], nil)
			}
			for seed := range 8 * len(All()) {
				m := randomDAG(s, uint64(seed), All()[seed%len(All())].Name)
				request := m.request()
				request["why"] = append(some(m.r, s.ids, 6), "nowhere")
				request["debug"] = true
				request["timeout_ms"] = 10_000
				want := askServer(t, alone, request)
				for shards, nodes := range clusters {
					if got := askServer(t, nodes[seed%shards], request); !reflect.DeepEqual(got, want) {
						t.Fatalf("seed %d, %d shards:\ngot  %+v\nwant %+v\n%v", seed, shards, got, want, m)
					}
				}
			}
		})
	}
}

// tracedAnswer is all of a response that must not depend on where it ran.
type tracedAnswer struct {
	answer
	Degraded []any
	Trace    struct {
		Nodes []struct {
			ID, Status string
			Count      int
			Candidates []any
		}
	}
}

func askServer(t *testing.T, s *testbin.Server, request args) (a tracedAnswer) {
	t.Helper()
	body, _ := json.Marshal(request)
	status, text := s.Post("/v1/query", string(body))
	if err := json.NewDecoder(strings.NewReader(text)).Decode(&a); err != nil || status != http.StatusOK {
		t.Fatalf("status %d, %v: %s\n%s", status, err, text, body)
	}
	return a
}
