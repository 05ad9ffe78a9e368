package discovery

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

// ErrOtherStore is why a node may not join a cluster whose members serve another store.
var ErrOtherStore = errors.New("its members serve another store")

// Claim says by which ids the store of the registered member is known. The member is then listed only if
// all others have one of those ids or none, so that no client or member ever calls it by mistake.
func (d *Directory) Claim(stores []string) {
	d.mu.Lock()
	d.stores = stores
	d.mu.Unlock()
	d.rouse()
}

// claims reports whether the member has a store that it has yet to be admitted with.
func (s *session) claims(self Member) bool { return self.Stores != nil && !s.directory.admitted }

// checkStore refuses a newcomer whose store is not that of the members, those that are awaited after an outage included.
func (s *session) checkStore(self Member) error {
	own := func(id string) bool { return slices.Contains(self.Stores, id) }
	for _, members := range []map[string]Member{s.members, s.awaited} {
		for _, m := range members {
			if m.Name != self.Name && len(m.Stores) > 0 && !slices.ContainsFunc(m.Stores, own) {
				return fmt.Errorf("this node stays out of the cluster %s, as %w (%s, not %s): give it another "+
					"cluster.name or the right store, and restart it",
					s.directory.options.Cluster, ErrOtherStore, m.Stores[0], self.Stores[0])
			}
		}
	}
	return nil
}

// givesUp reports whether the members that keep this one out have outlived their sessions, and so are not
// just left over. To try on would be to take their place the next time that they all restart.
func (d *Directory) givesUp(err error) bool {
	if !errors.Is(err, ErrOtherStore) {
		return false
	}
	if d.refusedAt.IsZero() {
		d.refusedAt = time.Now()
	}
	return time.Since(d.refusedAt) > 3*d.options.SessionTimeout
}
