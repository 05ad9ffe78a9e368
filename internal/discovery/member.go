package discovery

import (
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
)

// Member is what a node says of itself.
type Member struct {
	Name   string `json:"name"` // new in each process
	Shard  int    `json:"shard"`
	Shards int    `json:"shards"`
	Zone   string `json:"zone,omitempty"`
	RPC    string `json:"rpc"`
	URL    string `json:"url"`

	// Protocol is the version of the messages that it exchanges with other nodes.
	Protocol int `json:"protocol"`

	// Stores is the ids of its store. Only ZooKeeper is told them: see Directory.Claim.
	Stores []string `json:"-"`

	Releases []string `json:"releases"` // that it holds, oldest first
	Release  string   `json:"release"`  // the one that it runs requests on
	Ready    bool     `json:"ready"`    // it gives whole answers
	Away     string   `json:"away,omitempty"`

	// CannotLoad is the release that it last failed to load, until it loads one.
	CannotLoad string `json:"cannot_load,omitempty"`

	// Version grows with each change, so that late news is known for what it is.
	Version int64 `json:"version"`
}

// ServesWith reports whether two members of a cluster may call each other. Those that differ
// in protocol or shard count form groups of their own, each of which answers clients by itself.
func (m Member) ServesWith(other Member) bool {
	return m.Protocol == other.Protocol && m.Shards == other.Shards
}

// Why a member is away. It still answers for a while, but wants no calls.
const (
	Draining = "draining"
	Rolling  = "rolling"
	Failing  = "failing" // one of its tables cannot give right answers
)

// AnyShard leaves a member's shard to be chosen when it registers.
const AnyShard = -1

// Callable returns the members that a client should send requests to: those that are ready
// or, if none is, those that can still give partial answers or say what is wrong.
func Callable(members []Member) []Member {
	anyReady := slices.ContainsFunc(members, func(m Member) bool { return m.Ready })
	return slices.DeleteFunc(slices.Clone(members), func(m Member) bool { return anyReady && !m.Ready })
}

// Addresses returns where the members that are Callable listen.
func Addresses(members []Member) (addresses []string) {
	for _, m := range Callable(members) {
		addresses = append(addresses, m.RPC)
	}
	return addresses
}

// emptiestShard returns the shard with the fewest replicas. A member at the newcomer's
// own address is its dead predecessor, which does not count, and whose shard wins a tie.
func emptiestShard(newcomer Member, members map[string]Member) int {
	weights := make([]int, newcomer.Shards)
	for _, m := range members {
		switch {
		case !m.ServesWith(newcomer) || m.Shard < 0 || m.Shard >= m.Shards:
		case m.RPC == newcomer.RPC:
			weights[m.Shard]--
		case m.Away != Draining:
			weights[m.Shard] += 2
		}
	}
	return slices.Index(weights, slices.Min(weights))
}

var clusterName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$`)

// CheckName refuses what cannot name a cluster.
func CheckName(name string) error {
	if !clusterName.MatchString(name) {
		return fmt.Errorf(
			"%.200q cannot name a cluster: use up to 128 letters, digits, dots, hyphens and underscores", name)
	}
	return nil
}

// CheckServers refuses what is not a list of HOST:PORT.
func CheckServers(servers []string) error {
	if len(servers) == 0 {
		return errors.New("there must be at least one ZooKeeper server")
	}
	for _, server := range servers {
		if _, port, err := net.SplitHostPort(server); err != nil || !portNumber.MatchString(port) {
			return fmt.Errorf("%.200q is not HOST:PORT, such as 127.0.0.1:2181", server)
		}
	}
	return nil
}

var portNumber = regexp.MustCompile(`^[0-9]{1,5}$`)
