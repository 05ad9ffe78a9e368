package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// File is one file of a source, on this machine or elsewhere.
type File interface {
	Name() string // shown in messages; its extension tells the format
	Size() int64
	Stamp() string // changes whenever the content does; empty if that cannot be told, as of a pipe
	Open(ctx context.Context) (Content, error)

	// WrittenBy is the latest time at which the content can have been written, or zero if that cannot be told.
	WrittenBy() time.Time
}

// clockTick is how far the clock that dates files may lag the one that programs read.
const clockTick = 10 * time.Millisecond

// Content is an open file. Parquet is read with ReadAt alone, all else with Read.
type Content interface {
	io.Reader
	io.ReaderAt
	io.Closer
}

type localFile struct {
	path  string
	size  int64
	stamp string
	time  time.Time
}

func (f localFile) Name() string                          { return f.path }
func (f localFile) Size() int64                           { return f.size }
func (f localFile) Stamp() string                         { return f.stamp }
func (f localFile) Open(context.Context) (Content, error) { return os.Open(f.path) }

func (f localFile) WrittenBy() time.Time {
	switch {
	case f.stamp == "":
		return time.Time{}
	case f.time.Nanosecond() == 0: // the file system or a copying tool keeps whole seconds
		return f.time.Add(time.Second)
	}
	return f.time.Add(clockTick)
}

// Hidden reports whether a slash-separated path inside a source folder is skipped,
// as _SUCCESS is.
func Hidden(path string) bool {
	return slices.ContainsFunc(strings.Split(path, "/"), func(name string) bool {
		return strings.HasPrefix(name, "_") || strings.HasPrefix(name, ".")
	})
}

// List finds the files that paths, globs and folders stand for, each file once:
// pattern by pattern, and within one in name order. A relative pattern starts at dir.
func List(dir string, patterns ...string) ([]File, error) {
	var files []File
	seen := map[string]bool{}
	for _, pattern := range patterns {
		found, err := expand(dir, pattern)
		if err != nil {
			return nil, fmt.Errorf("source %s: %w", pattern, err)
		}
		for _, f := range found {
			if !seen[f.Name()] {
				seen[f.Name()] = true
				files = append(files, f)
			}
		}
	}
	return files, nil
}

var globEscapes = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`)

func expand(dir, pattern string) (_ []File, err error) {
	var found []localFile
	if filepath.IsAbs(pattern) {
		dir = ""
	}
	literal := filepath.Join(dir, pattern)
	paths := []string{literal}
	if _, err := os.Stat(literal); errors.Is(err, fs.ErrNotExist) {
		paths, err = filepath.Glob(filepath.Join(globEscapes.Replace(dir), pattern))
		if err != nil {
			return nil, err
		}
		paths = slices.DeleteFunc(paths, func(path string) bool { return wildcardHides(literal, path) })
	}
	for _, path := range paths {
		found, err = walk(found, path)
		if err != nil {
			return nil, err
		}
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("no file matches %s", literal)
	}
	slices.SortFunc(found, func(a, b localFile) int { return strings.Compare(a.path, b.path) })
	return committedLocally(found, found[0].path == literal)
}

// wildcardHides reports whether a glob came upon a hidden name that it did not ask for.
func wildcardHides(pattern, path string) bool {
	for ; pattern != filepath.Dir(pattern); pattern, path = filepath.Dir(pattern), filepath.Dir(path) {
		if Hidden(filepath.Base(path)) && !Hidden(filepath.Base(pattern)) {
			return true
		}
	}
	return false
}

// walk follows links, which filepath.WalkDir does not; the system ends a loop of them.
func walk(found []localFile, path string) ([]localFile, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return append(found, localFile{path, info.Size(), stampOf(path), info.ModTime()}), nil
	}
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		if err == nil {
			err = CheckFolder(entry.Name())
		}
		if err == nil && !Hidden(entry.Name()) {
			found, err = walk(found, filepath.Join(path, entry.Name()))
		}
	}
	return found, err
}

// stampOf includes the time of the last change of status, as copying tools set that of modification.
func stampOf(path string) string {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return ""
	}
	return fmt.Sprint(stat.Size, stat.Mtim.Nano(), stat.Ctim.Nano())
}
