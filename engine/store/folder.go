package store

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/uuid"
)

// folder is a store in a local directory.
type folder string

func (f folder) path(name string) string { return filepath.Join(string(f), name) }

func (f folder) open(_ context.Context, name string) (io.ReadCloser, error) {
	return os.Open(f.path(name))
}

func (f folder) exists(_ context.Context, name string) (bool, error) {
	_, err := os.Stat(f.path(name))
	return err == nil, unlessMissing(err)
}

func (f folder) list(_ context.Context, dir string) ([]file, error) {
	entries, err := os.ReadDir(f.path(dir))
	var files []file
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			files = append(files, file{entry.Name(), info.Size(), info.ModTime()})
		} else if unlessMissing(err) != nil {
			return nil, err
		}
	}
	return files, unlessMissing(err)
}

// scratchPrefix starts the name of each scratch file, since the folder may hold other people's too.
const scratchPrefix = "trawl-"

var scratchPattern = regexp.MustCompile(`^` + scratchPrefix + `([0-9a-f-]{36}|note-.+\.json)$`)

func (f folder) scratchName() (string, error) {
	return filepath.Join(f.path(scratchDir), scratchPrefix+uuid.NewString()), makeDir(f.path(scratchDir))
}

// stage writes a synced scratch file on the folder's file system. The caller removes it.
func (f folder) stage(write func(io.Writer) error) (string, error) {
	path, err := f.scratchName()
	if err != nil {
		return "", err
	}
	out, err := os.Create(path)
	if err != nil {
		return "", err
	}
	err = write(out)
	if err == nil {
		err = out.Sync()
	}
	if err := errors.Join(err, out.Close()); err != nil {
		os.Remove(path)
		return "", err
	}
	return path, nil
}

func (f folder) put(_ context.Context, name, path string) error {
	staged, err := f.linkOrCopy(path)
	if err != nil {
		return err
	}
	defer os.Remove(staged)
	return f.install(os.Rename, staged, name)
}

// linkOrCopy stages a file with a fresh time, by a copy if it is on another file system.
func (f folder) linkOrCopy(path string) (string, error) {
	link, err := f.scratchName()
	if err == nil && os.Chtimes(path, time.Time{}, time.Now()) == nil && os.Link(path, link) == nil {
		return link, nil
	}
	in, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer in.Close()
	return f.stage(func(w io.Writer) error {
		_, err := io.Copy(w, in)
		return err
	})
}

func (f folder) create(_ context.Context, name string, data []byte) error {
	path, err := f.stage(writing(data))
	if err != nil {
		return err
	}
	defer os.Remove(path)
	return f.install(os.Link, path, name)
}

// install gives a synced file a name in the store, and syncs the name.
func (f folder) install(move func(from, to string) error, path, name string) error {
	dir := filepath.Dir(f.path(name))
	if err := makeDir(dir); err != nil {
		return err
	}
	if err := move(path, f.path(name)); err != nil {
		return err
	}
	return syncDir(dir)
}

func (f folder) remove(_ context.Context, name string) error {
	if err := os.RemoveAll(f.path(name)); err != nil {
		return err
	}
	return syncDir(filepath.Dir(f.path(name)))
}

// hold takes a file lock, which the system gives up if the process dies.
func (f folder) hold(ctx context.Context, as role, work func(context.Context) error) error {
	if err := makeDir(string(f)); err != nil {
		return err
	}
	lock := flock.New(f.path("lock"), flock.SetFlag(os.O_CREATE|os.O_RDWR), flock.SetPermissions(0o666))
	take := lock.TryRLockContext
	if as == collector {
		take = lock.TryLockContext
	}
	if _, err := take(ctx, 10*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	return work(ctx)
}

func (folder) close() error { return nil }

// makeDir is os.MkdirAll that survives a power cut.
func makeDir(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := makeDir(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncDir(filepath.Dir(dir))
}

func syncDir(dir string) error {
	d, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(d.Sync(), d.Close())
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
