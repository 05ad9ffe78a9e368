// Package store keeps releases in a folder or an S3 bucket: numbered manifests, and the immutable
// objects that they share. The highest number is the current release. Not a stable API.
//
// store.go reads releases, publish.go adds one, and gc.go removes old ones. manifest.go and format.go
// are a manifest and its bytes; objects.go stores, checks and caches objects. identity.go tells
// stores apart. All go through a backend: folder.go or bucket.go.
package store
