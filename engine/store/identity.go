package store

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
)

const (
	// derivedPrefix starts the id of a release that was published with none.
	derivedPrefix = "v1-"

	// mostIDs keeps an Identity small enough for ZooKeeper.
	mostIDs = 64

	// servedName is an empty file, which says that some node keeps an update log for the store.
	servedName = "served"
)

// Identity is the ids that a store is known by, the current one first. It is empty until the first release.
//
// A store gets one id with that release, and keeps it. But releases of format 1 carry none, so each stands
// for one of its own, and the first release of a later format takes over that of the release before it.
type Identity []string

// Matches reports whether two identities are those of one store.
func (id Identity) Matches(other Identity) bool {
	return slices.ContainsFunc(id, func(one string) bool { return slices.Contains(other, one) })
}

// Derived reports whether the store was begun by a version that gave it no id.
func (id Identity) Derived() bool { return len(id) > 0 && strings.HasPrefix(id[0], derivedPrefix) }

// String returns the current id.
func (id Identity) String() string {
	if len(id) == 0 {
		return "none"
	}
	return id[0]
}

// StoreID returns the id of the store that a release was read from.
func (m *Manifest) StoreID() string {
	if m.Store != "" || m.Release == 0 {
		return m.Store
	}
	return fmt.Sprintf("%s%.12x", derivedPrefix, sha256.Sum256(fmt.Append(nil, m.Release, m.Created.UnixNano())))
}

// Identity returns the identity of the store, given one of its releases.
func (s *Store) Identity(ctx context.Context, m *Manifest) (Identity, error) {
	if m.Release == 0 {
		return nil, nil
	}
	id := Identity{m.StoreID()}
	if !id.Derived() {
		return id, nil
	}
	numbers, err := s.Releases(ctx)
	if err != nil {
		return nil, err
	}
	var earlier Identity
	for _, n := range numbers {
		old, err := s.Read(ctx, n)
		if err != nil { // damaged, or just removed by gc
			continue
		}
		if old.StoreID() != id[0] {
			earlier = append(earlier, old.StoreID())
		}
		if old.Store != "" {
			break
		}
	}
	return append(id, earlier[max(0, len(earlier)-mostIDs):]...), ctx.Err()
}

// Fingerprint tells a release from another of the same number. It reads only the checksum
// with which a manifest starts.
func (s *Store) Fingerprint(ctx context.Context, release int) (string, error) {
	const length = 128
	r, err := s.files.open(ctx, manifestName(release))
	if err != nil {
		return "", err
	}
	defer r.Close()
	start, err := io.ReadAll(io.LimitReader(r, length))
	return string(start), err
}

// MarkServed notes that a node keeps an update log for the store.
func (s *Store) MarkServed(ctx context.Context) error {
	if served, err := s.Served(ctx); served || err != nil {
		return err
	}
	if err := s.files.create(ctx, servedName, nil); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// Served reports whether MarkServed was ever called.
func (s *Store) Served(ctx context.Context) (bool, error) { return s.files.exists(ctx, servedName) }
