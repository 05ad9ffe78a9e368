package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"github.com/googleapis/gax-go/v2"
	"gocloud.dev/blob"
	"gocloud.dev/gcerrors"
)

const leasesDir = "leases"

// IsS3 reports whether a location names a bucket.
func IsS3(location string) bool { return strings.HasPrefix(location, "s3://") }

// openBucket opens s3://bucket/path?settings, and returns the path beside it.
func openBucket(ctx context.Context, location string) (b *blob.Bucket, path string, err error) {
	address, settings, _ := strings.Cut(location, "?")
	name, path, _ := strings.Cut(strings.TrimPrefix(address, "s3://"), "/")
	if strings.ContainsAny(name, ":@") {
		return nil, "", errors.New(
			"an s3:// address takes no credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	}
	query, err := url.ParseQuery(settings)
	if err != nil {
		return nil, "", fmt.Errorf("the settings of %s: %w", address, err)
	}
	// Otherwise the AWS client logs a line for each read from a server that sends no checksum.
	if validation := "response_checksum_validation"; !query.Has(validation) {
		query.Set(validation, "when_required")
	}
	b, err = s3Opener(idleTimeout).OpenBucketURL(ctx, &url.URL{Scheme: "s3", Host: name, RawQuery: query.Encode()})
	if err != nil {
		return nil, "", fmt.Errorf("opening %s: %w", address, err)
	}
	return b, path, nil
}

// bucket is a store in S3.
type bucket struct {
	blobs *blob.Bucket
	// A holder stops work after leaseTime. Others wait twice as long, which leaves
	// time for a request that was on its way.
	leaseTime time.Duration
	mayDelete *atomic.Bool // as a trial has shown
}

func openBucketStore(ctx context.Context, location string) (bucket, error) {
	b, prefix, err := openBucket(ctx, location)
	if err != nil {
		return bucket{}, err
	}
	prefix = strings.Trim(prefix, "/")
	if prefix != "" {
		b = blob.PrefixedBucket(b, prefix+"/")
	}
	return bucket{b, time.Minute, new(atomic.Bool)}, nil
}

// asFileError gives the two errors that callers act on the form that files give them.
func asFileError(err error) error {
	switch gcerrors.Code(err) {
	case gcerrors.NotFound:
		return fmt.Errorf("%w: %w", fs.ErrNotExist, err)
	case gcerrors.FailedPrecondition:
		return fmt.Errorf("%w: %w", fs.ErrExist, err)
	}
	return err
}

func (b bucket) open(ctx context.Context, name string) (io.ReadCloser, error) {
	r, err := startDownload(ctx, b.blobs, name)
	if err != nil {
		return nil, asFileError(err)
	}
	return r, nil
}

func (b bucket) exists(ctx context.Context, name string) (bool, error) {
	return b.blobs.Exists(ctx, name)
}

func (b bucket) list(ctx context.Context, dir string) ([]file, error) {
	return listPrefix(ctx, b.blobs, dir+"/")
}

// listPrefix names each file by what follows the prefix, and sorts them.
func listPrefix(ctx context.Context, b *blob.Bucket, prefix string) (files []file, err error) {
	for objects := b.List(&blob.ListOptions{Prefix: prefix}); ; {
		object, err := objects.Next(ctx)
		if errors.Is(err, io.EOF) { // S3's directory buckets list in no order
			slices.SortFunc(files, func(a, b file) int { return strings.Compare(a.name, b.name) })
			return files, nil
		} else if err != nil {
			return nil, err
		}
		if !strings.HasSuffix(object.Key, "/") { // consoles mark folders so
			files = append(files, file{strings.TrimPrefix(object.Key, prefix), object.Size, object.ModTime})
		}
	}
}

func (b bucket) put(ctx context.Context, name, path string) error {
	in, err := os.Open(path)
	if err != nil {
		return err
	}
	defer in.Close()
	return b.blobs.Upload(ctx, name, in, &blob.WriterOptions{ContentType: "application/octet-stream"})
}

func (b bucket) create(ctx context.Context, name string, data []byte) error {
	return asFileError(b.blobs.WriteAll(ctx, name, data, &blob.WriterOptions{
		ContentType: "application/json", IfNotExist: true,
	}))
}

func (b bucket) remove(ctx context.Context, name string) error {
	return unlessMissing(asFileError(b.blobs.Delete(ctx, name)))
}

func (b bucket) close() error { return b.blobs.Close() }

var errContended = errors.New("the other role holds the store")

// hold announces itself and then looks for the other role. S3 lists what was just
// written, so of two that overlap at least one sees the other and steps back.
func (b bucket) hold(ctx context.Context, as role, work func(context.Context) error) error {
	if err := b.checkDelete(ctx, as); err != nil {
		return err
	}
	backoff := gax.Backoff{Initial: 20 * time.Millisecond, Max: time.Second}
	for {
		if err := b.tryHold(ctx, as, work); !errors.Is(err, errContended) {
			return err
		}
		if err := gax.Sleep(ctx, backoff.Pause()); err != nil {
			return err
		}
	}
}

// checkDelete refuses a caller whose leases would pile up. Its trial lease has a fixed name, so it does not.
func (b bucket) checkDelete(ctx context.Context, as role) error {
	if b.mayDelete.Load() {
		return nil
	}
	name := leasesDir + "/" + string(as) + "-trial"
	if err := b.blobs.WriteAll(ctx, name, []byte(as), nil); err != nil {
		return err
	}
	if err := b.remove(context.WithoutCancel(ctx), name); err != nil {
		return fmt.Errorf("a lease cannot be removed; writing to the store needs s3:DeleteObject on its %s/: %w", leasesDir, err)
	}
	b.mayDelete.Store(true)
	return nil
}

func (b bucket) tryHold(ctx context.Context, as role, work func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, b.leaseTime)
	defer cancel()
	name := string(as) + "-" + uuid.NewString()
	if err := b.blobs.WriteAll(ctx, leasesDir+"/"+name, []byte(as), nil); err != nil {
		return err
	}
	defer b.dropLease(ctx, name)
	leases, err := b.list(ctx, leasesDir)
	if err != nil {
		return err
	}
	own := slices.IndexFunc(leases, func(f file) bool { return f.name == name })
	if own < 0 {
		return errors.New("the bucket does not list an object that was just written, which a release store needs")
	}
	for _, lease := range leases {
		if leases[own].modified.Sub(lease.modified) > 2*b.leaseTime { // by the bucket's clock alone
			b.dropLease(ctx, lease.name)
		} else if !strings.HasPrefix(lease.name, string(as)) {
			return errContended
		}
	}
	return work(ctx)
}

// dropLease works after ctx has ended too. If it fails, the lease runs out.
func (b bucket) dropLease(ctx context.Context, name string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	_ = b.remove(ctx, leasesDir+"/"+name)
}
