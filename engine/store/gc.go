package store

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/trawl/trawl/internal/base/fault"
)

// What GC keeps.
const (
	KeepReleases = 5
	KeepFor      = 24 * time.Hour
)

// Collected is what GC did.
type Collected struct {
	Releases []int       // removed
	Objects  int         // removed
	Bytes    int64       // of those objects
	Kept     []*Manifest // oldest first
}

// GC removes what was written more than KeepFor before now, except for the newest
// KeepReleases releases and the objects that any remaining release needs.
func (s *Store) GC(ctx context.Context, now time.Time) (*Collected, error) {
	done := new(Collected)
	c := collection{store: s, cutoff: now.Add(-KeepFor), done: done}
	for {
		before := len(done.Releases) + done.Objects
		err := s.files.hold(ctx, collector, c.run)
		if err == nil {
			return done, s.TrimCache(ctx, c.cutoff, done.Kept...)
		}
		// A lease on a bucket may run out before the work does.
		if !errors.Is(err, context.DeadlineExceeded) || before == len(done.Releases)+done.Objects {
			return nil, err
		}
	}
}

// collection is one gc. It runs while no publisher does.
type collection struct {
	store  *Store
	cutoff time.Time
	done   *Collected
}

func (c collection) run(ctx context.Context) error {
	if err := c.dropReleases(ctx); err != nil {
		return err
	}
	if len(c.done.Kept) == 0 {
		return c.checkEmpty(ctx)
	}
	// An object that is younger than every release may belong to one that is still being restored.
	cutoff := c.cutoff
	if newest := c.done.Kept[len(c.done.Kept)-1].Created; newest.Before(cutoff) {
		cutoff = newest
	}
	return sweep(ctx, c.store.files, objectsDir, cutoff, c.done)
}

func (c collection) checkEmpty(ctx context.Context) error {
	objects, err := c.store.files.list(ctx, objectsDir)
	if len(objects) > 0 {
		return fault.Bad("the store has objects but no release, as during a restore or a first build, " +
			"so gc cannot tell which are needed and removed nothing")
	}
	return err
}

// dropReleases removes the oldest first and leaves no gap, which Latest relies on.
func (c collection) dropReleases(ctx context.Context) error {
	files, err := c.store.files.list(ctx, releasesDir)
	if err != nil {
		return err
	}
	var numbers []int
	old := 0
	for _, f := range files { // in name order, which is the order of their numbers
		if n, ok := releaseNumber(f.name); ok {
			if old == len(numbers) && f.modified.Before(c.cutoff) {
				old++
			}
			numbers = append(numbers, n)
		}
	}
	old = max(0, min(old, len(numbers)-KeepReleases))
	c.done.Kept = nil
	for _, n := range numbers[old:] {
		m, err := c.store.Read(ctx, n)
		if err != nil {
			return fmt.Errorf("gc cannot tell what a release that it keeps needs: %w", err)
		}
		c.done.Kept = append(c.done.Kept, m)
	}
	for _, n := range numbers[:old] {
		if err := c.store.files.remove(ctx, manifestName(n)); err != nil {
			return err
		}
		c.done.Releases = append(c.done.Releases, n)
	}
	return nil
}

// ownNames says which files of a folder are Trawl's.
var ownNames = map[string]*regexp.Regexp{objectsDir: digestPattern, scratchDir: scratchPattern}

// sweep removes Trawl's old files of a folder that no kept release needs.
func sweep(ctx context.Context, from backend, dir string, cutoff time.Time, done *Collected) error {
	needed := map[string]bool{}
	for _, m := range done.Kept {
		for _, object := range m.Objects() {
			needed[object.SHA256] = true
		}
	}
	files, err := from.list(ctx, dir)
	if err != nil {
		return err
	}
	for _, f := range files {
		if !ownNames[dir].MatchString(f.name) || needed[f.name] || !f.modified.Before(cutoff) {
			continue
		}
		if err := from.remove(ctx, dir+"/"+f.name); err != nil {
			return err
		}
		done.Objects++
		done.Bytes += f.bytes
	}
	return nil
}

// TrimCache removes this machine's copies of a bucket's objects that were fetched
// before cutoff and that none of the given releases needs, and the scratch files that
// interrupted commands left a day ago. A file that is mapped stays readable.
func (s *Store) TrimCache(ctx context.Context, cutoff time.Time, keep ...*Manifest) error {
	err := sweep(ctx, s.local, scratchDir, time.Now().Add(-KeepFor), new(Collected))
	if err != nil || !s.remote {
		return err
	}
	return sweep(ctx, s.local, objectsDir, cutoff, &Collected{Kept: keep})
}
