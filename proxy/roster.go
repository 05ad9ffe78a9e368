package proxy

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/trawl/trawl/engine/node"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/discovery"
	"github.com/trawl/trawl/internal/rpc/client"
)

// roster is what this server knows of the members, itself included. Each change makes new routes.
type roster struct {
	routes atomic.Pointer[routes]

	mu        sync.Mutex
	self      node.Member
	told      discovery.Member   // what the others were last told of this server
	members   map[string]*member // that serve with it, by name
	others    []discovery.Member // of other shard counts or protocols
	held      func() []string    // the node's releases
	stores    []string           // the ids of its store, once known
	directory *discovery.Directory
}

// member is another server that serves with this one. It is kept while ZooKeeper lists it or it answers.
type member struct {
	name, url string
	conn      *client.Conn
	wake      chan struct{}

	// Only the roster reads and writes these.
	state   node.Member
	listed  bool
	silence error // why it is unreachable
}

// beatSoon has the member sent a heartbeat out of turn.
func (m *member) beatSoon() {
	select {
	case m.wake <- struct{}{}:
	default:
	}
}

func newRoster(self discovery.Member) *roster {
	r := &roster{self: node.Member{Member: self}, members: map[string]*member{}}
	r.routes.Store(&routes{shard: self.Shard})
	return r
}

// join registers this server at its addresses. There are no routes before.
func (r *roster) join(rpcAt, httpAt string, held func() []string, o discovery.Options) *discovery.Directory {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.self.RPC, r.self.URL = rpcAt, httpAt
	r.held = held
	r.directory = discovery.Follow(o)
	r.directory.Claim(r.stores)
	r.directory.Register(r.self.Member)
	return r.directory
}

// claim says which store this server serves, before or after it joins.
func (r *roster) claim(stores []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stores = stores
	if r.directory != nil {
		r.directory.Claim(stores)
	}
}

// refusal says why this server is kept out of the cluster, or is nil.
func (r *roster) refusal() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.directory == nil {
		return nil
	}
	if err := r.directory.Err(); errors.Is(err, discovery.ErrOtherStore) {
		return fault.New(fault.Unavailable, "%v", err)
	}
	return nil
}

// own returns how this server stands.
func (r *roster) own() node.Member {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.self
}

// editOwn changes how this server stands, and takes note of the releases that it now holds.
func (r *roster) editOwn(edit func(self *node.Member)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	edit(&r.self)
	r.reroute()
}

// setListed takes ZooKeeper's list, and returns the newcomers that serve with this server.
func (r *roster) setListed(listed []discovery.Member) (newcomers []discovery.Member) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.others = nil
	for _, m := range r.members {
		m.listed = false
	}
	for _, entry := range listed {
		switch m := r.members[entry.Name]; {
		case entry.Name == r.self.Name:
		case !entry.ServesWith(r.self.Member):
			r.others = append(r.others, entry)
		case m == nil:
			newcomers = append(newcomers, entry)
		default:
			m.listed = true
			if entry.Version > m.state.Version {
				m.state.Member = entry
			}
		}
	}
	r.reroute()
	return newcomers
}

// add takes a newcomer, which gets no calls until it has answered a heartbeat.
func (r *roster) add(entry discovery.Member, conn *client.Conn) *member {
	m := &member{
		name: entry.Name, url: entry.URL, conn: conn, wake: make(chan struct{}, 1),
		state: node.Member{Member: entry, Unreachable: true}, listed: true,
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.members[m.name] = m
	return m
}

// hear takes what a member says of itself, in answer to this server or not.
func (r *roster) hear(heard node.Member, answer bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	m := r.members[heard.Name]
	if m == nil {
		return
	}
	news := heard.Version > m.state.Version || answer && m.state.Unreachable
	if heard.Version >= m.state.Version {
		m.state.Member = heard.Member
		m.state.Lag = heard.Lag
	}
	if answer {
		m.state.Unreachable = false
		m.silence = nil
	} else if m.state.Unreachable {
		m.beatSoon()
	}
	if news {
		r.reroute()
	}
}

// giveUpOn routes around a member. It returns how that stood before, and whether it is kept.
func (r *roster) giveUpOn(m *member, cause error) (before node.Member, kept bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	before = m.state
	m.state.Unreachable = true
	m.silence = cause
	if !m.listed {
		delete(r.members, m.name)
	}
	r.reroute()
	return before, m.listed
}

// reroute makes new routes and, if this server now stands differently, tells everyone.
func (r *roster) reroute() {
	if r.self.Shard == discovery.AnyShard || r.directory == nil {
		return
	}
	r.self.Releases = r.held()
	next := r.newRoutes()
	r.routes.Store(next)
	r.self.Release = next.release
	r.self.Ready = next.ready()
	if reflect.DeepEqual(r.self.Member, r.told) {
		return
	}
	r.self.Version++
	r.told = r.self.Member
	r.directory.Register(r.told)
	for _, m := range r.members {
		m.beatSoon()
	}
}

func (r *roster) newRoutes() *routes {
	next := &routes{shard: r.self.Shard, replicas: map[assignment]*replicas{}}
	for _, m := range r.members {
		if m.state.Unreachable {
			continue
		}
		for _, release := range m.state.Releases {
			at := assignment{release, m.state.Shard}
			if next.replicas[at] == nil {
				next.replicas[at] = new(replicas)
			}
			next.replicas[at].add(m, m.state.Away != "", m.state.Zone != r.self.Zone)
		}
	}
	next.release = next.best(r.self.Releases, r.self.Shards)
	if before := r.routes.Load(); before != nil {
		next.whole = before.whole
	}
	if r.self.Away != "" {
		next.unready = fault.New(fault.Unavailable, "the node is %s", r.self.Away)
	} else if lacking := next.lacking(next.release, r.self.Shards, false); len(lacking) > 0 {
		next.unready = errNoReplica(next.release, lacking...)
		if next.whole != "" { // a node that is starting must not take requests which others can answer whole
			next.unready = node.PartialError{Cause: next.unready}
		}
	}
	if next.ready() {
		next.whole = next.release
	}
	return next
}

func errNoReplica(release string, shards ...int) error {
	names := strconv.Itoa(shards[0])
	for _, shard := range shards[1:] {
		names += " or " + strconv.Itoa(shard)
	}
	return fault.New(fault.Unavailable, "no replica of shard %s is serving release %s", names, release)
}

// reachable returns the members that answer.
func (r *roster) reachable() (members []*member) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, m := range r.members {
		if !m.state.Unreachable {
			members = append(members, m)
		}
	}
	return members
}

// list returns every server of the cluster, this one too, by group and shard.
func (r *roster) list() []node.Member {
	r.mu.Lock()
	defer r.mu.Unlock()
	all := []node.Member{r.self}
	for _, m := range r.members {
		all = append(all, m.state)
	}
	for _, entry := range r.others {
		all = append(all, node.Member{Member: entry})
	}
	slices.SortFunc(all, func(a, b node.Member) int {
		return cmp.Or(a.Protocol-b.Protocol, a.Shards-b.Shards, a.Shard-b.Shard, cmp.Compare(a.Name, b.Name))
	})
	return all
}

// troubles has a sentence for ZooKeeper and for each member, if they do not answer.
func (r *roster) troubles() (troubles []string, joined bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.directory == nil {
		return nil, false
	}
	if err := r.directory.Err(); err != nil {
		troubles = append(troubles, err.Error())
	}
	for _, name := range slices.Sorted(maps.Keys(r.members)) {
		if silence := r.members[name].silence; silence != nil {
			troubles = append(troubles, fmt.Sprintf("member %s does not answer: %v", name, silence))
		}
	}
	return troubles, true
}
