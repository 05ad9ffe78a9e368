package soak

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/trawl/trawl/internal/testutil/testbin"
	"github.com/trawl/trawl/sdk"
)

var (
	duration = flag.Duration("duration", 0, "how long to go on; the first few events always happen")
	every    = flag.Bool("every", false, "go on until every kind of event has happened")
	seed     = flag.Uint64("seed", 1, "of the rows, updates, queries and events")
)

const (
	shards, replicas, askers = 2, 2, 2
	alwaysEvents             = 3

	// fetchLatency gives queries time to meet a node that serves before it has caught up.
	fetchLatency = 250 * time.Millisecond

	project = `
parts: 4
cluster: {zookeeper: [%q], shards: %d, session_timeout: 2s}
kafka: {brokers: [%q]}
tables:
  items: {kind: kv, source: items.jsonl, key: id, invert: [title, rank], stream: {topic: items},
    fields: {title: {type: text, column: title}, rank: int, seen: time}, ttl: {field: seen, after: 1h}}
  similar: {kind: kvv, source: similar.jsonl, key: id, value: other, score: rank, stream: {topic: similar}}
  vectors: {kind: dense, source: vectors.jsonl, key: id, vector: vector, metric: l2, ann: hnsw, stream: {topic: vectors}}
`
)

type soak struct {
	*testing.T
	random         *rand.Rand // of the events
	project        *testbin.Project
	zooKeeper      *testbin.ZooKeeper
	nodes          []*testbin.Server // the first of each shard is never killed
	dataDirs       []string
	usage          [shards]usage
	reader, writer *sdk.Client
	broker         *kfake.Cluster
	producer       *kgo.Client
	source         map[string]map[string]state // by table and key

	// The column of titles in the config, in each edition, and in the release that is served. Empty is the first.
	configColumn string
	columns      map[int]string
	servedColumn string // guarded by writing

	writing sync.Mutex   // held while a batch is made and sent
	asking  sync.RWMutex // read-held from a request to its verdict

	mu       sync.Mutex
	authors  map[string]*author // by table
	editions map[string]int     // by release
	figures  map[string]int
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (s *soak) count(figure string, n int) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.figures[figure] += n
	return s.figures[figure]
}

func (s *soak) newRandom() *rand.Rand { return rand.New(rand.NewPCG(s.random.Uint64(), 0)) }

func start(t *testing.T) *soak {
	s := &soak{
		T: t, random: rand.New(rand.NewPCG(*seed, 0)), project: testbin.New(t, dags),
		zooKeeper: testbin.StartZooKeeper(t),
		columns:   map[int]string{},
		source:    map[string]map[string]state{},
		authors:   map[string]*author{}, editions: map[string]int{}, figures: map[string]int{},
	}
	broker := must(kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(2, tables...)))
	t.Cleanup(broker.Close)
	s.broker = broker
	s.producer = must(kgo.NewClient(kgo.SeedBrokers(broker.ListenAddrs()...), kgo.ProducerLinger(0)))
	t.Cleanup(s.producer.Close)
	broker.ControlKey(int16(kmsg.Fetch), func(kmsg.Request) (kmsg.Response, error, bool) {
		broker.SleepControl(func() { time.Sleep(fetchLatency) })
		return nil, nil, false
	})
	s.project.Write("trawl.yaml", fmt.Sprintf(project, s.zooKeeper.Address, shards, broker.ListenAddrs()[0]))
	for _, table := range tables {
		s.authors[table] = newAuthor(table, s.newRandom())
	}
	s.exportSource()
	s.build()
	for node := range shards * replicas {
		s.dataDirs = append(s.dataDirs, t.TempDir())
		s.nodes = append(s.nodes, s.launch(node))
	}
	testbin.Settle(s.nodes, s.release())

	// An update to a node that is killed may or may not apply, so they go to those that live.
	var spared []string
	for node := range shards {
		s.usage[node], spared = usage{}, append(spared, s.nodes[node].RPC)
	}
	s.reader = must(sdk.New(sdk.Config{ZooKeeper: []string{s.zooKeeper.Address}}))
	s.writer = must(sdk.New(sdk.Config{Addresses: spared}))
	t.Cleanup(func() { s.reader.Close(); s.writer.Close() })
	return s
}

func TestSoak(t *testing.T) {
	testbin.NeedZooKeeper(t)
	testbin.Path(t)
	began, cpuBefore := time.Now(), cpuTime()
	s := start(t)
	s.underLoad(s.disturb)
	s.reportUsage()
	s.stop()
	for _, kind := range faults {
		s.count(kind.Error(), 0)
	}
	for _, figure := range slices.Sorted(maps.Keys(s.figures)) {
		fmt.Printf("%s=%d\n", figure, s.figures[figure])
	}
	took := time.Since(began).Seconds()
	fmt.Printf("seed=%d seconds=%.0f cores=%.2f\n", *seed, took, (cpuTime()-cpuBefore).Seconds()/took)
}

func (s *soak) underLoad(do func()) {
	ctx, stop := context.WithCancel(s.Context())
	var load sync.WaitGroup
	defer load.Wait()
	defer stop()
	for range askers {
		random := s.newRandom()
		load.Go(func() { repeat(ctx, askEvery, func() { s.ask(random) }) })
	}
	random := s.newRandom()
	load.Go(func() { repeat(ctx, writeEvery, func() { s.write(random) }) })
	do()
}

// disturb has events happen until the time is up, and audits the cluster after each.
func (s *soak) disturb() {
	order, end := slices.Clone(events), time.Now().Add(*duration)
	for i := 0; i < alwaysEvents || *every && i < len(order) || time.Now().Before(end); i++ {
		if i > 0 && i%len(order) == 0 {
			s.random.Shuffle(len(order), func(a, b int) { order[a], order[b] = order[b], order[a] })
		}
		time.Sleep(min(time.Second/2+*duration/100, 5*time.Second))
		order[i%len(order)](s)
		testbin.Settle(s.nodes, s.release())
		s.audit()
		s.sampleUsage()
		if s.Failed() {
			return
		}
	}
}

func (s *soak) stop() {
	for i, node := range s.nodes {
		node.Kill()
		log := node.Log()
		if i < shards {
			s.count("folds", strings.Count(log, "folded"))
			s.count("id_renewals", strings.Count(log, "reclaimed the ids"))
		}
		if s.Failed() {
			s.Logf("the log of node %d ends:\n%s", i, log[max(0, len(log)-3000):])
		}
	}
	s.zooKeeper.Kill()
}
