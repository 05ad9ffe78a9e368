package build

import (
	"context"
	"fmt"
	"time"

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
}

// GC removes old releases, and then the records of the local log that no remaining
// release, nor a rebuild from one, would replay.
func GC(ctx context.Context, cfg *config.Config, now time.Time) (*Collected, error) {
	s, err := store.Open(ctx, cfg.Store, cfg.DataDir)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	done, err := s.GC(ctx, now)
	if err != nil {
		return nil, err
	}
	positions := map[string][]position.Position{}
	for _, m := range done.Kept {
		for name, t := range m.Tables {
			positions[name] = append(positions[name], t.Position)
			if t.Sourced {
				positions[name] = append(positions[name], t.BuiltAt)
			}
		}
	}
	records, err := wal.Trim(ctx, cfg.DataDir, positions)
	if err != nil {
		return nil, fmt.Errorf("trimming the update log: %w", err)
	}
	return &Collected{len(done.Releases), done.Objects, done.Bytes, records, len(done.Kept)}, nil
}
