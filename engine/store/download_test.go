package store

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func gatewayBucket(t *testing.T, handle http.HandlerFunc) bucket {
	gateway := httptest.NewServer(handle)
	t.Cleanup(gateway.Close)
	b := must(openBucketStore(t.Context(), "s3://b?region=none&anonymous=true&use_path_style=true&endpoint="+gateway.URL))
	t.Cleanup(func() { b.close() })
	return b
}

// cutWriter ends the connection after so many bytes of the body.
type cutWriter struct {
	http.ResponseWriter
	left int
}

func (w *cutWriter) Write(p []byte) (int, error) {
	n, err := w.ResponseWriter.Write(p[:min(len(p), w.left)])
	w.left -= n
	if n < len(p) {
		w.ResponseWriter.(http.Flusher).Flush()
		panic(http.ErrAbortHandler)
	}
	return n, err
}

func TestACutDownloadIsResumed(t *testing.T) {
	var content []byte
	for i := range 2000 {
		content = fmt.Appendln(content, i)
	}
	var requests atomic.Int32
	b := gatewayBucket(t, func(w http.ResponseWriter, r *http.Request) {
		etag, cut := `"same"`, &cutWriter{w, 1000}
		if strings.HasSuffix(r.URL.Path, "changing") {
			etag = fmt.Sprintf(`"%d"`, requests.Add(1))
		} else if strings.HasSuffix(r.URL.Path, "stuck") {
			cut.left = 0
		}
		w.Header().Set("ETag", etag)
		http.ServeContent(cut, r, "", time.Unix(1, 0), bytes.NewReader(content))
	})
	if got, err := readFile(t.Context(), b, "part"); err != nil || !bytes.Equal(got, content) {
		t.Errorf("got %d of a part's %d bytes: %v", len(got), len(content), err)
	}
	source := sourceFile{blobs: b.blobs, key: "source", size: int64(len(content)), modified: time.Unix(1, 0), scratch: t.TempDir()}
	local := must(source.Open(t.Context()))
	defer local.Close()
	if !bytes.Equal(must(io.ReadAll(local)), content) {
		t.Error("a source came with other bytes")
	}
	_, err := readFile(t.Context(), b, "changing")
	wantError(t, err, "changed meanwhile")
	_, err = readFile(t.Context(), b, "stuck")
	wantError(t, err, "at byte 0 of")
}

func TestAPublisherWhoCannotDeleteIsToldAndLeavesOneLease(t *testing.T) {
	written := make(chan string, 100)
	b := gatewayBucket(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.Method {
		case http.MethodPut:
			written <- r.URL.Path
		case http.MethodDelete:
			http.Error(w, "<Error><Code>AccessDenied</Code></Error>", http.StatusForbidden)
		}
	})
	for range 2 {
		wantError(t, b.hold(t.Context(), publisher, func(context.Context) error { return nil }), "s3:DeleteObject")
	}
	if len(written) != 2 {
		t.Fatalf("%d leases were written, want 2", len(written))
	}
	if first, second := <-written, <-written; first != second {
		t.Error("the leases pile up")
	}
}
