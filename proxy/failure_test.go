package proxy

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	toxiproxy "github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"

	"github.com/trawl/trawl/engine/node"
	"github.com/trawl/trawl/internal/testutil/testbin"
	"github.com/trawl/trawl/sdk"
)

var (
	rounds = flag.Int("rounds", 1, "how many times TestFailuresUnderLoad goes through the failures")
	dwell  = flag.Duration("dwell", time.Second, "how long it stays in each state")
	pace   = flag.Duration("pace", 100*time.Millisecond, "the pause between the requests of each of its callers")
)

const (
	sessionTimeout = 3 * time.Second
	callers        = 8

	feedDAG = `{"params": {"item": {"type": "string"}}, "fields": ["items.edition"], "nodes": [
		{"id": "seen", "op": "list", "table": "similar", "key": "$item"},
		{"id": "related", "op": "x2i", "in": "seen", "table": "similar", "where": "items.price > 9", "exclude": "seen", "limit": 10},
		{"id": "near", "op": "ann", "in": "seen", "table": "vectors", "combine": "mean", "exclude": "seen", "limit": 10},
		{"id": "out", "op": "merge", "in": ["related", "near"], "method": "sum"}]}`
)

// trial is real processes, a client that keeps asking them, and what it was told.
type trial struct {
	*testing.T
	*deployment
	zooKeeper *testbin.ZooKeeper
	slowed    *toxiproxy.Proxy // the way to the first node
	client    *sdk.Client
	nodes     []*testbin.Server
	edition   int

	mu       sync.Mutex
	stage    string
	answered int
	told     map[string]map[told]string // by release; the stage in which each was first heard
	truth    map[string][]string        // by release and item, from one node
}

type told struct {
	item   int
	answer string
}

func (r *trial) configure(name string, shards int, swap string) {
	r.Write(name, shopTables+fmt.Sprintf("swap: %s\ncluster: {zookeeper: [%q], shards: %d, session_timeout: %s, drain: 1s}",
		swap, r.zooKeeper.Address, shards, sessionTimeout))
}

func (r *trial) launch(config string, shard, zone int, flags ...string) *testbin.Server {
	return r.Launch(append(flags, "-c", config, "--shard", strconv.Itoa(shard), "--zone", strconv.Itoa(zone), "--data-dir", r.TempDir())...)
}

func feedOf(item int, partial bool) sdk.Request {
	return sdk.Request{Stored: "feed", Params: map[string]any{"item": item}, Timeout: 2 * time.Second, Partial: partial}
}

func (r *trial) keepAsking(ctx context.Context, item int) {
	for ; ctx.Err() == nil; item = (item + 7) % shopItems {
		var page []sdk.Candidate
		response, err := r.client.Query(context.Background(), feedOf(item, false))
		if err == nil {
			err = response.Decode("out", &page)
		}
		r.mu.Lock()
		if err != nil {
			r.Errorf("while %s: %v", r.stage, err)
		} else if heard := (told{item, fmt.Sprint(plain(page))}); r.told[response.Release] == nil {
			r.told[response.Release] = map[told]string{heard: r.stage}
		} else if r.told[response.Release][heard] == "" {
			r.told[response.Release][heard] = r.stage
		}
		r.answered++
		r.mu.Unlock()
		time.Sleep(*pace)
	}
}

func plain(page []sdk.Candidate) (list []candidate) {
	for _, c := range page {
		list = append(list, candidate{c.ID, c.Score, c.Channels, c.Fields})
	}
	return list
}

// learn records what one node answers from the current release, and returns its name.
func (r *trial) learn() string {
	alone := r.alone()
	release := alone.Status().Release
	for item := range shopItems {
		r.truth[release] = append(r.truth[release], fmt.Sprint(must(ask(alone, fmt.Sprintf(`"dag": "feed", "params": {"item": %d}`, item))).Results.Out))
	}
	return release
}

// during names what happens, has it happen, and lets the load go on for a while.
func (r *trial) during(stage string, happen func()) {
	r.mu.Lock()
	r.stage = stage
	r.Logf("%s, after %d answers", stage, r.answered)
	r.mu.Unlock()
	happen()
	time.Sleep(*dwell)
}

func (r *trial) settle(release string) { testbin.Settle(r.nodes, release) }

func (r *trial) swapAndRollBack(how string) (release string) {
	r.during("a release is "+how, func() {
		r.edition++
		r.publish(r.edition)
		r.settle(r.learn())
	})
	r.during("it is rolled back", func() {
		r.Project.Run("rollback")
		release = r.learn()
		r.settle(release)
	})
	return release
}

func (r *trial) signal(s *testbin.Server, signal syscall.Signal) {
	if err := s.Cmd.Process.Signal(signal); err != nil {
		r.Fatal(err)
	}
}

// pairOf numbers the pairs of eight nodes. The first is of two shards, and the second of one.
func pairOf(n int) [2]int {
	var pairs [][2]int
	for a := 7; a >= 0; a-- {
		for b := a - 1; b >= 0; b-- {
			pairs = append(pairs, [2]int{a, b})
		}
	}
	return pairs[n%len(pairs)]
}

func (r *trial) loseTwo(pair [2]int, release string) {
	r.during(fmt.Sprint("these nodes are killed at once: ", pair), func() {
		for _, i := range pair {
			r.signal(r.nodes[i], syscall.SIGKILL)
		}
	})
	r.during("they are replaced", func() {
		for _, i := range pair {
			r.nodes[i].Kill()
			r.nodes[i] = r.relaunch(i)
		}
		r.settle(release)
	})
}

func (r *trial) relaunch(i int) *testbin.Server {
	if i == 0 {
		return r.launch("trawl.yaml", 0, 0, "--rpc", r.slowed.Upstream, "--advertise", r.slowed.Listen)
	}
	return r.launch("trawl.yaml", i%2, i/4)
}

// failToSwap publishes a release that shard 1 cannot load, loses a node meanwhile, and rolls back.
func (r *trial) failToSwap(release string) {
	r.during("a shard cannot load a release", func() {
		r.edition++
		r.publishBroken(r.edition, 1)
		for i := 1; i < len(r.nodes); i += 4 {
			r.nodes[i].Await(func() bool { return strings.Contains(r.nodes[i].Log(), "failed to load") })
		}
		r.settle(release)
	})
	r.during("a node is killed meanwhile", r.nodes[2].Kill)
	r.during("a node starts meanwhile", func() {
		r.nodes[2] = r.launch("four.yaml", 2, 0)
		r.settle(release)
	})
	r.during("the release is rolled back", func() {
		r.Project.Run("rollback")
		r.settle(r.learn())
	})
}

// breakThings goes once through all that two shards of four replicas must bear.
func (r *trial) breakThings(round int, release string) string {
	victim := 1 + round%(len(r.nodes)-1)
	r.during("a replica is killed", r.nodes[victim].Kill)
	r.during("it is replaced", func() {
		r.nodes[victim] = r.relaunch(victim)
		r.settle(release)
	})
	// Over 14 rounds, these are all the pairs of nodes.
	for _, pair := range [][2]int{pairOf(2 * round), pairOf(2*round + 1)} {
		r.loseTwo(pair, release)
	}
	r.during("a replica is frozen", func() {
		r.signal(r.nodes[victim], syscall.SIGSTOP)
		r.nodes[0].Await(func() bool {
			var status node.Status
			r.nodes[0].Status(&status)
			return len(status.Members) < len(r.nodes)
		})
	})
	r.during("it is resumed", func() {
		r.signal(r.nodes[victim], syscall.SIGCONT)
		r.settle(release)
	})
	r.during("a replica is slow", func() {
		must(r.slowed.Toxics.AddToxicJson(strings.NewReader(`{"type": "latency", "attributes": {"latency": 1000}}`)))
		time.Sleep(2 * *dwell)
	})
	r.slowed.Toxics.ResetToxics(r.Context())
	r.during("ZooKeeper and a replica are down", func() {
		r.signal(r.nodes[victim], syscall.SIGKILL)
		r.zooKeeper.Kill()
		time.Sleep(sessionTimeout)
	})
	r.during("they are back", func() {
		r.zooKeeper.Restart()
		r.nodes[victim].Kill()
		r.nodes[victim] = r.relaunch(victim)
		r.settle(release)
	})
	return r.swapAndRollBack("swapped")
}

func (r *trial) reshard(release string) {
	old := r.nodes
	r.configure("four.yaml", 4, "rolling")
	r.nodes = nil
	for i := range 8 {
		r.nodes = append(r.nodes, r.launch("four.yaml", i%4, i/4))
	}
	for _, s := range r.nodes {
		s.AwaitReady()
	}
	for _, s := range old {
		r.signal(s, syscall.SIGTERM)
	}
	for _, s := range old {
		s.Await(func() bool { return strings.Contains(s.Log(), "leaving the cluster") })
	}
	r.settle(release)
	for _, s := range old {
		if status := s.Stop(); status != 0 {
			r.Errorf("a node left with status %d:\n%s", status, s.Log())
		}
	}
}

// TestFailuresUnderLoad has a long form: go test ./proxy -run Failures -rounds 14 -dwell 5s -pace 5ms -timeout 60m.
func TestFailuresUnderLoad(t *testing.T) {
	r := &trial{
		T: t, zooKeeper: testbin.StartZooKeeper(t), edition: 1, told: map[string]map[told]string{}, truth: map[string][]string{},
		deployment: &deployment{Project: testbin.New(t, map[string]string{"dags/feed.json": feedDAG}), t: t},
	}
	r.configure("trawl.yaml", 2, "beside")
	r.publish(r.edition)
	release := r.learn()

	front := testbin.FreeAddress(t)
	r.nodes = append(r.nodes, r.launch("trawl.yaml", 0, 0, "--advertise", front))
	r.slowed = toxiproxy.NewProxy(toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop()), "slowed", front, r.nodes[0].RPC)
	if err := r.slowed.Start(); err != nil {
		t.Fatal(err)
	}
	defer r.slowed.Stop()
	for i := 1; i < 8; i++ {
		r.nodes = append(r.nodes, r.launch("trawl.yaml", i%2, i/4))
	}
	r.settle(release)
	r.client = must(sdk.New(sdk.Config{ZooKeeper: []string{r.zooKeeper.Address}}))
	defer r.client.Close()

	asking, stop := context.WithCancel(t.Context())
	var load sync.WaitGroup
	defer load.Wait()
	defer stop()
	r.during("all is well", func() {
		for caller := range callers {
			load.Go(func() { r.keepAsking(asking, caller) })
		}
	})
	for round := range *rounds {
		release = r.breakThings(round, release)
	}
	r.during("two shards become four", func() { r.reshard(release) })
	release = r.swapAndRollBack("rolled")
	for _, s := range r.nodes {
		if rolls := strings.Count(s.Log(), "unloading for a rolling swap"); rolls != 2 {
			t.Errorf("a node rolled %d times:\n%s", rolls, s.Log())
		}
	}
	r.failToSwap(release)
	stop()
	load.Wait()

	r.checkAnswers()
	r.loseAShard()
}

func (r *trial) checkAnswers() {
	for release, truth := range r.truth {
		if len(r.told[release]) == 0 {
			r.Errorf("no answer came from release %s", release)
		}
		for heard, stage := range r.told[release] {
			if heard.answer != truth[heard.item] {
				r.Errorf("while %s, release %s gave item %d\n%s, not\n%s", stage, release, heard.item, heard.answer, truth[heard.item])
			}
		}
	}
}

func (r *trial) loseAShard() {
	r.nodes[3].Kill()
	r.nodes[7].Kill()
	r.nodes[0].Await(func() bool {
		status, _ := r.nodes[0].Get("/readyz")
		return status == http.StatusServiceUnavailable
	})
	if status, body := r.nodes[0].Get("/readyz?partial"); status != http.StatusOK {
		r.Errorf("with a shard gone, the node cannot give partial answers: %s", body)
	}
	time.Sleep(2 * sessionTimeout) // until the client has forgotten the dead
	if _, err := r.client.Query(r.Context(), feedOf(1, false)); !errors.Is(err, sdk.ErrUnavailable) || !strings.Contains(err.Error(), "shard 3") {
		r.Errorf("with a shard gone, a request gave %v", err)
	}
	response, err := r.client.Query(r.Context(), feedOf(1, true))
	if err != nil || response.Shards != 4 || response.Answered != 3 || !strings.Contains(strings.Join(response.Warnings, ""), "lacks shard 3") {
		r.Errorf("with a shard gone, a partial request gave %+v, %v", response, err)
	}
}
