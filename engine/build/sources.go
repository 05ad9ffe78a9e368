package build

import (
	"context"
	"io"
	"os"
	"slices"

	"github.com/trawl/trawl/engine/store"
	"github.com/trawl/trawl/internal/source"
)

// sources lists files, which can be read until it is closed. It owns the scratch folder.
type sources struct {
	scratch string
	buckets []io.Closer
}

func (s *sources) close() {
	for _, bucket := range s.buckets {
		bucket.Close()
	}
	os.RemoveAll(s.scratch)
}

func (s *sources) list(ctx context.Context, dir string, locations []string) ([]source.File, error) {
	var files []source.File
	for _, location := range locations {
		found, err := s.listLocation(ctx, dir, location)
		if err != nil {
			return nil, err
		}
		files = append(files, found...)
	}
	seen := map[string]bool{}
	return slices.DeleteFunc(files, func(f source.File) bool {
		repeated := seen[f.Name()]
		seen[f.Name()] = true
		return repeated
	}), nil
}

func (s *sources) listLocation(ctx context.Context, dir, location string) ([]source.File, error) {
	if !store.IsS3(location) {
		return source.List(dir, location)
	}
	remote, err := store.OpenSource(ctx, location, s.scratch)
	if err != nil {
		return nil, err
	}
	s.buckets = append(s.buckets, remote)
	return remote.Files, nil
}

// fileState is a source file at one time.
type fileState struct{ Name, Stamp string }

func stateOf(f source.File) fileState { return fileState{f.Name(), f.Stamp()} }

func (f fileState) isStream() bool { return f.Stamp == "" }
