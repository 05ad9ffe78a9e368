package wal

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	bolt "go.etcd.io/bbolt"
)

const (
	fileName      = "updates.log"
	formatVersion = 3
)

// file is the open bbolt file.
type file struct {
	db   *bolt.DB
	path string
	name string

	writing sync.Mutex
	unsure  error                       // why no more is written; guarded by writing
	seen    atomic.Pointer[fs.FileInfo] // after the last write
	wrecked atomic.Pointer[error]       // a panic, which may have left bbolt's locks held
}

// opening says how to open the file.
type opening struct {
	readOnly bool
	checked  bool          // this process has found its pages sound
	timeout  time.Duration // for another process's lock
}

func openFile(dir string, o opening) (*file, error) {
	f := &file{path: filepath.Join(dir, fileName)}
	err := f.guard(func() error { return f.open(o) })
	if err != nil && f.db != nil {
		_ = f.close() // the first error says more
	}
	return f, err
}

func (f *file) open(o opening) error {
	info, err := os.Stat(f.path)
	if errors.Is(err, fs.ErrNotExist) && !o.readOnly {
		err = create(f.path)
	} else if err == nil && info.Size() == 0 {
		err = errors.New("it is damaged: it is empty")
	}
	if err != nil {
		return err
	}
	// For reading, bbolt takes the lock and trusts only its meta pages.
	options := bolt.Options{Timeout: o.timeout, ReadOnly: true, FreelistType: bolt.FreelistMapType}
	f.db, err = bolt.Open(f.path, 0, new(options))
	if err != nil {
		return explainOpen(f.path, err)
	}
	if !o.checked {
		if err := checkPages(f.path); err != nil {
			return err
		}
	}
	options.ReadOnly = o.readOnly
	if !o.readOnly {
		// Whoever created the file may not have lived to sync its name.
		if err := errors.Join(f.db.Close(), syncDir(filepath.Dir(f.path))); err != nil {
			return err
		}
		f.db, err = bolt.Open(f.path, 0o640, &options)
		if err != nil {
			return err
		}
	}
	return errors.Join(f.db.View(f.readIdentity), f.noteSize())
}

// explainOpen prefers the damage that made bbolt refuse a file to bbolt's words for it.
func explainOpen(path string, err error) error {
	if errors.Is(err, errLocked) {
		return err
	}
	return cmp.Or(checkPages(path), err)
}

// create gives a log its name only once it is whole, so that any other file of that name is damaged.
func create(path string) error {
	dir, name := filepath.Dir(path), rand.Text()
	draft := path + "." + name
	defer os.Remove(draft)
	db, err := bolt.Open(draft, 0o640, nil)
	if err != nil {
		return err
	}
	err = db.Update(func(tx *bolt.Tx) error {
		if _, err := tx.CreateBucket(boundsBucket); err != nil {
			return err
		}
		meta, err := tx.CreateBucket(metaBucket)
		if err != nil {
			return err
		}
		return meta.Put(identityKey, seal(identityKey, formatVersion, []byte(name)))
	})
	if err := errors.Join(err, db.Close(), syncDir(filepath.Dir(dir))); err != nil {
		return err
	}
	if err := os.Link(draft, path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func (f *file) readIdentity(tx *bolt.Tx) error {
	meta := tx.Bucket(metaBucket)
	if meta == nil {
		return errors.New("it is damaged, or not an update log")
	}
	version, name, ok := unseal(identityKey, meta.Get(identityKey))
	switch {
	case ok && version > formatVersion:
		return fmt.Errorf("it has format version %d, and this trawl reads up to version %d", version, formatVersion)
	case !ok || tx.Bucket(boundsBucket) == nil:
		return errors.New("its header is damaged")
	}
	f.name = string(name)
	return nil
}

// guard names the file in errors, and turns into one the panic or fault with which
// bbolt meets a damaged page.
func (f *file) guard(use func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("it is damaged: %v", cause)
			f.wrecked.Store(new(err))
		}
		if err != nil {
			err = fmt.Errorf("update log %s: %w", f.path, err)
		}
	}()
	if wreck := f.wrecked.Load(); wreck != nil {
		return *wreck
	}
	if seen := f.seen.Load(); seen != nil {
		now, err := os.Stat(f.path)
		if errors.Is(err, fs.ErrNotExist) || (err == nil && (!os.SameFile(now, *seen) || now.Size() < (*seen).Size())) {
			return errors.New("it was removed, replaced or cut short while in use")
		}
	}
	return use()
}

func (f *file) noteSize() error {
	now, err := os.Stat(f.path)
	if seen := f.seen.Load(); err == nil && (seen == nil || (os.SameFile(now, *seen) && now.Size() > (*seen).Size())) {
		f.seen.Store(&now)
	}
	return err
}

func (f *file) view(use func(*bolt.Tx) error) error {
	return f.guard(func() error { return f.db.View(use) })
}

// update makes one synced commit. If its last sync fails, the file has a commit that the
// disk may lack, and the next would overwrite pages which the disk's still needs.
func (f *file) update(change func(*bolt.Tx) error) error {
	f.writing.Lock()
	defer f.writing.Unlock()
	return f.guard(func() error {
		if f.unsure != nil {
			return f.unsure
		}
		var commit int
		err := f.db.Update(func(tx *bolt.Tx) error {
			commit = tx.ID()
			return change(tx)
		})
		if err == nil {
			return f.noteSize()
		}
		return cmp.Or(f.db.View(func(tx *bolt.Tx) error {
			if tx.ID() == commit {
				f.unsure = fmt.Errorf("a batch may or may not be on disk, so no more are taken until a restart: %w", err)
			}
			return f.unsure
		}), err)
	})
}

func (f *file) close() error {
	if f.wrecked.Load() != nil {
		return nil // closing would wait for those locks
	}
	return f.db.Close()
}
