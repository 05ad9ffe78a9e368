package store

import (
	"context"
	"net"
	"net/http"
	"time"

	"gocloud.dev/blob"
	"gocloud.dev/blob/s3blob"
)

const longestSilence = time.Minute

// s3Opener opens buckets whose calls fail once no byte has moved for a while. The AWS
// client would wait for ever on a gateway that stalls, and a node would follow no more releases.
func s3Opener(silence time.Duration) *blob.URLMux {
	mux := new(blob.URLMux)
	mux.RegisterBucket(s3blob.Scheme, new(s3blob.URLOpener))
	mux.SetOptions(&blob.URLOpenerOptions{ConfigureHTTPTransport: func(_ string, t *http.Transport) {
		dial := t.DialContext
		t.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dial(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return impatientConn{conn, silence}, nil
		}
	}})
	return mux
}

// impatientConn moves both deadlines at each use, since a read is pending while a request is written.
type impatientConn struct {
	net.Conn
	silence time.Duration
}

func (c impatientConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.silence)) // fails only if Read will
	return c.Conn.Read(p)
}

func (c impatientConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.silence)) // fails only if Write will
	return c.Conn.Write(p)
}
