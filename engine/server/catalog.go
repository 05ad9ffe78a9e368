package server

import (
	"net/http"

	"github.com/trawl/trawl/internal/table"
)

func (a *api) dags(w http.ResponseWriter, _ *http.Request) error {
	return sendJSON(w, http.StatusOK, map[string]any{"dags": a.node.Status().DAGs})
}

func (a *api) schemas(w http.ResponseWriter, _ *http.Request) error {
	view, err := a.node.Pin()
	if err != nil {
		return err
	}
	catalog, schemas := view.Catalog(), map[string]*table.Schema{}
	view.Unpin()
	for i, name := range catalog.Names {
		schemas[name] = catalog.Schemas[i]
	}
	answer := map[string]any{"tables": schemas}
	if len(catalog.Aliases) > 0 {
		answer["aliases"] = catalog.Aliases
	}
	return sendJSON(w, http.StatusOK, answer)
}

func (a *api) releases(w http.ResponseWriter, req *http.Request) error {
	releases, err := a.node.Releases(req.Context())
	if err != nil {
		return err
	}
	return sendJSON(w, http.StatusOK, map[string]any{"releases": releases})
}
