package dag

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/dag/remote"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/table"
	"github.com/trawl/trawl/operators"
)

// oneShard is a view as a shard's fragment sees it, which calls no other shard.
type oneShard struct {
	remote.Shards
	own table.View
}

func (s oneShard) Catalog() *table.Catalog { return s.own.Catalog() }
func (s oneShard) IDs() ids.Snapshot       { return s.own.IDs() }
func (s oneShard) Unpin()                  { s.own.Unpin() }
func (s oneShard) Own() table.View         { return s.own }
func (oneShard) Remote(int) bool           { return true }
func (oneShard) Member() string            { return "m" }

func TestAFragmentStopsWhenItsCallIsCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var checked error
	leave := &op.Declaration{Name: "leave", Compile: func(op.Compiler) op.Run {
		return func(x *op.Context) (*batch.Batch, error) {
			cancel()
			checked = x.Work(0)
			return x.In(), checked
		}
	}}
	runner := New(append(operators.All(), leave), Options{Limits: limits.Default(), Workers: 1})
	defer runner.Close()
	request := &query.Request{Timeout: 10 * time.Second, DAG: `{"nodes": [{"id": "found", "op": "search", "table": "items"},
		{"id": "last", "op": "leave", "in": "found", "optional": true}, {"id": "out", "op": "gather", "in": "last"}]}`}
	view, fragment := oneShard{own: newRig(t, limits.Default()).view}, &remote.FragmentRequest{Kind: remote.Chain, Node: "last"}
	err := runner.RunFragment(ctx, request, view, fragment, func(*remote.FragmentResult) error { return nil })
	if !errors.Is(checked, op.ErrRequestTimeout) || err == nil {
		t.Errorf("the operator was told %v, and the fragment gave %v", checked, err)
	}
}
