package proxy

import (
	"cmp"
	"context"
	"runtime"
	"time"

	"github.com/trawl/trawl/dag/remote"
	"github.com/trawl/trawl/engine/node"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/wire"
)

// Requests that wait for other shards stand in no worker's queue, so the scheduler cannot
// see them pile up. Past so many, those of a DAG that has more than its share are shed here.
var mostRequests = 128 * runtime.GOMAXPROCS(0)

var errOverloaded = fault.New(fault.Overloaded, "the node is past its capacity, and shed this request")

// Query runs a request on all shards. The result is valid only during emit.
func (p *Proxy) Query(ctx context.Context, req *query.Request, emit func(*query.Result) error) error {
	return p.coordinate(ctx, req, func(v *view) error {
		return p.node.Run(v.batcher.ctx, req, v.View, v, func(r *query.Result) error {
			r.Shards = v.Count()
			r.Answered = v.cover(&r.Warnings)
			return emit(r)
		})
	})
}

// AnswerPeer runs a fragment of another cluster's request on all shards.
func (p *Proxy) AnswerPeer(ctx context.Context, req *query.Request, fragment *remote.FragmentRequest,
	emit func(*remote.FragmentResult) error,
) error {
	return p.coordinate(ctx, req, func(v *view) error {
		return p.node.RunFragment(v.batcher.ctx, req, v, fragment, func(r *remote.FragmentResult) error {
			r.Release = v.Release()
			r.Shards = v.Count()
			r.Answered = v.cover(&r.Warnings)
			return emit(r)
		})
	})
}

// coordinate does a request's work on a view of all shards, which the work must unpin.
// If that fails because the cluster has moved on to another release, it starts again there.
func (p *Proxy) coordinate(ctx context.Context, req *query.Request, work func(*view) error) error {
	if !p.requests.Enter(req.Name, mostRequests, p.node.Config.Shares) {
		p.cluster.shed.Add(1)
		return errOverloaded
	}
	defer p.requests.Leave(req.Name)
	began := time.Now()
	release, err := p.run(ctx, req, work)
	if err != nil && fault.From(err).Code == fault.Unavailable && release != p.cluster.routes.Load().release {
		ctx, cancel := context.WithDeadline(ctx, began.Add(cmp.Or(req.Timeout, query.DefaultTimeout)))
		defer cancel()
		_, err = p.run(ctx, req, work)
	}
	return err
}

func (p *Proxy) run(ctx context.Context, req *query.Request, work func(*view) error) (release string, err error) {
	own, err := p.pin()
	if err != nil {
		return "", err
	}
	if err := own.Gap(); err != nil {
		defer own.Unpin()
		return own.Release(), err
	}
	// A plan node may outlive the response, so this cannot wait until a fragment needs it.
	sent := query.Request{Name: req.Name, Variant: req.Variant, Params: req.Params, Partial: req.Partial}
	if req.Name == "" {
		sent.DAG = req.DAG
	}
	request, err := wire.EncodeQuery(&sent, 0)
	if err != nil {
		own.Unpin()
		return "", err
	}
	release = own.Release()
	return release, work(p.cluster.newView(ctx, own, req, request))
}

// pin returns this server's view of the release that requests run on.
func (p *Proxy) pin() (*node.View, error) {
	for range 2 { // the routes may have changed in between
		if own := p.node.PinRelease(p.cluster.routes.Load().release); own != nil {
			return own, nil
		}
	}
	return nil, p.whyNoRelease()
}
