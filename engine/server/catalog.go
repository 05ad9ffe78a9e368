package server

import (
	"net/http"

	"github.com/trawl/trawl/internal/table"
)

func (s *Server) dags(w http.ResponseWriter, _ *http.Request) error {
	return sendJSON(w, http.StatusOK, map[string]any{"dags": s.node.Status().DAGs})
}

func (s *Server) schemas(w http.ResponseWriter, _ *http.Request) error {
	view, err := s.node.Pin()
	if err != nil {
		return err
	}
	catalog, schemas := view.Catalog(), map[string]*table.Schema{}
	view.Unpin()
	for i, name := range catalog.Names {
		schemas[name] = catalog.Schemas[i]
	}
	return sendJSON(w, http.StatusOK, map[string]any{"tables": schemas})
}

func (s *Server) releases(w http.ResponseWriter, req *http.Request) error {
	releases, err := s.node.Releases(req.Context())
	if err != nil {
		return err
	}
	return sendJSON(w, http.StatusOK, map[string]any{"releases": releases})
}
