package server

import (
	"errors"
	"net/http"

	"github.com/trawl/trawl/engine/monitor"
	"github.com/trawl/trawl/engine/node"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/rpc/auth"
	"github.com/trawl/trawl/internal/table"
)

// api holds the handlers of the routes, and what they need.
type api struct {
	node       *node.Node
	monitor    *monitor.Monitor
	guard      guard
	batches    limits.Batches
	transfers  limits.Transfers
	statusBody func() any
}

func (a *api) query(w http.ResponseWriter, req *http.Request) error {
	body, err := a.readBody(w, req, a.transfers.Queries)
	if err != nil {
		return err
	}
	defer body.release()
	var request *query.Request
	err = limits.Decode(req.Context(), body.Len(), func() (err error) {
		request, err = query.ParseRequest(body.Bytes())
		return err
	})
	if err != nil {
		return err
	}
	if a.node.Config.InlineDAGs == "admin" {
		if err := a.guard.confine(request, req); err != nil {
			return err
		}
	}
	answer := newMessage()
	defer answer.release()
	err = a.monitor.Query(req.Context(), request, func(r *query.Result) error {
		return answer.encode(req.Context(), w, r, a.transfers.Responses)
	})
	if err == nil {
		answer.send(w)
	}
	return err
}

func (a *api) update(w http.ResponseWriter, req *http.Request) error {
	return a.takeBatch(w, req, req.PathValue("table"), a.node.Apply)
}

func (a *api) events(w http.ResponseWriter, req *http.Request) error {
	return a.takeBatch(w, req, req.PathValue("stream"), a.node.SendEvents)
}

func (a *api) takeBatch(w http.ResponseWriter, req *http.Request, name string, apply table.ApplyFunc) error {
	batch, err := a.readBody(w, req, a.transfers.Updates)
	if err != nil {
		return err
	}
	defer batch.release()
	size := int64(batch.Len())
	if err := a.batches.Admit(size); err != nil {
		return err
	}
	defer a.batches.Release(size)
	applied, err := apply(req.Context(), name, batch.Bytes())
	if err != nil {
		return err
	}
	return sendJSON(w, http.StatusOK, applied)
}

func (a *api) export(w http.ResponseWriter, req *http.Request) error {
	setType(w, "application/x-ndjson")
	out := &timedWriter{ResponseWriter: w}
	var err error
	if release := req.URL.Query().Get("shard_of"); release != "" {
		err = a.node.ExportShard(req.Context(), release, req.PathValue("table"), out)
	} else {
		err = a.monitor.Export(req.Context(), req.PathValue("table"), out)
	}
	if err != nil && out.begun {
		// Breaking the connection is the one way left to say that the table is not whole.
		a.node.Logger.Warn("an export was cut short", "error", err)
		panic(http.ErrAbortHandler)
	}
	return err
}

func (a *api) reload(w http.ResponseWriter, req *http.Request) error {
	if err := a.node.Reload(req.Context()); err != nil {
		return err
	}
	release, err := a.monitor.AwaitNewest(req.Context())
	if err != nil {
		return err
	}
	return sendJSON(w, http.StatusOK, map[string]string{"release": release})
}

func (a *api) status(w http.ResponseWriter, _ *http.Request) error {
	return sendJSON(w, http.StatusOK, a.statusBody())
}

func (a *api) health(w http.ResponseWriter, _ *http.Request) error {
	return sendJSON(w, http.StatusOK, map[string]bool{"ok": true})
}

func (a *api) readiness(w http.ResponseWriter, req *http.Request) error {
	err := a.monitor.Ready()
	if _, partial := errors.AsType[node.PartialError](err); err == nil || partial && req.URL.Query().Has("partial") {
		return a.health(w, req)
	}
	if a.guard.admit(auth.Admin, req) != nil { // the cause may name files and hosts
		return fault.New(fault.Unavailable, "the node is not ready; /v1/status says why")
	}
	return err
}
