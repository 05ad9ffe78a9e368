package build

import (
	"context"
	"fmt"
	"time"

	"github.com/trawl/trawl/engine/internal/datadir"
	"github.com/trawl/trawl/engine/internal/position"
	"github.com/trawl/trawl/engine/internal/wal"
	"github.com/trawl/trawl/engine/store"
	"github.com/trawl/trawl/internal/config"
)

// Collected is what GC removed, and how many releases it kept.
type Collected struct {
	Releases   int   `json:"releases"`
	Objects    int   `json:"objects"`
	Bytes      int64 `json:"bytes"`
	LogRecords int   `json:"log_records"`
	Kept       int   `json:"kept"`

	Warning string `json:"warning,omitempty"`
}

// GC removes old releases, and then the records of the local log that no remaining
// release, nor a rebuild from one, would replay.
func GC(ctx context.Context, cfg *config.Config, now time.Time) (*Collected, error) {
	s, err := store.Open(ctx, cfg.Store, cfg.DataDir)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	unproven, err := checkDataDir(ctx, cfg, s)
	if err != nil {
		return nil, err
	}
	done, err := s.GC(ctx, now)
	if err != nil {
		return nil, err
	}
	collected := &Collected{Releases: len(done.Releases), Objects: done.Objects, Bytes: done.Bytes, Kept: len(done.Kept)}
	if unproven {
		collected.Warning = fmt.Sprintf("the update log in %s was not trimmed: it may be another store's, "+
			"until a node of this store has started there", cfg.DataDir)
		return collected, nil
	}
	positions := map[string][]position.Position{}
	for _, m := range done.Kept {
		for name, t := range m.Tables {
			positions[name] = append(positions[name], t.Position)
			if t.Restored != nil {
				positions[name] = append(positions[name], t.Restored.Position)
			}
			if t.Sourced {
				positions[name] = append(positions[name], t.RebuildsFrom())
			}
		}
	}
	ends, err := wal.Unlocked(cfg.DataDir).Ends()
	if err != nil {
		return nil, fmt.Errorf("trimming the update log: %w", err)
	}
	for name := range ends {
		// Younger records may be of a table that was added a moment ago.
		if positions[name] == nil && len(done.Kept) > 0 {
			positions[name] = []position.Position{{AsOf: now.Add(-store.KeepFor)}}
		}
	}
	collected.LogRecords, err = wal.Trim(ctx, cfg.DataDir, positions)
	if err != nil {
		return nil, fmt.Errorf("trimming the update log: %w", err)
	}
	return collected, nil
}

// checkDataDir refuses the data_dir of another store, and reports whether its log might be one's.
func checkDataDir(ctx context.Context, cfg *config.Config, s *store.Store) (unproven bool, err error) {
	current, err := s.Current(ctx)
	if err != nil {
		return false, fmt.Errorf("gc cannot tell what a release that it keeps needs: %w", err)
	}
	dir, err := datadir.Inspect(ctx, cfg, s, current)
	if err != nil {
		return false, err
	}
	if err := dir.CheckStore(); err != nil {
		return false, err
	}
	if err := dir.CheckNotCopy(); err != nil {
		return false, err
	}
	return dir.Unproven()
}
