package engine_test

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/trawl/trawl/engine"
	"github.com/trawl/trawl/internal/testutil/testbin"
)

func TestEveryFailureIsAnError(t *testing.T) {
	ctx, request := t.Context(), []byte(`{"dag": {"nodes": [{"id": "x", "op": "list", "table": "similar", "key": "tea"}]}}`)
	var last *engine.Error
	expect := func(code, words string) func(any, error) {
		return func(_ any, err error) {
			t.Helper()
			if !errors.As(err, &last) || last.Code != code || !strings.Contains(last.Message, words) {
				t.Fatalf("got %#v, want %s with %q", err, code, words)
			}
		}
	}
	project := testbin.New(t, map[string]string{"trawl.yaml": shop, "similar.csv": "item,neighbour,weight\ntea,mug,1\n"})
	path := filepath.Join(project.Dir, "trawl.yaml")
	trawl, err := engine.Open(ctx, path)
	check(err)
	defer trawl.Close()
	expect("unavailable", "another node")(engine.Open(ctx, path))
	expect("unavailable", "no release")(trawl.Query(ctx, request))
	expect("bad_request", "similar")(nil, trawl.Build(ctx, engine.BuildOptions{Names: []string{"similr"}}))
	check(trawl.Build(ctx, engine.BuildOptions{}))
	expect("not_found", "similar")(trawl.Update(ctx, "similr", nil))
	expect("too_large", "request_bytes")(trawl.Query(ctx, make([]byte, 16<<20+1)))
	expect("bad_request", "nothing")(trawl.Query(ctx, []byte(`{"dag": {"nodes": [{"id": "x", "op": "nothing"}]}}`)))
	if last.Node != "x" {
		t.Errorf("%v blames node %q", last, last.Node)
	}
	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	expect("timeout", "")(trawl.Query(cancelled, request))
	if !errors.Is(last, context.Canceled) {
		t.Errorf("%v is not context.Canceled", last)
	}
	check(trawl.Close())
	expect("unavailable", "closed")(trawl.Query(ctx, request))
	expect("unavailable", "closed")(trawl.Update(ctx, "similar", nil))
}
