package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/trawl/trawl/internal/base/fault"
)

const (
	releasesDir = "releases"
	objectsDir  = "objects"
	scratchDir  = "tmp"
)

// backend is the files of a store. A missing one is fs.ErrNotExist, and what a call
// has written is durable when it returns.
type backend interface {
	open(ctx context.Context, name string) (io.ReadCloser, error)
	exists(ctx context.Context, name string) (bool, error)
	list(ctx context.Context, dir string) ([]file, error)
	// put stores a synced local file, whole or not at all, over any of that name.
	put(ctx context.Context, name, path string) error
	// create stores data, whole or not at all, or fails with fs.ErrExist.
	create(ctx context.Context, name string, data []byte) error
	remove(ctx context.Context, name string) error
	// hold runs work while no process of the other role runs its own.
	hold(ctx context.Context, as role, work func(context.Context) error) error
	close() error
}

// role keeps gc apart from publishers. Publishers do not exclude each other.
type role string

const (
	publisher role = "publish"
	collector role = "gc"
)

type file struct {
	name     string // within its folder
	bytes    int64
	modified time.Time
}

// Store is an open release store, safe for concurrent use.
type Store struct {
	files  backend
	local  folder // where objects can be mapped: the store itself, or the cache
	remote bool
	latest atomic.Int64 // the highest release seen
}

// Open opens a folder or an s3:// address, whose objects are then cached under
// dataDir. It creates nothing.
func Open(ctx context.Context, location, dataDir string) (*Store, error) {
	if !IsS3(location) {
		return &Store{files: folder(location), local: folder(location)}, nil
	}
	files, err := openBucketStore(ctx, location)
	if err != nil {
		return nil, err
	}
	return &Store{files: files, local: folder(filepath.Join(dataDir, "cache")), remote: true}, nil
}

// Close ends the use of the store.
func (s *Store) Close() error { return s.files.close() }

func manifestName(release int) string { return fmt.Sprintf("%s/%010d.json", releasesDir, release) }

func releaseNumber(name string) (int, bool) {
	n, err := strconv.Atoi(strings.TrimSuffix(name, ".json"))
	return n, err == nil && n > 0 && manifestName(n) == releasesDir+"/"+name
}

// Releases returns the numbers of the stored releases, oldest first.
func (s *Store) Releases(ctx context.Context) ([]int, error) {
	files, err := s.files.list(ctx, releasesDir)
	if err != nil {
		return nil, fmt.Errorf("listing releases: %w", err)
	}
	var numbers []int
	for _, f := range files {
		if n, ok := releaseNumber(f.name); ok {
			numbers = append(numbers, n)
		}
	}
	slices.Sort(numbers)
	return numbers, nil
}

// Latest returns the number of the current release, or 0. While that stays the
// same it costs two look-ups of one name, so it can be polled.
func (s *Store) Latest(ctx context.Context) (int, error) {
	if seen := int(s.latest.Load()); seen > 0 {
		// gc removes the oldest first: had it removed seen+1, seen would be gone too.
		newer, errNewer := s.files.exists(ctx, manifestName(seen+1))
		kept, errKept := s.files.exists(ctx, manifestName(seen))
		if err := errors.Join(errNewer, errKept); err != nil {
			return 0, fmt.Errorf("looking for a new release: %w", err)
		}
		if kept && !newer {
			return seen, nil
		}
	}
	numbers, err := s.Releases(ctx)
	if len(numbers) == 0 {
		return 0, err
	}
	latest := slices.Max(numbers)
	s.latest.Store(int64(latest))
	return latest, nil
}

// Current returns the current release, which in an empty store is release 0.
func (s *Store) Current(ctx context.Context) (*Manifest, error) {
	latest, err := s.Latest(ctx)
	if err != nil {
		return nil, err
	}
	if latest == 0 {
		return new(Manifest), nil
	}
	return s.Read(ctx, latest)
}

// Read returns a release, checked against its checksum.
func (s *Store) Read(ctx context.Context, release int) (*Manifest, error) {
	data, err := readFile(ctx, s.files, manifestName(release))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fault.New(fault.NotFound, "the store has no release %d", release)
	}
	var m *Manifest
	if err == nil {
		m, err = decode(data)
	}
	if err == nil && m.Release != release {
		err = fmt.Errorf("%w: it holds release %d", ErrDamaged, m.Release)
	}
	if err != nil {
		return nil, fmt.Errorf("the manifest of release %d (%s): %w", release, manifestName(release), err)
	}
	return m, nil
}

func readFile(ctx context.Context, from backend, name string) ([]byte, error) {
	r, err := from.open(ctx, name)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(r)
}
