package node

import (
	"slices"
	"sync/atomic"

	"github.com/trawl/trawl/engine/internal/invariants"
)

// viewSet holds the newest view of each release that the node has, and one pin on each.
// Readers take no lock.
type viewSet struct {
	keepsOld bool         // in a cluster, a release that is left behind stays until it is dropped
	whyEmpty func() error // says why there is no current view
	refs     *refCount

	mu      invariants.Mutex        // held to store either of these
	current atomic.Pointer[View]    // nil until a release serves
	kept    atomic.Pointer[[]*View] // of earlier releases, oldest first; replaced, never changed
}

// pin returns the current view, which the caller must unpin.
func (s *viewSet) pin() (*View, error) {
	for {
		v := s.current.Load()
		if v == nil {
			return nil, s.whyEmpty()
		}
		if v.tryPin() {
			return v, nil
		}
	}
}

// pinRelease is pin for a release by name. It returns nil if that is not held.
func (s *viewSet) pinRelease(name string) *View {
	for {
		v := s.find(name)
		if v == nil || v.tryPin() {
			return v
		}
	}
}

func (s *viewSet) find(name string) *View {
	if v := s.current.Load(); v == nil || v.Release() == name {
		return v
	}
	for _, v := range s.keptViews() {
		if v.Release() == name {
			return v
		}
	}
	return nil
}

// currentRelease returns an empty release, numbered 0, until one serves.
func (s *viewSet) currentRelease() *release {
	if v := s.current.Load(); v != nil {
		return v.release
	}
	return noRelease()
}

func (s *viewSet) keptViews() []*View {
	if kept := s.kept.Load(); kept != nil {
		return *kept
	}
	return nil
}

func (s *viewSet) allLocked() []*View {
	s.mu.AssertHeld()
	if current := s.current.Load(); current != nil {
		return append(slices.Clone(s.keptViews()), current)
	}
	return nil
}

// names names the releases, oldest first.
func (s *viewSet) names() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	names := []string{}
	for _, v := range s.allLocked() {
		names = append(names, v.Release())
	}
	return names
}

// publishTable shows the state of a table, which the caller has locked, in every release
// that has the table. One that is still catching up is in none.
func (s *viewSet) publishTable(t *liveTable) {
	t.mu.AssertHeld()
	if !t.withheld {
		s.publishTables(t)
	}
}

// publishTables is publishTable for several at once.
func (s *viewSet) publishTables(tables ...*liveTable) {
	var replaced []*View
	s.mu.Lock()
	kept := slices.Clone(s.keptViews())
	for i, old := range kept {
		if slices.ContainsFunc(tables, old.release.has) {
			kept[i] = newView(s.refs, old.release, old, tables...)
			replaced = append(replaced, old)
		}
	}
	s.kept.Store(&kept)
	if old := s.current.Load(); old != nil && slices.ContainsFunc(tables, old.release.has) {
		s.current.Store(newView(s.refs, old.release, old, tables...))
		replaced = append(replaced, old)
	}
	s.mu.Unlock()
	for _, old := range replaced {
		old.Unpin()
	}
}

// publishRelease makes a release the current one. The caller has locked the changed
// tables; the others are as in the current view.
func (s *viewSet) publishRelease(next *release, changed []*liveTable) {
	for _, t := range changed {
		t.mu.AssertHeld()
	}
	s.mu.Lock()
	old := s.current.Load()
	keep := old != nil && s.keepsOld && old.release.manifest != next.manifest
	if keep { // first, so that pinRelease always finds it
		s.kept.Store(new(append(slices.Clone(s.keptViews()), old)))
	}
	s.current.Store(newView(s.refs, next, old, changed...))
	s.mu.Unlock()
	if old != nil && !keep {
		old.Unpin()
	}
}

// dropKept frees a release other than the current one.
func (s *viewSet) dropKept(name string) {
	s.drop(func(v *View) bool { return v.Release() == name && v != s.current.Load() }, noRelease())
}

// dropAllBut frees every release, but leaves the tables of one open.
func (s *viewSet) dropAllBut(spared *release) { s.drop(func(*View) bool { return true }, spared) }

// drop unpins the unwanted views, and closes the tables that are neither spared nor in another view.
func (s *viewSet) drop(unwanted func(*View) bool, spared *release) {
	var dropped, kept []*View
	inUse := map[*liveTable]bool{}
	s.mu.Lock()
	current := s.current.Load()
	for _, v := range s.allLocked() {
		stays := !unwanted(v)
		for _, t := range v.release.tables {
			inUse[t] = inUse[t] || stays
		}
		if !stays {
			dropped = append(dropped, v)
		} else if v != current {
			kept = append(kept, v)
		}
	}
	s.kept.Store(&kept)
	if slices.Contains(dropped, current) {
		s.current.Store(nil)
	}
	s.mu.Unlock()
	for t, used := range inUse {
		if !used && !spared.has(t) {
			t.close()
		}
	}
	for _, v := range dropped {
		v.Unpin()
	}
}
