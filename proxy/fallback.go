package proxy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/trawl/trawl/engine/node"
	"github.com/trawl/trawl/internal/base/bit"
)

// CannotLoad implements node.Cluster.
func (ms *membership) CannotLoad(release string) {
	ms.roster.editOwn(func(self *node.Member) { self.CannotLoad = release })
}

// Fallback implements node.Cluster.
func (ms *membership) Fallback(release string) node.Fallback {
	return fallback(ms.roster.own().Name, ms.roster.list(), release)
}

func fallback(name string, members []node.Member, release string) node.Fallback {
	self, live := group(name, members)
	stuck := stuckShards(live, release)
	if len(stuck) == 0 {
		return node.Fallback{}
	}
	f := node.Fallback{Release: mostHeld(self, live, release)}
	if !slices.Contains(stuck, self.Shard) { // the replicas of such a shard keep trying
		f.Wait = fmt.Errorf("%w: shard %d cannot load release %s", node.ErrNotYet, stuck[0], release)
	}
	f.Unsettled = f.Release == "" && f.Wait == nil
	return f
}

// group finds a member by name, and all that serve with it and answer, itself included.
func group(name string, members []node.Member) (self node.Member, live []node.Member) {
	self = members[slices.IndexFunc(members, func(m node.Member) bool { return m.Name == name })]
	return self, slices.DeleteFunc(slices.Clone(members), func(m node.Member) bool {
		return !m.ServesWith(self.Member) || m.Unreachable
	})
}

// stuckShards lists the shards of which a replica has failed to load a release, and none holds it.
func stuckShards(members []node.Member, release string) (stuck []int) {
	for _, failed := range members {
		holds := func(m node.Member) bool { return m.Shard == failed.Shard && slices.Contains(m.Releases, release) }
		if failed.CannotLoad != "" && failed.CannotLoad == release && !slices.ContainsFunc(members, holds) {
			stuck = append(stuck, failed.Shard)
		}
	}
	return stuck
}

// mostHeld returns the release, other than one, that the most shards would hold if self did.
// Of equals, it prefers one that self holds already, and then the newest.
func mostHeld(self node.Member, members []node.Member, not string) string {
	shards := map[string]map[int]bool{}
	for _, m := range members {
		for _, release := range m.Releases {
			if shards[release] == nil {
				shards[release] = map[int]bool{self.Shard: true}
			}
			shards[release][m.Shard] = true
		}
	}
	delete(shards, not)
	if len(shards) == 0 {
		return ""
	}
	own := func(release string) int { return bit.Of(slices.Contains(self.Releases, release)) }
	return slices.MaxFunc(slices.Collect(maps.Keys(shards)), func(a, b string) int {
		return cmp.Or(len(shards[a])-len(shards[b]), own(a)-own(b), len(a)-len(b), cmp.Compare(a, b))
	})
}
