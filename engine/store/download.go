package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/googleapis/gax-go/v2"
	"gocloud.dev/blob"
)

// mostIdleResumes is how often in a row a download is resumed with no byte gained.
const mostIdleResumes = 3

// download reads an object, and resumes where its connection is cut. The AWS client retries
// a request, but not its body.
type download struct {
	ctx   context.Context
	blobs *blob.Bucket
	key   string

	body     *blob.Reader
	etag     string
	modified time.Time
	size     int64
	offset   int64
}

func startDownload(ctx context.Context, blobs *blob.Bucket, key string) (*download, error) {
	body, err := blobs.NewReader(ctx, key, nil)
	if err != nil {
		return nil, err
	}
	return &download{
		ctx: ctx, blobs: blobs, key: key, body: body, etag: etagOf(body), modified: body.ModTime(), size: body.Size(),
	}, nil
}

func etagOf(body *blob.Reader) string {
	var reply s3.GetObjectOutput
	if body.As(&reply) && reply.ETag != nil {
		return *reply.ETag
	}
	return ""
}

func (d *download) Read(p []byte) (int, error) {
	backoff := gax.Backoff{Initial: 100 * time.Millisecond}
	for resumes := 0; ; resumes++ {
		n, err := d.body.Read(p)
		d.offset += int64(n)
		switch {
		case d.offset == d.size && err != nil:
			return n, io.EOF
		case n > 0 || err == nil: // an error comes again at the next read
			return n, nil
		case errors.Is(err, io.EOF):
			err = io.ErrUnexpectedEOF
		}
		if resumes == mostIdleResumes || gax.Sleep(d.ctx, backoff.Pause()) != nil {
			return 0, fmt.Errorf("downloading %s, at byte %d of %d: %w", d.key, d.offset, d.size, err)
		}
		if err := d.resume(); err != nil {
			return 0, fmt.Errorf("resuming the download of %s: %w", d.key, err)
		}
	}
}

func (d *download) resume() error {
	rest, err := d.blobs.NewRangeReader(d.ctx, d.key, d.offset, -1, nil)
	if err != nil {
		return err
	}
	_ = d.body.Close() // it has failed already
	d.body = rest
	if etagOf(rest) != d.etag || rest.Size() != d.size {
		return errors.New("it has changed meanwhile")
	}
	return nil
}

func (d *download) Close() error { return d.body.Close() }
