package store

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
)

// ErrConflict marks a change to something that another publisher has changed meanwhile.
var ErrConflict = errors.New("nothing was published; run the command again")

// Guard may refuse to let next follow current, or else give it a numbering.
type Guard func(current, next *Manifest) error

// Publish makes the next release from want, a changed clone of base. If others have
// published since base, it makes the same changes to their release, or fails with
// ErrConflict. The guard, unless nil, sees each attempt.
func (s *Store) Publish(ctx context.Context, base, want *Manifest, guard Guard) (*Manifest, error) {
	for current := base; ; {
		next, err := rebase(base, want, current)
		if err == nil && guard != nil {
			err = guard(current, next)
		}
		if err != nil {
			return nil, err
		}
		err = s.files.hold(ctx, publisher, func(ctx context.Context) error { return s.append(ctx, current, next) })
		if err == nil {
			return next, nil
		} else if !errors.Is(err, fs.ErrExist) {
			return nil, fmt.Errorf("publishing release %d: %w", next.Release, err)
		}
		numbered := *want // which spares the next attempt that work, if it has the same tables
		numbered.Numbering, want = next.Numbering, &numbered
		current, err = s.Current(ctx)
		if err != nil {
			return nil, err
		}
	}
}

func rebase(base, want, current *Manifest) (*Manifest, error) {
	if base.Store != "" && base.Store != current.StoreID() {
		return nil, fmt.Errorf("the store was replaced by another meanwhile: %w", ErrConflict)
	}
	theirs, unlike := current.Changes(base), want.Changes(current)
	clashes := slices.DeleteFunc(want.Changes(base), func(name string) bool {
		return !slices.Contains(theirs, name) || !slices.Contains(unlike, name)
	})
	if len(clashes) > 0 {
		return nil, fmt.Errorf("%s changed meanwhile (the release was %d and is now %d): %w",
			strings.Join(clashes, ", "), base.Release, current.Release, ErrConflict)
	}
	next := current.Clone()
	next.Store = cmp.Or(current.StoreID(), uuid.NewString())
	next.Release = current.Release + 1
	next.Created = time.Now().UTC()
	next.Cause = want.Cause
	next.Restores = want.Restores
	applyChanges(next.Tables, base.Tables, want.Tables)
	keepHistories(current, next)
	keepDropped(current, next)
	applyChanges(next.DAGs, base.DAGs, want.DAGs)
	applyChanges(next.Models, base.Models, want.Models)
	applyChanges(next.Experiments, base.Experiments, want.Experiments)
	applyChanges(next.Aliases, base.Aliases, want.Aliases)
	next.Numbering = nil
	for _, numbering := range []Numbering{current.Numbering, want.Numbering} {
		if numbering.fits(next) {
			next.Numbering = numbering
		}
	}
	return next, next.validate()
}

// applyChanges applies to into the changes that lead from base to want.
func applyChanges[V any](into, base, want map[string]V) {
	for _, name := range changed("", base, want) {
		if entry, kept := want[name]; kept {
			into[name] = entry
		} else {
			delete(into, name)
		}
	}
}

// append creates the manifest of next, or fails with fs.ErrExist if current is not
// current. No gc runs meanwhile, so the objects that it finds stay.
func (s *Store) append(ctx context.Context, current, next *Manifest) error {
	// Being absent is not enough for a number that gc has freed.
	if latest, err := s.Latest(ctx); err != nil {
		return err
	} else if latest != current.Release {
		return fs.ErrExist
	}
	if stored, err := s.Read(ctx, current.Release); err == nil && stored.Store != "" && stored.Store != next.Store {
		return fs.ErrExist // the same number, in another store
	}
	if err := checkKept(ctx, s.files, current, next); err != nil {
		return err
	}
	data, err := encode(next)
	if err != nil {
		return err
	}
	name := manifestName(next.Release)
	err = s.files.create(ctx, name, data)
	if err == nil || !s.remote {
		return err
	}
	// If S3's answer was lost, the client's retry met our own manifest.
	if stored, readErr := readFile(ctx, s.files, name); readErr == nil && bytes.Equal(stored, data) {
		return nil
	}
	return err
}

// checkKept looks for what next needs and current does not protect from gc. That
// includes a restored release, since the update log is kept as far back as it is.
func checkKept(ctx context.Context, files backend, current, next *Manifest) error {
	var needed []string
	if next.Restores > 0 {
		needed = append(needed, manifestName(next.Restores))
	}
	inUse := current.Objects()
	for _, object := range next.Objects() {
		if !slices.Contains(inUse, object) {
			needed = append(needed, object.Name())
		}
	}
	for _, name := range needed {
		if found, err := files.exists(ctx, name); err != nil {
			return err
		} else if !found {
			return fmt.Errorf("%s is no longer in the store", name)
		}
	}
	return nil
}
