package store

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/trawl/trawl/internal/table"
)

const parallelDownloads = 4

// Name returns the object's path within the store.
func (o Object) Name() string { return objectsDir + "/" + o.SHA256 }

// Scratch makes a folder for files on their way to PutParts. The caller removes it.
func (s *Store) Scratch() (string, error) {
	path, err := s.local.scratchName()
	if err != nil {
		return "", err
	}
	return path, os.Mkdir(path, 0o700)
}

// PutParts stores the synced file at each part's Path, which must never change
// again. The files stay the caller's to remove.
func (s *Store) PutParts(ctx context.Context, parts []table.Part) error {
	for _, part := range parts {
		if err := s.put(ctx, ObjectOf(part), part.Path); err != nil {
			return err
		}
	}
	return nil
}

// PutBytes stores data.
func (s *Store) PutBytes(ctx context.Context, data []byte) (Object, error) {
	path, err := s.local.stage(writing(data))
	if err != nil {
		return Object{}, err
	}
	defer os.Remove(path)
	object := Object{SHA256: fmt.Sprintf("%x", sha256.Sum256(data)), Bytes: int64(len(data))}
	return object, s.put(ctx, object, path)
}

// put writes an object even if it is there: that mends it if it was damaged, and
// makes it too young for gc. A gc that is running may have judged the old copy
// already, so put waits for it and looks again.
func (s *Store) put(ctx context.Context, object Object, path string) error {
	for stored := false; !stored; {
		err := s.files.put(ctx, object.Name(), path)
		if err == nil {
			err = s.files.hold(ctx, publisher, func(ctx context.Context) (err error) {
				stored, err = s.files.exists(ctx, object.Name())
				return err
			})
		}
		if err != nil {
			return fmt.Errorf("storing %s: %w", object.Name(), err)
		}
	}
	return nil
}

func writing(data []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	}
}

// copyChecked copies an object to w, and fails if it is not what its name says.
func copyChecked(ctx context.Context, w io.Writer, from backend, object Object) error {
	r, err := from.open(ctx, object.Name())
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s is missing from the store", object.Name())
	} else if err != nil {
		return err
	}
	defer r.Close()
	hash := sha256.New()
	size, err := io.Copy(io.MultiWriter(w, hash), r)
	switch {
	case err != nil:
		return fmt.Errorf("copying %s: %w", object.Name(), err)
	case size != object.Bytes:
		return fmt.Errorf("%s is damaged: it has %d bytes, not %d", object.Name(), size, object.Bytes)
	case hex.EncodeToString(hash.Sum(nil)) != object.SHA256:
		return fmt.Errorf("%s is damaged: its checksum does not match", object.Name())
	}
	return nil
}

// Bytes returns the checked content of a small object.
func (s *Store) Bytes(ctx context.Context, object Object) ([]byte, error) {
	var content bytes.Buffer
	err := copyChecked(ctx, &content, s.files, object)
	return content.Bytes(), err
}

// Verify reads every byte of the store's copy of an object, and copies it to progress.
func (s *Store) Verify(ctx context.Context, object Object, progress io.Writer) error {
	return copyChecked(ctx, progress, s.files, object)
}

// VerifyCache checks this machine's copies of a bucket's objects.
func (s *Store) VerifyCache(ctx context.Context) error {
	if !s.remote {
		return nil
	}
	files, err := s.local.list(ctx, objectsDir)
	for _, f := range files {
		if !digestPattern.MatchString(f.name) {
			continue
		}
		object := Object{f.name, f.bytes}
		if damage := copyChecked(ctx, io.Discard, s.local, object); damage != nil {
			if kept, _ := s.local.exists(ctx, object.Name()); kept { // else a node has just trimmed it
				err = errors.Join(err, fmt.Errorf("in the cache %s, %w; remove it, and it is fetched again",
					s.local, damage))
			}
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return err
}

// Fetch returns the parts with the Path of a local file in each. A part in a bucket
// is downloaded and checked, unless the cache has a sound copy.
func (s *Store) Fetch(ctx context.Context, parts []table.Part) ([]table.Part, error) {
	parts = slices.Clone(parts)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelDownloads)
	for i, part := range parts {
		object := ObjectOf(part)
		parts[i].Path = s.local.path(object.Name())
		group.Go(func() error {
			if !s.remote || copyChecked(ctx, io.Discard, s.local, object) == nil {
				return nil
			}
			return cacheObject(ctx, s.files, s.local, object)
		})
	}
	return parts, group.Wait()
}

func cacheObject(ctx context.Context, from backend, to folder, object Object) error {
	path, err := to.stage(func(w io.Writer) error { return copyChecked(ctx, w, from, object) })
	if err != nil {
		return err
	}
	defer os.Remove(path)
	return to.put(ctx, object.Name(), path)
}
