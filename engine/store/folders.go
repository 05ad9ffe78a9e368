package store

import (
	"context"
	"path"
	"strings"

	"gocloud.dev/blob"
)

// bucketFolders implements source.Folders. Its paths are keys after a slash.
type bucketFolders struct {
	ctx    context.Context
	blobs  *blob.Bucket
	prefix string              // all keys that have it are in inside
	inside map[string][]string // the names in each folder
	above  map[string][]string // other names, by the start of their keys
}

func newBucketFolders(ctx context.Context, blobs *blob.Bucket, prefix string, listed []file) *bucketFolders {
	f := &bucketFolders{ctx, blobs, prefix, map[string][]string{}, map[string][]string{}}
	seen := map[string]bool{"/": true}
	for _, object := range listed {
		for at := path.Join("/", prefix+object.name); !seen[at]; at = path.Dir(at) {
			seen[at] = true
			f.inside[path.Dir(at)] = append(f.inside[path.Dir(at)], path.Base(at))
		}
	}
	return f
}

func (f *bucketFolders) ReadFile(name string) ([]byte, error) {
	return f.blobs.ReadAll(f.ctx, strings.TrimPrefix(name, "/"))
}

func (f *bucketFolders) Names(folder, prefix string) (names []string) {
	start := strings.TrimLeft(folder+"/", "/") + prefix
	if !strings.HasPrefix(start, f.prefix) {
		return f.list(start)
	}
	for _, name := range f.inside[folder] {
		if strings.HasPrefix(name, prefix) {
			names = append(names, name)
		}
	}
	return names
}

// list ends at any error, as a policy may close the folders above a source.
func (f *bucketFolders) list(start string) []string {
	names, listed := f.above[start]
	for objects := f.blobs.List(&blob.ListOptions{Prefix: start, Delimiter: "/"}); !listed; {
		object, err := objects.Next(f.ctx)
		if err != nil {
			break
		}
		names = append(names, path.Base(object.Key))
	}
	f.above[start] = names
	return names
}
