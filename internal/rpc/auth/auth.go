// Package auth decides what a caller may do, from the bearer token that it shows.
package auth

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net"
	"os"
	"strings"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/query"
)

// The environment variables that hold the tokens.
const (
	QueryVariable = "TRAWL_QUERY_TOKEN"
	AdminVariable = "TRAWL_ADMIN_TOKEN"
)

// Rights is a set of things that a caller may do.
type Rights uint8

// The rights. A call that needs none is Open.
const (
	Open  Rights = 0
	Query Rights = 1
	Admin Rights = 2
)

// Tokens is a node's secrets. One that is empty is not set.
type Tokens struct{ Query, Admin string }

// FromEnvironment reads the tokens, without the newline that a secret's file often ends in.
func FromEnvironment() Tokens {
	return Tokens{Query: strings.TrimSpace(os.Getenv(QueryVariable)), Admin: strings.TrimSpace(os.Getenv(AdminVariable))}
}

// Check refuses a caller, given its Authorization header, who lacks any of some rights.
func (t Tokens) Check(authorization string, needed Rights) error {
	switch lacking := needed &^ t.rights(authorization); {
	case lacking == 0:
		return nil
	case needed&Admin != 0 && t.Admin == "":
		return fault.New(fault.Unauthorized, "this needs %s, and the node was started with %s alone",
			AdminVariable, QueryVariable)
	case lacking&Admin != 0 || t.Query == "":
		return fault.New(fault.Unauthorized,
			"this needs the node's %s, sent as \"Authorization: Bearer TOKEN\"", AdminVariable)
	}
	return fault.New(fault.Unauthorized,
		"this needs the node's %s, sent as \"Authorization: Bearer TOKEN\"", QueryVariable)
}

func (t Tokens) rights(authorization string) Rights {
	var shown string
	if scheme, token, _ := strings.Cut(authorization, " "); strings.EqualFold(scheme, "Bearer") {
		shown = strings.TrimSpace(token)
	}
	switch {
	case t == Tokens{} || matches(shown, t.Admin):
		return Query | Admin
	case matches(shown, t.Query):
		return Query
	}
	return Open
}

// Confine refuses, for inline_dags: admin, a request that could show more than a stored DAG
// returns. notAdmin says why the caller lacks the admin right, or is nil.
func Confine(r *query.Request, notAdmin error) error {
	switch {
	case notAdmin == nil || r.OnlyRunsStored():
		return nil
	case r.Name == "":
		return fmt.Errorf("under inline_dags: admin, name a stored DAG, or else %w", notAdmin)
	}
	return fmt.Errorf("under inline_dags: admin, leave out debug and why, or else %w", notAdmin)
}

// matches compares digests, so that its time tells not even the token's length.
func matches(shown, token string) bool {
	a, b := sha256.Sum256([]byte(shown)), sha256.Sum256([]byte(token))
	return subtle.ConstantTimeCompare(a[:], b[:]) == 1 && token != ""
}

// Listen listens on a TCP address. Beyond loopback it needs an admin token, or insecure.
func (t Tokens) Listen(address string, insecure bool) (net.Listener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, err
	}
	if !resolved.IP.IsLoopback() && t.Admin == "" && !insecure {
		return nil, fault.Bad("%s is beyond loopback, where anyone could read and change the tables: "+
			"set %s, or pass --insecure", address, AdminVariable)
	}
	return net.Listen("tcp", resolved.String())
}
