package server

import (
	"net"
	"net/http"
	"net/netip"
	"strings"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/rpc/auth"
)

// route is one call of the API. A handler that returns an error has written nothing.
type route struct {
	method, path string
	needs        auth.Rights
	handle       func(*Server, http.ResponseWriter, *http.Request) error
}

var routes = []route{
	{http.MethodPost, "/v1/query", auth.Query, (*Server).query},
	{http.MethodGet, "/v1/dags/{name}", auth.Query, (*Server).dag},
	{http.MethodPost, "/v1/tables/{table}/updates", auth.Admin, (*Server).update},
	{http.MethodGet, "/v1/tables/{table}/rows", auth.Query | auth.Admin, (*Server).export},
	{http.MethodPost, "/v1/reload", auth.Admin, (*Server).reload},
	{http.MethodGet, "/v1/status", auth.Admin, (*Server).status},
	{http.MethodGet, "/healthz", auth.Open, (*Server).health},
	{http.MethodGet, "/readyz", auth.Open, (*Server).readiness},
	{http.MethodGet, "/v1/dags", auth.Query, (*Server).dags},
	{http.MethodGet, "/v1/tables", auth.Admin, (*Server).schemas},
	{http.MethodGet, "/v1/releases", auth.Admin, (*Server).releases},
	{http.MethodGet, "/v1/traces/{id}", auth.Query, (*Server).trace},
	{http.MethodGet, "/v1/traces/{id}/timeline", auth.Query, (*Server).timeline},
	{http.MethodGet, "/metrics", auth.Admin, (*Server).metrics},
	{http.MethodGet, "/debug/pprof/{profile}", auth.Admin, (*Server).profile},
	{http.MethodGet, "/openapi.json", auth.Query, (*Server).describe},
	{http.MethodGet, "/{$}", auth.Open, (*Server).console},
	{http.MethodGet, "/console/{file}", auth.Open, (*Server).console},
}

func (s *Server) handler() http.Handler {
	mux, methods := http.NewServeMux(), map[string][]string{}
	var calls []string
	for _, r := range routes {
		mux.HandleFunc(r.method+" "+r.path, func(w http.ResponseWriter, req *http.Request) { s.serve(r, w, req) })
		methods[r.path], calls = append(methods[r.path], r.method), append(calls, r.method+" "+strings.TrimSuffix(r.path, "{$}"))
	}
	for path, list := range methods {
		allowed := strings.Join(list, ", ")
		mux.HandleFunc(path, func(w http.ResponseWriter, req *http.Request) {
			w.Header().Set("Allow", allowed)
			sendError(w, http.StatusMethodNotAllowed, fault.Bad("%s takes %s, not %s", path, allowed, req.Method))
		})
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, req *http.Request) {
		s.fail(w, req, fault.New(fault.NotFound, "there is no route %.200q; the routes are %s", req.URL.Path, strings.Join(calls, ", ")))
	})
	return mux
}

func (s *Server) serve(r route, w http.ResponseWriter, req *http.Request) {
	defer s.recoverPanic(w, req)
	err := s.admit(r.needs, req)
	if err == nil {
		err = r.handle(s, w, req)
	}
	if err != nil {
		s.fail(w, req, err)
	}
}

func (s *Server) admit(needs auth.Rights, req *http.Request) error {
	if needs == auth.Open {
		return nil
	}
	if fromOtherOrigin(req) {
		return fault.New(fault.Unauthorized, "a web page of another origin may not call this node")
	}
	// A page can make its own name lead to loopback, and so become the node's origin.
	if s.Tokens.Admin == "" && !s.Insecure && !cannotBeRebound(req.Host) {
		return fault.New(fault.Unauthorized, "without %s this node answers only as localhost or an IP address, not as %.200q", auth.AdminVariable, req.Host)
	}
	return s.Tokens.Check(req.Header.Get("Authorization"), needs)
}

var origins = http.NewCrossOriginProtection()

// fromOtherOrigin holds a GET to the same rule as a POST: an export is not cheap.
func fromOtherOrigin(req *http.Request) bool {
	if req.Method != http.MethodPost {
		req = req.Clone(req.Context())
		req.Method = http.MethodPost
	}
	return origins.Check(req) != nil
}

func cannotBeRebound(host string) bool {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	_, err := netip.ParseAddr(strings.Trim(host, "[]"))
	return err == nil || strings.EqualFold(host, "localhost")
}
