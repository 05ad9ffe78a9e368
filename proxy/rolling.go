package proxy

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/trawl/trawl/engine/node"
	"github.com/trawl/trawl/internal/discovery"
)

// StepOut implements node.Cluster, with no lock across the cluster. This server says that it
// is rolling, and only then looks at the others' answers: of two that step out at once, at
// least one sees the other.
func (ms *membership) StepOut(ctx context.Context) error {
	name := ms.roster.own().Name
	if err := maySpare(name, ms.roster.list()); err != nil {
		return err
	}
	ms.roster.editOwn(func(self *node.Member) {
		if !leaving(*self) {
			self.Away = discovery.Rolling
		}
	})
	answered := ms.heartbeats.beatAll(ctx)
	members := ms.roster.list()
	for i := range members {
		if m := &members[i]; m.Name != name && !answered[m.Name] && !leaving(*m) {
			m.Away = discovery.Draining // it cannot be counted on
		}
	}
	pause := ms.settings.Drain
	err := maySpare(name, members)
	if err != nil {
		ms.roster.editOwn(stepIn)
		pause = rand.N(heartbeatEvery) // so that two do not meet again
	}
	select {
	case <-time.After(pause):
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// leaving is false for a member that is failing: if all are, it may take a swap to mend them.
func leaving(m node.Member) bool { return m.Away == discovery.Draining || m.Away == discovery.Rolling }

func stepIn(self *node.Member) {
	if self.Away == discovery.Rolling {
		self.Away = ""
	}
}

// maySpare lets one replica of a shard roll at a time, and none without which no release
// would be whole. That holds the last one back until every shard has the new release.
func maySpare(name string, members []node.Member) error {
	self, live := group(name, members)
	stranded := len(stuckShards(live, self.Release)) > 0 // and so of no use until it has gone back
	staying := slices.DeleteFunc(slices.Clone(live), func(m node.Member) bool { return m.Name == name || leaving(m) })
	sibling := func(m node.Member) bool { return m.Shard == self.Shard && m.Name != name }
	spare := func(m node.Member) bool { return sibling(m) && len(m.Releases) > 0 }
	keepsOld := func(m node.Member) bool { return sibling(m) && slices.Contains(m.Releases, self.Release) }
	switch {
	case self.Away == discovery.Draining:
		return fmt.Errorf("%w: this node is draining", node.ErrNotYet)
	case slices.ContainsFunc(live, func(m node.Member) bool { return sibling(m) && m.Away == discovery.Rolling }):
		return fmt.Errorf("%w: another replica of shard %d is rolling", node.ErrNotYet, self.Shard)
	case !stranded && !slices.ContainsFunc(staying, spare):
		return fmt.Errorf("%w of shard %d", node.ErrNoSpare, self.Shard)
	case holdWhole(live, self.Shards) && !holdWhole(staying, self.Shards),
		// A shard that is down may return unable to load the new release, and then needs one to fall back on.
		!stranded && !holdEveryShard(live, self.Shards) && !slices.ContainsFunc(staying, keepsOld):
		return fmt.Errorf("%w: this replica is held back until every shard has the new release", node.ErrNotYet)
	}
	return nil
}

// holdWhole reports whether some members have every shard of some release.
func holdWhole(members []node.Member, shards int) bool {
	held, counts := map[assignment]bool{}, map[string]int{}
	for _, m := range members {
		for _, release := range m.Releases {
			if at := (assignment{release, m.Shard}); !held[at] {
				held[at] = true
				counts[release]++
				if counts[release] == shards {
					return true
				}
			}
		}
	}
	return false
}

// holdEveryShard reports whether some members have every shard, be it of different releases.
func holdEveryShard(members []node.Member, shards int) bool {
	held := map[int]bool{}
	for _, m := range members {
		if len(m.Releases) > 0 {
			held[m.Shard] = true
		}
	}
	return len(held) == shards
}
