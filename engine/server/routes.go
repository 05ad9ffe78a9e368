package server

import (
	"log/slog"
	"net/http"
	"strings"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/rpc/auth"
)

// route is one call of the API. A handler that returns an error has written nothing.
type route struct {
	method, path string
	needs        auth.Rights
	handle       func(*api, http.ResponseWriter, *http.Request) error
}

var routes = []route{
	{http.MethodPost, "/v1/query", auth.Query, (*api).query},
	{http.MethodGet, "/v1/dags/{name}", auth.Query, (*api).dag},
	{http.MethodPost, "/v1/tables/{table}/updates", auth.Admin, (*api).update},
	{http.MethodPost, "/v1/events/{stream}", auth.Admin, (*api).events},
	{http.MethodGet, "/v1/tables/{table}/rows", auth.Query | auth.Admin, (*api).export},
	{http.MethodPost, "/v1/reload", auth.Admin, (*api).reload},
	{http.MethodGet, "/v1/status", auth.Admin, (*api).status},
	{http.MethodGet, "/healthz", auth.Open, (*api).health},
	{http.MethodGet, "/readyz", auth.Open, (*api).readiness},
	{http.MethodGet, "/v1/dags", auth.Query, (*api).dags},
	{http.MethodGet, "/v1/tables", auth.Admin, (*api).schemas},
	{http.MethodGet, "/v1/tables/{table}/keys", auth.Query | auth.Admin, (*api).keys},
	{http.MethodGet, "/v1/releases", auth.Admin, (*api).releases},
	{http.MethodGet, "/v1/traces/{id}", auth.Admin, (*api).trace},
	{http.MethodGet, "/v1/traces/{id}/timeline", auth.Admin, (*api).timeline},
	{http.MethodGet, "/metrics", auth.Admin, (*api).metrics},
	{http.MethodGet, "/debug/pprof/{profile}", auth.Admin, (*api).profile},
	{http.MethodGet, "/openapi.json", auth.Query, (*api).describe},
	{http.MethodGet, "/{$}", auth.Open, (*api).console},
	{http.MethodGet, "/console/{file}", auth.Open, (*api).console},
}

// router takes a request past the guard to its handler, and turns failures into responses.
type router struct {
	api    *api
	logger *slog.Logger
}

func (rt *router) handler() http.Handler {
	mux, methods := http.NewServeMux(), map[string][]string{}
	var calls []string
	for _, r := range routes {
		mux.HandleFunc(r.method+" "+r.path, func(w http.ResponseWriter, req *http.Request) { rt.serve(r, w, req) })
		methods[r.path] = append(methods[r.path], r.method)
		calls = append(calls, r.method+" "+strings.TrimSuffix(r.path, "{$}"))
	}
	for path, list := range methods {
		allowed := strings.Join(list, ", ")
		mux.HandleFunc(path, func(w http.ResponseWriter, req *http.Request) {
			w.Header().Set("Allow", allowed)
			sendError(w, http.StatusMethodNotAllowed, fault.Bad("%s takes %s, not %s", path, allowed, req.Method))
		})
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, req *http.Request) {
		known := strings.Join(calls, ", ")
		rt.fail(w, req, fault.New(fault.NotFound, "there is no route %.200q; the routes are %s", req.URL.Path, known))
	})
	return mux
}

func (rt *router) serve(r route, w http.ResponseWriter, req *http.Request) {
	defer rt.recoverPanic(w, req)
	err := rt.api.guard.admit(r.needs, req)
	if err == nil {
		err = r.handle(rt.api, w, req)
	}
	if err != nil {
		rt.fail(w, req, err)
	}
}
