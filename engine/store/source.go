package store

import (
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"strings"
	"time"

	"gocloud.dev/blob"

	"github.com/trawl/trawl/internal/source"
)

// Source is the objects that an s3:// source stands for, in name order.
type Source struct {
	Files []source.File
	io.Closer
}

// OpenSource lists an object, a folder or a glob in a bucket, by the rules for local
// files. Each is downloaded into scratch while it is read.
func OpenSource(ctx context.Context, location, scratch string) (*Source, error) {
	b, pattern, err := openBucket(ctx, location)
	if err != nil {
		return nil, err
	}
	address, _, _ := strings.Cut(location, "?")
	prefix := pattern[:strings.IndexAny(pattern+"*", "*[")]
	listed, err := listPrefix(ctx, b, prefix)
	s := &Source{Closer: b}
	var paths []string
	for _, f := range listed {
		if err == nil && prefix == pattern && (strings.HasPrefix(f.name, "/") || strings.HasSuffix("/"+pattern, "/")) {
			err = source.CheckFolder(f.name) // the source is a folder, and this lies in it
		}
		if key := prefix + f.name; selects(pattern, key) {
			s.Files = append(s.Files, sourceFile{
				b, strings.TrimSuffix(address, pattern), key, f.bytes, f.modified, scratch,
			})
			paths = append(paths, path.Join("/", key))
		}
	}
	if err == nil && len(s.Files) == 0 {
		err = fmt.Errorf("no object is, matches or lies under %q", pattern)
	}
	if err == nil {
		folders := newBucketFolders(ctx, b, prefix, listed)
		s.Files, err = source.Committed(folders, s.Files, paths, paths[0] == "/"+pattern)
	}
	if err != nil {
		b.Close()
		return nil, fmt.Errorf("source %s: %w", address, err)
	}
	return s, nil
}

// selects reports whether the pattern names the key, or a folder in which it is not hidden.
func selects(pattern, key string) bool {
	wanted := strings.FieldsFunc(pattern, func(r rune) bool { return r == '/' })
	for _, want := range wanted {
		var name string
		name, key, _ = strings.Cut(key, "/")
		if matches, _ := path.Match(want, name); want != name && (!matches || name == "" || source.Hidden(name)) {
			return false
		}
	}
	return !source.Hidden(key)
}

type sourceFile struct {
	blobs     *blob.Bucket
	root, key string
	size      int64
	modified  time.Time
	scratch   string
}

func (f sourceFile) Name() string  { return strings.TrimSuffix(f.root, "/") + "/" + f.key }
func (f sourceFile) Stamp() string { return fmt.Sprint(f.size, f.modified.Unix()) }
func (f sourceFile) Size() int64   { return f.size }

// WrittenBy allows for a bucket's whole seconds.
func (f sourceFile) WrittenBy() time.Time { return f.modified.Truncate(time.Second).Add(time.Second) }

// Open takes one whole copy, since Parquet's many small reads would each be a request.
func (f sourceFile) Open(ctx context.Context) (source.Content, error) {
	local, err := os.CreateTemp(f.scratch, "")
	if err != nil {
		return nil, err
	}
	defer os.Remove(local.Name())
	if err := f.download(ctx, local); err != nil {
		local.Close()
		return nil, err
	}
	return local, nil
}

func (f sourceFile) download(ctx context.Context, to *os.File) error {
	r, err := startDownload(ctx, f.blobs, f.key)
	if err != nil {
		return err
	}
	defer r.Close()
	if size, err := io.Copy(to, r); err != nil {
		return err
	} else if size != f.size || r.modified.Unix() > f.modified.Unix()+1 { // a listing and a read may round apart
		return fmt.Errorf("%s changed during the build", f.Name())
	}
	_, err = to.Seek(0, io.SeekStart)
	return err
}
