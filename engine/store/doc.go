// Package store keeps releases in a folder or an S3 bucket: numbered manifests, and the immutable
// objects that they share. The highest number is the current release. Not a stable API.
//
// store.go reads releases, publish.go adds one, and gc.go removes old ones. manifest.go and format.go
// are a manifest and its bytes; objects.go stores, checks and caches objects. identity.go tells
// stores apart. All go through a backend: folder.go or bucket.go.
//
// Beside its parts, a manifest has the earlier schemas of a table (history.go), and what tells its source
// from its updates (lineage.go). logmarks.go records that a local log has updates. catalog.go gives what
// DAGs are compiled against, and source.go reads the sources that lie in a bucket.
package store
