package node

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/trawl/trawl/engine/internal/datadir"
	"github.com/trawl/trawl/engine/store"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/config"
)

// Purpose is what a command does with a data_dir, and so how sure it must be to have the right one.
type Purpose uint8

const (
	// Reading needs a data_dir that is no other store's.
	Reading Purpose = iota

	// Comparing reads the updates of any data_dir, as a trial store is compared with the live one.
	Comparing

	// Verifying also needs the data_dir that the node uses, if any does.
	Verifying

	// Exporting also needs the update log that the release was made from.
	Exporting

	// Writing adds to the log, or publishes what it holds.
	Writing
)

// CheckDataDir refuses a data_dir that does not suit a command, given its options and a release of the store.
func CheckDataDir(ctx context.Context, o *Options, s *store.Store, release *store.Manifest) error {
	if o.Purpose == Comparing {
		return nil
	}
	dir, err := datadir.Inspect(ctx, o.Config, s, release)
	if err != nil {
		return err
	}
	if err := dir.CheckStore(); err != nil || o.Purpose == Reading || !usesLog(o.Config, release, o.Only) {
		return err
	}
	if _, err := os.Stat(o.Config.DataDir); o.NamedDataDir && errors.Is(err, fs.ErrNotExist) {
		return dir.ErrUnused()
	}
	if err := dir.CheckUsed(ctx, o.Purpose != Verifying); err != nil || o.Purpose != Writing {
		return err
	}
	return dir.ClaimToWrite()
}

// usesLog reports whether the one table named, or else any, takes its updates through the local log.
func usesLog(cfg *config.Config, release *store.Manifest, only string) bool {
	for name, t := range release.Tables {
		if cfg.Cluster == nil && t.Topic == "" && release.Selects(only, name) {
			return true
		}
	}
	return false
}

// refuseForeignDataDir keeps a node from holding the data_dir of another store. If the
// store does not answer soon, the loader finds out later.
func refuseForeignDataDir(ctx context.Context, cfg *config.Config, s *store.Store) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	if release, err := s.Current(ctx); err == nil {
		if dir, err := datadir.Inspect(ctx, cfg, s, release); err == nil {
			return dir.CheckStore()
		}
	}
	return nil
}

// admit refuses a release of another store than the node's, and ties the data_dir to the first.
func (l *loader) admit(ctx context.Context, release *store.Manifest) error {
	l.mu.AssertHeld()
	if l.options.Role == OneShot {
		return CheckDataDir(ctx, l.options, l.store, release)
	}
	if release.StoreID() == l.identity.String() {
		return nil
	}
	dir, err := datadir.Inspect(ctx, l.options.Config, l.store, release)
	if err != nil {
		return err
	}
	if l.identity != nil && !l.identity.Matches(dir.Identity()) {
		return fault.Bad("it is of another store (%s) than the one that this node serves (%s): put that back, "+
			"or start the node with a new data_dir", dir.Identity(), l.identity)
	}
	if err := dir.CheckStore(); err != nil {
		return err
	}
	l.identity = dir.Identity()
	err = dir.Claim(true)
	if cluster := l.options.Cluster; cluster != nil {
		cluster.Identify(l.identity)
	} else {
		err = errors.Join(err, l.store.MarkServed(ctx))
	}
	if err != nil { // no reason to serve nothing
		l.logger.Warn("commands may not notice when they are given another data_dir than this node's", "error", err)
	}
	return nil
}
