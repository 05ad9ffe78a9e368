package proxy

import (
	"slices"

	"github.com/trawl/trawl/internal/base/bit"
	"github.com/trawl/trawl/internal/rpc/client"
)

// routes is whom to call for what. It never changes, so requests read it with no lock.
type routes struct {
	shard    int
	release  string // that requests run on; empty if there is none
	replicas map[assignment]*replicas
	unready  error
	whole    string // the release on which the node was last ready; empty if it never was
}

// assignment is one shard of one release.
type assignment struct {
	release string
	shard   int
}

// replicas is the reachable members that hold an assignment, as they stood when the routes were made.
type replicas struct {
	members []*member
	ranked  []client.Replica // the same members
	staying bool             // not all are away
}

func (rs *replicas) add(m *member, away, otherZone bool) {
	rs.members = append(rs.members, m)
	rs.ranked = append(rs.ranked, client.Replica{Conn: m.conn, Rank: 2*bit.Of(away) + bit.Of(otherZone)})
	rs.staying = rs.staying || !away
}

// choose returns the replica to call. There must be another than not, which may be nil.
func (rs *replicas) choose(not *client.Conn) *member {
	return rs.members[client.Choose(rs.ranked, not)]
}

// chooseWith is choose for a first attempt, which goes to a favourite unless that would be unwise.
func (rs *replicas) chooseWith(favourite *member) *member {
	best := client.Choose(rs.ranked, nil)
	if i := slices.Index(rs.members, favourite); i >= 0 && client.Favour(rs.ranked[i], rs.ranked[best]) {
		return favourite
	}
	return rs.members[best]
}

// has reports whether a member can be called for an assignment.
func (r *routes) has(at assignment, m *member) bool {
	return r.replicas[at] != nil && slices.Contains(r.replicas[at].members, m)
}

func (r *routes) ready() bool { return r.release != "" && r.unready == nil }

// lacking lists the other shards that have no replica of a release.
func (r *routes) lacking(release string, shards int, countAway bool) (lacking []int) {
	for shard := range shards {
		rs := r.replicas[assignment{release, shard}]
		held := rs != nil && (countAway || rs.staying)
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
