package rpc

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/config"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/rpc/auth"
	"github.com/trawl/trawl/internal/table"
	"github.com/trawl/trawl/internal/wire"
)

// Node is what the public service calls.
type Node struct {
	Query  func(ctx context.Context, request *query.Request, emit func(*query.Result) error) error
	Update table.ApplyFunc
	Events table.ApplyFunc
	Status func() any // the body of GET /v1/status
}

// public is the service of sdk/trawl.fbs.
type public struct {
	node    Node
	config  *config.Config
	batches limits.Batches
	replies *limits.Room
}

func (s *Server) handlePublic(node Node) {
	p := &public{node, s.Config, limits.NewBatches(s.Config.Limits), s.transfers.Responses}
	s.Handle(wire.QueryMethod, auth.Query, p.query)
	s.Handle(wire.UpdateMethod, auth.Admin, p.update)
	s.Handle(wire.EventsMethod, auth.Admin, p.events)
	s.Handle(wire.StatusMethod, auth.Admin, p.status)
}

func (p *public) query(ctx context.Context, x *Exchange) error {
	if err := p.config.Limits.CheckRequestSize(int64(len(x.Request))); err != nil {
		return err
	}
	var request *query.Request
	var callerTimeout time.Duration
	err := limits.Decode(ctx, len(x.Request), func() (err error) {
		request, callerTimeout, err = wire.DecodeQuery(x.Request)
		return err
	})
	if err != nil {
		return err
	}
	if p.config.InlineDAGs == "admin" {
		if err := auth.Confine(request, x.NotAdmin); err != nil {
			return err
		}
	}
	if callerTimeout != 0 && callerTimeout < cmp.Or(request.Timeout, query.DefaultTimeout) {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, callerTimeout)
		defer cancel()
	}
	// The replies are sent later, so that a slow reader keeps no release in memory.
	return p.node.Query(ctx, request, func(r *query.Result) error {
		encode := func() { x.Replies = wire.EncodeResult(x.Replies, r) }
		if r.Size <= limits.SmallResponse {
			encode()
			return nil
		}
		x.replyHold = p.replies.Hold(x.cutOff)
		return x.replyHold.Encode(x.stream.ctx, r.Size, encode)
	})
}

func (p *public) update(ctx context.Context, x *Exchange) error {
	return p.takeBatch(ctx, x, p.node.Update)
}

func (p *public) events(ctx context.Context, x *Exchange) error {
	return p.takeBatch(ctx, x, p.node.Events)
}

func (p *public) takeBatch(ctx context.Context, x *Exchange, apply table.ApplyFunc) error {
	name, lines, err := wire.DecodeUpdate(x.Request)
	if err = cmp.Or(err, p.config.Limits.CheckRequestSize(int64(len(lines)))); err != nil {
		return err
	}
	if err := p.batches.Admit(int64(len(lines))); err != nil {
		return err
	}
	defer p.batches.Release(int64(len(lines)))
	applied, err := apply(ctx, name, lines)
	if err == nil {
		x.Replies = append(x.Replies, wire.EncodeApplied(applied))
	}
	return err
}

func (p *public) status(_ context.Context, x *Exchange) error {
	text, err := json.Marshal(p.node.Status())
	if err == nil {
		x.Replies = append(x.Replies, wire.EncodeStatus(text))
	}
	return err
}
