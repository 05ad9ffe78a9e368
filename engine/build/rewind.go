package build

import (
	"context"
	"errors"
	"reflect"

	"github.com/trawl/trawl/engine/internal/replay"
	"github.com/trawl/trawl/engine/internal/wal"
	"github.com/trawl/trawl/engine/store"
	"github.com/trawl/trawl/internal/config"
)

// rewind takes a table with no source back to before the snapshots that followed a rollback, if its schema
// changes again. They hold only what the restored schema could take of the updates.
func (j *tableJob) rewind(ctx context.Context) error {
	restored, from, to := j.last.Restored, j.last.Schema, j.next.Schema
	if to.Dim == 0 {
		to.Dim = from.Dim
	}
	if restored == nil || restored.Position.Equal(j.last.Position) || reflect.DeepEqual(from, to) {
		return nil
	}
	earlier := j.last
	earlier.Parts, earlier.Position = restored.Parts, restored.Position
	earlier.Schema.Dim = restored.Dim
	if err := checkReplayable(ctx, j.config, j.report.Name, j.last, earlier); err != nil {
		return j.guard.refuse("the snapshot of table %s lacks the fields that a rollback had taken away, and its "+
			"updates cannot be replayed: %v", j.report.Name, err)
	}
	j.last = earlier
	return nil
}

// checkReplayable looks for every update between an earlier entry of the table and its last.
func checkReplayable(ctx context.Context, cfg *config.Config, name string, last, earlier store.Table) error {
	at := last.Position
	page, err := wal.Unlocked(cfg.DataDir).Read(name, at)
	switch {
	case err != nil:
		return err
	case page.Lacks(at) || last.LogLostAt.UnixMicro() > earlier.Position.Stamp ||
		earlier.Position.Log != "" && earlier.Position.Log != page.Log:
		return errors.New("the update log that took them is not in this data_dir")
	case page.Trimmed > earlier.Position.After(page.Log):
		return errors.New("the update log has been trimmed")
	}
	return replay.CheckTopic(ctx, cfg, earlier)
}
