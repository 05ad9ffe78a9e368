package engine_test

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/trawl/trawl/engine"
	"github.com/trawl/trawl/internal/testbin"
)

func TestEveryFailureIsAnError(t *testing.T) {
	ctx, request := t.Context(), []byte(`{"dag": {"nodes": [{"id": "x", "op": "list", "table": "similar", "key": "tea"}]}}`)
	expect := func(code, words string) func(any, error) *engine.Error {
		return func(_ any, err error) *engine.Error {
			t.Helper()
			e, ok := errors.AsType[*engine.Error](err)
			if !ok || e.Code != code || !strings.Contains(e.Message, words) {
				t.Fatalf("got %#v, want %s with %q", err, code, words)
			}
			return e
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
	if e := expect("bad_request", "nothing")(trawl.Query(ctx, []byte(`{"dag": {"nodes": [{"id": "x", "op": "nothing"}]}}`))); e.Node != "x" {
		t.Errorf("%v blames node %q", e, e.Node)
	}
	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	if e := expect("timeout", "")(trawl.Query(cancelled, request)); !errors.Is(e, context.Canceled) {
		t.Errorf("%v is not context.Canceled", e)
	}
	check(trawl.Close())
	expect("unavailable", "closed")(trawl.Query(ctx, request))
	expect("unavailable", "closed")(trawl.Update(ctx, "similar", nil))
}
