package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/trawl/trawl/internal/testutil/testbin"
)

var (
	kills    = flag.Int("kills", 12, "how many times TestSIGKILLLosesNothing kills the server")
	killSeed = flag.Uint64("seed", 1, "the seed of TestSIGKILLLosesNothing")
)

const (
	killKeys   = 4000
	sourceKeys = 300
	killConfig = `tables:
  rows: {kind: kv, source: in.csv, key: id, fields: {n: int}, invert: [n]}
  list: {kind: kvv, source: in.csv, key: owner, value: id, score: n}
  vectors: {kind: dense, source: in.csv, key: id, vector: v, metric: dot, ann: {type: hnsw, m: 4, ef_construction: 8}}
`
	// Each output gives every key of one table, with its n as the score, through an index.
	readAll = `{"timeout_ms": 10000, "dag": {"outputs": ["rows", "list", "vectors"], "nodes": [
  {"id": "rows", "op": "search", "table": "rows", "where": "rows.n > 0", "by": "rows.n", "limit": 9999},
  {"id": "list", "op": "list", "table": "list", "key": "all"},
  {"id": "vectors", "op": "ann", "table": "vectors", "vector": [1, 0], "limit": 9999}]}}`
)

type contents = map[string]float64

// crashes kills a deployment again and again, and knows what it must hold.
type crashes struct {
	t       *testing.T
	r       *rand.Rand
	project *testbin.Project
	edition int

	acknowledged map[string]contents
	inFlight     map[string]contents // the table after a batch that got no answer
	batches      int
}

// writeSource gives the tables the same rows each time, but for one that makes the parts differ.
func (c *crashes) writeSource() {
	c.edition++
	var csv strings.Builder
	fmt.Fprintf(&csv, "id,owner,n,v\nedition,all,%d,%[1]d 1\n", c.edition)
	for key := range sourceKeys {
		fmt.Fprintf(&csv, "%d,all,1,1 1\n", key)
	}
	c.project.Write("in.csv", csv.String())
}

// update sends batches until the server is gone.
func (c *crashes) update(r *rand.Rand, url string, tables []string, size int) {
	for {
		name := tables[r.IntN(len(tables))]
		after := maps.Clone(c.acknowledged[name])
		var lines strings.Builder
		for range 1 + r.IntN(size) {
			key, n := fmt.Sprint(r.IntN([]int{sourceKeys, killKeys, killKeys}[r.IntN(3)])), 2+r.IntN(1<<20)
			after[key] = float64(n)
			if r.IntN(4) == 0 {
				delete(after, key)
				fmt.Fprintf(&lines, `{"id": %s, "owner": "all", "_op": "delete"}`+"\n", key)
			} else {
				fmt.Fprintf(&lines, `{"id": %s, "owner": "all", "n": %d, "v": [%[2]d, %d]}`+"\n", key, n, r.IntN(1<<20))
			}
		}
		status, body, err := testbin.Call(http.MethodPost, url+"/v1/tables/"+name+"/updates", lines.String())
		if err != nil {
			c.inFlight = map[string]contents{name: after}
			return
		}
		if status != http.StatusOK {
			c.t.Errorf("an update was refused: %s", body)
			return
		}
		c.acknowledged[name] = after
		c.batches++
	}
}

func (c *crashes) check(server *testbin.Server) {
	status, body := server.Post("/v1/query", readAll)
	var answer struct {
		Results map[string][]struct {
			ID    string
			Score float64
		}
	}
	if err := json.Unmarshal([]byte(body), &answer); err != nil || status != http.StatusOK {
		c.t.Fatalf("%d: %.500s", status, body)
	}
	for name, want := range c.acknowledged {
		got := contents{}
		for _, candidate := range answer.Results[name] {
			got[candidate.ID] = candidate.Score
		}
		delete(got, "edition")
		if maybe, ok := c.inFlight[name]; !maps.Equal(got, want) && (!ok || !maps.Equal(got, maybe)) {
			c.t.Fatalf("%s has %d keys, and is neither as acknowledged (%d keys) nor one whole batch further\n%s",
				name, len(got), len(want), server.Log())
		}
		c.acknowledged[name] = got
	}
}

func (c *crashes) pause(most time.Duration) { time.Sleep(time.Duration(c.r.Int64N(int64(most)))) }

func (c *crashes) folding() bool {
	scratch, _ := filepath.Glob(filepath.Join(c.project.Dir, "data", "checkpoints", ".scratch", "*"))
	return len(scratch) > 0
}

// round starts the server, checks it, sets it to work, and kills it at a random moment.
func (c *crashes) round(activity string) (hitFold bool) {
	server := c.project.Serve()
	c.check(server)
	tables, size := []string{"rows", "list", "vectors"}, 20
	if activity == "fold" {
		tables, size = []string{"vectors"}, 1000
	}
	var busy sync.WaitGroup
	r := rand.New(rand.NewPCG(c.r.Uint64(), 0))
	busy.Go(func() { c.update(r, server.URL, tables, size) })

	switch activity {
	case "update":
		c.pause(100 * time.Millisecond)
	case "fold":
		server.Await(c.folding)
		c.pause(20 * time.Millisecond)
	case "swap":
		c.writeSource()
		c.project.Run("build", "--force")
		busy.Go(func() { _, _, _ = testbin.Call(http.MethodPost, server.URL+"/v1/reload", "{}") })
		c.pause(150 * time.Millisecond)
	default:
		c.writeSource()
		command := testbin.Start(c.t, c.project.Command(strings.Fields(activity)...))
		c.pause(200 * time.Millisecond)
		defer command.Kill()
	}
	server.Kill()
	busy.Wait()
	return c.folding()
}

// Every build replays the whole log, so a long run starts afresh now and then.
func TestSIGKILLLosesNothing(t *testing.T) {
	const killsEach = 24
	for done := 0; done < *kills; done += killsEach {
		t.Run(fmt.Sprint("from kill ", done), func(t *testing.T) {
			crash(t, rand.New(rand.NewPCG(*killSeed, uint64(done))), min(killsEach, *kills-done))
		})
	}
}

func crash(t *testing.T, r *rand.Rand, kills int) {
	c := &crashes{
		t: t, r: r, project: testbin.New(t, map[string]string{"trawl.yaml": killConfig}),
		acknowledged: map[string]contents{"rows": {}, "list": {}, "vectors": {}},
	}
	for _, table := range c.acknowledged {
		for key := range sourceKeys {
			table[fmt.Sprint(key)] = 1
		}
	}
	c.writeSource()
	c.project.Run("build")
	activities, inFold := []string{"update", "swap", "fold", "build --force", "snapshot", "rollback"}, 0
	for round := 0; round < kills && !t.Failed(); round++ {
		if c.round(activities[round%len(activities)]) {
			inFold++
		}
	}
	c.check(c.project.Serve())
	c.project.Run("verify")
	t.Logf("%d kills, %d of them in a fold; %d batches acknowledged", kills, inFold, c.batches)
	if c.batches == 0 {
		t.Error("no batch was acknowledged, so nothing was tested")
	}
}
