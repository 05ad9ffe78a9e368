package node

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// The default data_dir is a name that projects use too, so only files of these names are ever removed.
var (
	checkpointName = regexp.MustCompile(`^[0-9a-f]{32}\.json$`)
	partName       = regexp.MustCompile(`^[0-9a-f]{64}\.trawl$`)
	draftName      = regexp.MustCompile(`^\.[0-9a-f]{32}\.json[0-9]+$`) // as renameio names them
	scratchName    = regexp.MustCompile(`^trawl-fold-[0-9]+$`)
)

// sweep keeps a checkpoint and the newest of another base, which a rollback may want.
func (cs *checkpoints) sweep(name string, current *checkpoint) error {
	files, err := os.ReadDir(filepath.Join(cs.dir, name))
	if err != nil {
		return err
	}
	kept := []*checkpoint{current}
	var newest time.Time
	for _, file := range files {
		base, isCheckpoint := strings.CutSuffix(file.Name(), ".json")
		info, err := file.Info()
		if err != nil || !isCheckpoint || base == current.Base || !info.ModTime().After(newest) {
			continue
		}
		if other, _ := cs.read(name, base); other != nil { // a damaged one is swept
			kept = append(kept[:1], other)
			newest = info.ModTime()
		}
	}
	var needed []string
	for _, c := range kept {
		needed = append(needed, filepath.Base(cs.path(name, c.Base)))
		for _, part := range c.files() {
			needed = append(needed, filepath.Base(cs.partPath(name, *part)))
		}
	}
	return cs.removeOwn(name, needed)
}

// keepTables removes the checkpoints of every other table.
func (cs *checkpoints) keepTables(names []string) error {
	cs.writing.Lock()
	defer cs.writing.Unlock()
	folders, err := listIfThere(cs.dir)
	for _, folder := range folders {
		if folder.IsDir() && !slices.Contains(names, folder.Name()) {
			err = errors.Join(err, cs.removeOwn(folder.Name(), nil))
		}
	}
	return err
}

// removeOwn removes a table's checkpoints and their parts, but for some, and the folder if that empties it.
func (cs *checkpoints) removeOwn(name string, keep []string) error {
	dir := filepath.Join(cs.dir, name)
	files, err := listIfThere(dir)
	removed := 0
	for _, file := range files {
		if !slices.Contains(keep, file.Name()) && isOwn(dir, file) {
			err = errors.Join(err, os.Remove(filepath.Join(dir, file.Name())))
			removed++
		}
	}
	if err == nil && removed > 0 && removed == len(files) {
		return os.Remove(dir)
	}
	return err
}

func isOwn(dir string, file fs.DirEntry) bool {
	name := file.Name()
	switch {
	case !file.Type().IsRegular():
		return false
	case !checkpointName.MatchString(name):
		return partName.MatchString(name) || draftName.MatchString(name)
	}
	// Other programs name JSON files by a digest too. A checkpoint repeats its name near its start.
	f, err := os.Open(filepath.Join(dir, name))
	if err != nil {
		return false
	}
	defer f.Close()
	start, _ := io.ReadAll(io.LimitReader(f, 256))
	return bytes.Contains(start, []byte(`"base":"`+strings.TrimSuffix(name, ".json")+`"`))
}

// clearScratch removes what the folds of an earlier process left.
func (cs *checkpoints) clearScratch() error {
	dir := filepath.Join(cs.dir, scratchFolder)
	folders, err := listIfThere(dir)
	for _, folder := range folders {
		if scratchName.MatchString(folder.Name()) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, folder.Name())))
		}
	}
	return err
}

// listIfThere takes a folder that is missing, or closed to this user and so not the node's, as empty.
func listIfThere(dir string) ([]fs.DirEntry, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return nil, nil
	}
	return entries, err
}
