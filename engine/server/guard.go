package server

import (
	"net"
	"net/http"
	"net/netip"
	"strings"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/rpc/auth"
)

// guard decides who may call a route.
type guard struct {
	tokens   auth.Tokens
	insecure bool
}

func (g guard) admit(needs auth.Rights, req *http.Request) error {
	if needs == auth.Open {
		return nil
	}
	if fromOtherOrigin(req) {
		return fault.New(fault.Unauthorized, "a web page of another origin may not call this node")
	}
	// A page can make its own name lead to loopback, and so become the node's origin.
	if g.tokens.Admin == "" && !g.insecure && !cannotBeRebound(req.Host) {
		return fault.New(fault.Unauthorized, "without %s this node answers only as localhost or an IP address, not as %.200q", auth.AdminVariable, req.Host)
	}
	return g.tokens.Check(req.Header.Get("Authorization"), needs)
}

func (g guard) confine(request *query.Request, req *http.Request) error {
	if request.OnlyRunsStored() {
		return nil
	}
	return auth.Confine(request, g.tokens.Check(req.Header.Get("Authorization"), auth.Admin))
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
