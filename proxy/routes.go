package proxy

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"time"

	"github.com/trawl/trawl/engine/node"
	"github.com/trawl/trawl/internal/base/bit"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/discovery"
)

// routes is whom to call for what. It never changes, so requests read it with no lock.
type routes struct {
	shard    int
	release  string // that requests run on; empty if there is none
	replicas map[place][]replica
	unready  error
}

type place struct {
	release string
	shard   int
}

// replica is a reachable peer, as it stood when the routes were made.
type replica struct {
	peer       *peer
	url        string
	away, afar bool
}

// change edits what the proxy knows, and acts on it.
func (p *Proxy) change(edit func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	edit()
	p.reroute()
}

// reroute makes new routes and, if this node now stands differently, tells everyone.
func (p *Proxy) reroute() {
	if p.self.Shard == discovery.AnyShard || p.directory == nil {
		return
	}
	r := &routes{shard: p.self.Shard, replicas: map[place][]replica{}}
	for _, pr := range p.peers {
		if pr.Unreachable {
			continue
		}
		for _, release := range pr.Releases {
			at := place{release, pr.Shard}
			r.replicas[at] = append(r.replicas[at], replica{peer: pr, url: pr.URL, away: pr.Away != "", afar: pr.Zone != p.self.Zone})
		}
	}
	p.self.Releases = p.node.Held()
	r.release = r.best(p.self.Releases, p.cluster.Shards)
	if lacking := r.lacking(r.release, p.cluster.Shards, false); p.self.Away != "" {
		r.unready = fault.New(fault.Unavailable, "the node is %s", p.self.Away)
	} else if len(lacking) > 0 {
		r.unready = fault.New(fault.Unavailable, "no replica of shard %d is serving release %s", lacking[0], r.release)
	}
	p.routes.Store(r)
	p.self.Release, p.self.Ready = r.release, r.release != "" && r.unready == nil
	if reflect.DeepEqual(p.self.Member, p.told) {
		return
	}
	p.self.Version++
	p.told = p.self.Member
	p.directory.Register(p.told)
	for _, pr := range p.peers {
		pr.greetSoon()
	}
}

// lacking lists the other shards that have no replica of a release.
func (r *routes) lacking(release string, shards int, countAway bool) (lacking []int) {
	for shard := range shards {
		held := slices.ContainsFunc(r.replicas[place{release, shard}], func(re replica) bool { return countAway || !re.away })
		if !held && shard != r.shard {
			lacking = append(lacking, shard)
		}
	}
	return lacking
}

// best returns the newest of the releases that the most shards hold.
func (r *routes) best(releases []string, shards int) (best string) {
	fewest := []int{shards, shards}
	for _, release := range releases {
		lacks := []int{len(r.lacking(release, shards, true)), len(r.lacking(release, shards, false))}
		if slices.Compare(lacks, fewest) <= 0 {
			best, fewest = release, lacks
		}
	}
	return best
}

// choose returns the replica to call, other than one: in good standing if there is such,
// then of this zone, then the least loaded.
func choose(replicas []replica, not *peer) *peer {
	var best *peer
	var least [4]int
	now, start := time.Now().UnixNano(), rand.IntN(len(replicas))
	for i := range replicas {
		re := &replicas[(start+i)%len(replicas)]
		cost := [...]int{bit.Of(re.peer.shunUntil.Load() > now), bit.Of(re.away), bit.Of(re.afar), re.peer.conn.Load()}
		if re.peer != not && (best == nil || slices.Compare(cost[:], least[:]) < 0) {
			best, least = re.peer, cost
		}
	}
	return best
}

func (p *Proxy) Ready() error {
	if r := p.routes.Load(); r.release != "" {
		return r.unready
	}
	return p.whyNoRelease()
}

func (p *Proxy) whyNoRelease() error {
	if p.routes.Load().shard == discovery.AnyShard {
		return fault.New(fault.Unavailable, "the node needs ZooKeeper to choose its shard, or else --shard")
	}
	return cmp.Or(p.node.Ready(), fault.New(fault.Unavailable, "the node is changing its release"))
}

func (p *Proxy) Announce(ctx context.Context) {
	if _, err := p.Shard(ctx); err == nil {
		p.change(p.stepIn)
		p.greetAll(ctx)
	}
}

// linger is how long a release is kept after the last member has stopped running
// requests on it. One that outlasts that starts again on the new release.
const linger = 2 * time.Second

// keepUp waits for the node's shard, and then drops the releases that no member needs.
func (p *Proxy) keepUp() {
	shard, err := p.directory.Shard(p.life)
	if err != nil {
		return
	}
	p.change(func() { p.self.Shard = shard })
	close(p.placed)
	p.logger.Info("joined", "cluster", p.cluster.Name, "member", p.name, "shard", shard, "shards", p.cluster.Shards)
	var lastNeeded map[string]time.Time
	for {
		select {
		case <-time.After(greetEvery):
		case <-p.life.Done():
			return
		}
		lag := streamLag(p.node.Status())
		p.change(func() { p.self.Lag = lag })
		lastNeeded = p.dropUnneeded(lastNeeded)
	}
}

func (p *Proxy) dropUnneeded(before map[string]time.Time) map[string]time.Time {
	lastNeeded, members := map[string]time.Time{}, p.members()
	for _, release := range p.node.Held() {
		needed := slices.ContainsFunc(members, func(m node.Member) bool {
			return m.Release == release && m.Shards == p.cluster.Shards && !m.Unreachable
		})
		if lastNeeded[release] = before[release]; needed || before[release].IsZero() {
			lastNeeded[release] = time.Now()
		} else if time.Since(before[release]) > linger+greetEvery {
			p.node.Drop(release)
		}
	}
	return lastNeeded
}

func streamLag(s node.Status) (lag int64) {
	for _, t := range s.Tables {
		if t.Stream != nil {
			lag += t.Stream.Lag
		}
	}
	return lag
}

// members lists every node, this one too, by shard.
func (p *Proxy) members() []node.Member {
	p.mu.Lock()
	defer p.mu.Unlock()
	members := []node.Member{p.self}
	for _, pr := range p.peers {
		members = append(members, pr.Member)
	}
	for _, m := range p.others {
		members = append(members, node.Member{Member: m})
	}
	slices.SortFunc(members, func(a, b node.Member) int {
		return cmp.Or(a.Shards-b.Shards, a.Shard-b.Shard, cmp.Compare(a.Name, b.Name))
	})
	return members
}

// Status is the node's, with the cluster added.
func (p *Proxy) Status() node.Status {
	s := p.node.Status()
	p.describe(&s)
	return s
}

// AwaitNewest returns the newest release that the node holds, once every shard has it.
func (p *Proxy) AwaitNewest(ctx context.Context) (string, error) {
	const timeout, lookEvery = 30 * time.Second, 20 * time.Millisecond
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for {
		serving := p.routes.Load().release
		newest, err := p.node.AwaitNewest(ctx)
		if err != nil || serving == newest {
			return newest, err
		}
		select {
		case <-time.After(lookEvery):
		case <-ctx.Done():
			return "", fault.New(fault.Unavailable,
				"release %s is loaded here, but not yet on every shard, so %s still serves", newest, serving)
		}
	}
}

func (p *Proxy) describe(s *node.Status) {
	r, t := p.routes.Load(), &p.traffic
	s.Release, s.Ready, s.Members = r.release, r.release != "" && r.unready == nil, p.members()
	s.Cluster = &node.ClusterStatus{
		Name: p.cluster.Name, Member: p.name, Shard: r.shard, Shards: p.cluster.Shards,
		Calls: t.calls.Load(), BytesSent: t.sent.Load(), BytesReceived: t.received.Load(),
		SecondTries: t.secondTries.Load(), Served: t.served.Load(), Shed: t.shed.Load(),
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.directory == nil {
		return
	}
	for _, trouble := range []error{p.Ready(), p.directory.Err()} {
		if trouble != nil {
			s.Cluster.Troubles = append(s.Cluster.Troubles, trouble.Error())
		}
	}
	for _, m := range s.Members {
		if pr := p.peers[m.Name]; pr != nil && pr.silence != nil {
			s.Cluster.Troubles = append(s.Cluster.Troubles, fmt.Sprintf("member %s does not answer: %v", m.Name, pr.silence))
		}
	}
}
