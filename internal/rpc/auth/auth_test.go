package auth

import (
	"strings"
	"testing"
)

func TestRights(t *testing.T) {
	both, admin, query := Tokens{Query: "q", Admin: "a"}, Tokens{Admin: "a"}, Tokens{Query: "q"}
	for _, c := range []struct {
		tokens Tokens
		header string
		want   Rights
	}{
		{Tokens{}, "", Query | Admin},
		{both, "", Open},
		{both, "Bearer ", Open},
		{both, "Bearer q", Query},
		{both, "bearer  q", Query},
		{both, "Basic q", Open},
		{both, "Bearer qq", Open},
		{both, "Bearer a", Query | Admin},
		{admin, "", Open},
		{admin, "Bearer ", Open},
		{admin, "Bearer a", Query | Admin},
		{query, "", Open},
		{query, "Bearer ", Open},
		{query, "Bearer q", Query},
	} {
		for _, needed := range []Rights{Open, Query, Admin, Query | Admin} {
			if err := c.tokens.Check(c.header, needed); (err == nil) != (needed&^c.want == 0) {
				t.Errorf("%+v, %q, needing %d: %v", c.tokens, c.header, needed, err)
			}
		}
	}
}

func TestListenBeyondLoopbackNeedsAnAdminToken(t *testing.T) {
	for _, address := range []string{":0", "0.0.0.0:0", "[::]:0"} {
		if _, err := (Tokens{Query: "q"}).Listen(address, false); err == nil || !strings.Contains(err.Error(), "--insecure") {
			t.Errorf("%s: %v", address, err)
		}
	}
	listener, err := Tokens{}.Listen("127.0.0.1:0", false)
	if err != nil {
		t.Fatal(err)
	}
	listener.Close()
}
