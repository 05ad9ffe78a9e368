package store

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"
)

func TestAGatewayThatStallsFailsTheCall(t *testing.T) {
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "midway") {
			w.Header().Set("Content-Length", "10")
			fmt.Fprint(w, "half")
			w.(http.Flusher).Flush()
		}
		<-r.Context().Done()
	}))
	defer gateway.Close()
	t.Setenv("AWS_MAX_ATTEMPTS", "1")
	b := must(s3Opener(200*time.Millisecond).OpenBucket(t.Context(),
		"s3://b?region=none&anonymous=true&use_path_style=true&endpoint="+gateway.URL))
	defer b.Close()
	for _, key := range []string{"at-once", "midway"} {
		if _, err := b.ReadAll(t.Context(), key); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("%s: %v", key, err)
		}
	}
}
