package store

import (
	"context"
	"net"
	"net/http"
	"time"

	"gocloud.dev/blob"
	"gocloud.dev/blob/s3blob"
)

const idleTimeout = time.Minute

// s3Opener opens buckets whose calls fail once no byte has moved for a while. The AWS
// client would wait for ever on a gateway that stalls, and a node would follow no more releases.
func s3Opener(timeout time.Duration) *blob.URLMux {
	mux := new(blob.URLMux)
	mux.RegisterBucket(s3blob.Scheme, new(s3blob.URLOpener))
	mux.SetOptions(&blob.URLOpenerOptions{ConfigureHTTPTransport: func(_ string, t *http.Transport) {
		dial := t.DialContext
		t.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dial(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return idleTimeoutConn{conn, timeout}, nil
		}
	}})
	return mux
}

// idleTimeoutConn moves both deadlines at each use, since a read is pending while a request is written.
type idleTimeoutConn struct {
	net.Conn
	timeout time.Duration
}

func (c idleTimeoutConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.timeout)) // fails only if Read will
	return c.Conn.Read(p)
}

func (c idleTimeoutConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.timeout)) // fails only if Write will
	return c.Conn.Write(p)
}
