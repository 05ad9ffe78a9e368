package node

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trawl/trawl/engine/internal/wal"
	"github.com/trawl/trawl/index"
	"github.com/trawl/trawl/internal/table"
)

// VerifyDataDir reports the damage in the update log and the checkpoints. A node may be running.
func VerifyDataDir(ctx context.Context, dataDir string) error {
	failures, cs := []error{wal.Verify(ctx, dataDir)}, newCheckpoints(dataDir)
	err := filepath.WalkDir(cs.dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == scratchFolder {
			return fs.SkipDir
		} else if err == nil {
			err = cs.verify(ctx, path, entry)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) && ctx.Err() == nil { // a fold may sweep any of them
			failures = append(failures, fmt.Errorf("%w; a checkpoint is only a cache, so it can be removed", err))
		}
		return ctx.Err()
	})
	return errors.Join(append(failures, err)...)
}

func (cs *checkpoints) verify(ctx context.Context, path string, entry fs.DirEntry) error {
	if dir := filepath.Dir(path); checkpointName.MatchString(entry.Name()) && (isOwn(dir, entry) || hasParts(dir)) {
		_, err := cs.read(filepath.Base(dir), strings.TrimSuffix(entry.Name(), ".json"))
		return err
	}
	checksum := strings.TrimSuffix(entry.Name(), ".trawl")
	info, err := entry.Info()
	if err != nil || !partName.MatchString(entry.Name()) {
		return err
	}
	return index.Verify(ctx, table.Part{Path: path, Bytes: info.Size(), Checksum: checksum})
}

// hasParts tells a folder of checkpoints, in which one may be damaged past recognition, from somebody else's.
func hasParts(dir string) bool {
	files, _ := listIfThere(dir)
	return slices.ContainsFunc(files, func(f fs.DirEntry) bool { return partName.MatchString(f.Name()) })
}
