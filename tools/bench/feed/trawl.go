package main

import (
	"context"

	"github.com/trawl/trawl/tools/bench/workload"
)

// trawlSide is a node whose ANN channel has been set to the wanted recall.
type trawlSide struct {
	workload.Built
	*workload.Node
	caller *workload.Caller
}

func startTrawl(ctx context.Context, shop workload.Shop) (t *trawlSide, err error) {
	t = new(trawlSide)
	t.Built, err = shop.Build(ctx)
	if err != nil {
		return nil, err
	}
	t.Node, err = workload.Serve(ctx, t.Config())
	if err != nil {
		return nil, err
	}
	t.caller, err = shop.Caller(ctx, t.Client)
	if err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

func (t *trawlSide) contender(name string) *workload.Contender {
	return t.caller.Contender(name, t.Process)
}
