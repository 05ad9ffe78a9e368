package served

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"time"
)

const (
	// filesKept is how many full files fit the bound, so making room costs a small part of the log.
	filesKept = 16
	fileTime  = time.Hour
)

// ownName matches the files that may be deleted. Names sort by age, and differ from node to node.
var ownName = regexp.MustCompile(`^\d{8}T\d{6}\.\d{9}Z-[A-Z2-7]{8}\.jsonl$`)

// files appends to one file after another, and deletes the oldest so that all together stay within a bound.
// A file is never renamed or appended to after a restart, so all but the newest can be copied away as they are.
type files struct {
	dir  string
	most int64

	path  string // of the current file; empty for none
	room  int64  // what that may still grow by
	ended time.Time

	unsynced map[string]bool // files, and the folder if it has a new one
}

func newFiles(dir string, mostBytes int64) *files {
	return &files{dir: dir, most: mostBytes, unsynced: map[string]bool{}}
}

func (f *files) write(_ context.Context, lines [][]byte) (written int, err error) {
	for written < len(lines) {
		rest := lines[written:]
		if !f.takes(len(rest[0])) {
			if err := f.begin(max(f.most/filesKept, int64(len(rest[0])))); err != nil {
				return written, err
			}
		}
		fitting := 0
		for ; fitting < len(rest) && int64(len(rest[fitting])) <= f.room; fitting++ {
			f.room -= int64(len(rest[fitting]))
		}
		if err := appendWhole(f.path, bytes.Join(rest[:fitting], nil)); err != nil {
			f.path = ""
			return written, err
		}
		written += fitting
		f.unsynced[f.path] = true
	}
	return written, nil
}

// takes reports whether the current file has room, and has not been moved away.
func (f *files) takes(size int) bool {
	if f.path == "" || int64(size) > f.room || time.Now().After(f.ended) {
		return false
	}
	_, err := os.Stat(f.path)
	return err == nil
}

// begin makes room for a file of the given size, and names it.
func (f *files) begin(size int64) error {
	f.path = ""
	if err := os.MkdirAll(f.dir, 0o700); err != nil {
		return err
	}
	if err := f.trim(f.most - size); err != nil {
		return err
	}
	now := time.Now()
	f.path = filepath.Join(f.dir, now.UTC().Format("20060102T150405.000000000Z")+"-"+rand.Text()[:8]+".jsonl")
	f.room = size
	f.unsynced[f.dir] = true
	f.ended = now.Add(fileTime)
	return nil
}

// trim keeps the newest files that fit in so many bytes.
func (f *files) trim(room int64) error {
	entries, err := os.ReadDir(f.dir)
	for i := len(entries) - 1; i >= 0 && err == nil; i-- {
		info, gone := entries[i].Info()
		if gone != nil || !ownName.MatchString(info.Name()) {
			continue
		}
		room -= info.Size()
		if room < 0 || info.Size() == 0 {
			if err = os.Remove(filepath.Join(f.dir, info.Name())); errors.Is(err, fs.ErrNotExist) {
				err = nil
			}
		}
	}
	return err
}

// appendWhole leaves no half line behind if the disk fills up.
func appendWhole(path string, text []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	before, err := file.Stat()
	if err == nil {
		if _, err = file.Write(text); err != nil {
			err = errors.Join(err, file.Truncate(before.Size()))
		}
	}
	return errors.Join(err, file.Close())
}

func (f *files) sync() (err error) {
	for path := range f.unsynced {
		file, failed := os.Open(path)
		if failed == nil {
			failed = errors.Join(file.Sync(), file.Close())
		}
		if !errors.Is(failed, fs.ErrNotExist) { // it was moved away, or trimmed
			err = errors.Join(err, failed)
		}
	}
	clear(f.unsynced)
	return err
}

func (*files) close() {}
