package server

import (
	"fmt"
	"net/http"

	"github.com/trawl/trawl/engine/node"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/rpc/auth"
)

func (s *Server) query(w http.ResponseWriter, req *http.Request) error {
	buffer, err := s.readBody(w, req)
	if err != nil {
		return err
	}
	defer recycle(buffer)
	request, err := query.ParseRequest(buffer.Bytes())
	if err != nil {
		return err
	}
	if request.Name == "" && s.node.Config.InlineDAGs == "admin" {
		if err := s.Tokens.Check(req.Header.Get("Authorization"), auth.Admin); err != nil {
			return fmt.Errorf("under inline_dags: admin, name a stored DAG, or else %w", err)
		}
	}
	buffer.Reset()
	answer := buffer.AvailableBuffer()
	err = s.Monitor.Query(req.Context(), request, func(r *query.Result) error {
		answer = r.AppendJSON(answer)
		return nil
	})
	if err != nil {
		return err
	}
	answer = append(answer, '\n')
	send(w, http.StatusOK, answer)
	buffer.Grow(len(answer)) // so that the next answer fits
	return nil
}

func (s *Server) dag(w http.ResponseWriter, req *http.Request) error {
	text, err := s.node.DAG(req.PathValue("name"))
	if err == nil {
		send(w, http.StatusOK, []byte(text))
	}
	return err
}

func (s *Server) update(w http.ResponseWriter, req *http.Request) error {
	size := int64(s.node.Config.Limits.RequestBytes)
	if req.ContentLength >= 0 {
		size = min(size, req.ContentLength)
	}
	if err := s.batches.Admit(size); err != nil {
		return err
	}
	defer s.batches.Release(size)
	batch, err := s.readBody(w, req)
	if err != nil {
		return err
	}
	defer recycle(batch)
	applied, err := s.node.Update(req.Context(), req.PathValue("table"), batch.Bytes())
	if err != nil {
		return err
	}
	return sendJSON(w, http.StatusOK, map[string]int{"applied": applied})
}

func (s *Server) export(w http.ResponseWriter, req *http.Request) error {
	setType(w, "application/x-ndjson")
	out := &timedWriter{ResponseWriter: w}
	var err error
	if release := req.URL.Query().Get("shard_of"); release != "" {
		err = s.node.ExportShard(req.Context(), release, req.PathValue("table"), out)
	} else {
		err = s.Monitor.Export(req.Context(), req.PathValue("table"), out)
	}
	if err != nil && out.begun {
		// Breaking the connection is the one way left to say that the table is not whole.
		s.node.Logger.Warn("an export was cut short", "error", err)
		panic(http.ErrAbortHandler)
	}
	return err
}

func (s *Server) reload(w http.ResponseWriter, req *http.Request) error {
	if err := s.node.Reload(req.Context()); err != nil {
		return err
	}
	release, err := s.Monitor.AwaitNewest(req.Context())
	if err != nil {
		return err
	}
	return sendJSON(w, http.StatusOK, map[string]string{"release": release})
}

// member is a node that answers for this one's tables. Alone, a node lists itself.
type member struct {
	URL     string `json:"url"`
	Release string `json:"release"`
}

// Status returns the body of GET /v1/status.
func (s *Server) Status() any {
	status := s.Monitor.Status()
	if status.Cluster != nil {
		return status
	}
	return struct {
		node.Status
		Members []member `json:"members"`
	}{status, []member{{s.URL(), status.Release}}}
}

func (s *Server) status(w http.ResponseWriter, _ *http.Request) error {
	return sendJSON(w, http.StatusOK, s.Status())
}

func (s *Server) health(w http.ResponseWriter, _ *http.Request) error {
	return sendJSON(w, http.StatusOK, map[string]bool{"ok": true})
}

func (s *Server) readiness(w http.ResponseWriter, req *http.Request) error {
	err := s.Monitor.Ready()
	if err == nil {
		return s.health(w, req)
	}
	if s.admit(auth.Admin, req) != nil { // the cause may name files and hosts
		return fault.New(fault.Unavailable, "the node is not ready; /v1/status says why")
	}
	return err
}
