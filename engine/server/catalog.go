package server

import (
	"net/http"

	"github.com/trawl/trawl/engine/node"
	"github.com/trawl/trawl/internal/query/experiment"
	"github.com/trawl/trawl/internal/table"
)

// pinServing returns the view that requests run on. In a cluster, the node may also hold a newer one.
func (a *api) pinServing() (*node.View, error) {
	if view := a.node.PinRelease(a.monitor.Status().Release); view != nil {
		return view, nil
	}
	return a.node.Pin()
}

func (a *api) dags(w http.ResponseWriter, _ *http.Request) error {
	status := a.monitor.Status()
	body := struct {
		DAGs        []string                        `json:"dags"`
		Release     string                          `json:"release"`
		Experiments map[string][]experiment.Variant `json:"experiments,omitempty"`
	}{DAGs: status.DAGs, Release: status.Release}
	if view := a.node.PinRelease(status.Release); view != nil {
		body.Experiments = view.Variants()
		view.Unpin()
	}
	return sendJSON(w, http.StatusOK, body)
}

func (a *api) dag(w http.ResponseWriter, req *http.Request) error {
	view, err := a.pinServing()
	if err != nil {
		return err
	}
	text, err := view.DAG(req.PathValue("name"))
	view.Unpin()
	if err == nil {
		send(w, http.StatusOK, []byte(text))
	}
	return err
}

func (a *api) keys(w http.ResponseWriter, req *http.Request) error {
	const examples = 3
	view, err := a.pinServing()
	if err != nil {
		return err
	}
	keys, err := view.FirstKeys(req.Context(), req.PathValue("table"), examples)
	view.Unpin()
	if err != nil {
		return err
	}
	return sendJSON(w, http.StatusOK, map[string]any{"keys": keys})
}

func (a *api) schemas(w http.ResponseWriter, _ *http.Request) error {
	view, err := a.pinServing()
	if err != nil {
		return err
	}
	catalog, schemas := view.Catalog(), map[string]*table.Schema{}
	view.Unpin()
	for i, name := range catalog.Names {
		schemas[name] = catalog.Schemas[i].AsDeclared()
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
