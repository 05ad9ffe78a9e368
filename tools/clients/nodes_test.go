package clients

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/trawl/trawl/internal/testutil/testbin"
)

// who asks which node answers: each has its own name in its table.
var who = command{Do: "query", TimeoutMS: 2000, Inline: `{"nodes": [{"id": "page", "op": "list", "table": "history", "key": "node"}]}`}

func named(t *testing.T, name string) *testbin.Project {
	p := shop(t, 0, "")
	p.Write("history.csv", purchases+"node,"+name+",1\n")
	p.Run("build")
	return p
}

func (c *client) reaches(name string) {
	c.t.Helper()
	eventually(c.t, c.name+" reaches "+name, func() bool {
		page := c.do(who).Results["page"]
		return len(page) == 1 && page[0].ID == name
	})
}

func TestClientsSurviveTheLossOfANode(t *testing.T) {
	t.Parallel()
	lasting := named(t, "lasting").Serve()
	update := command{Do: "update", Name: "items", Rows: hardRows}
	for name, lose := range map[string]func(*testbin.Server){
		"killed":  (*testbin.Server).Kill,
		"drained": func(s *testbin.Server) { s.Stop() },
		"frozen":  func(s *testbin.Server) { _ = s.Cmd.Process.Signal(syscall.SIGSTOP) },
	} {
		lost := named(t, name).Serve()
		// Separate clients meet the loss in a query and in an update.
		readers, writers := connectAll(t, lost.RPC, lasting.RPC), connectAll(t, lost.RPC, lasting.RPC)
		for _, c := range append(readers, writers...) {
			c.reaches("lasting")
			c.reaches(name)
		}
		lose(lost)
		for i := range readers {
			for range 8 {
				readers[i].do(who).succeeds()
			}
			for range 8 {
				writers[i].do(update).equals(`{"applied": 3}`)
			}
		}
		lost.Kill()
	}
}

func TestClientsPassDeadNodesAndFindOneThatReturns(t *testing.T) {
	t.Parallel()
	p := named(t, "returned")
	addresses := []string{testbin.FreeAddress(t), testbin.FreeAddress(t), testbin.FreeAddress(t), testbin.FreeAddress(t)}
	clients := connectAll(t, addresses...)
	for range 2 {
		for _, c := range clients {
			c.do(who).fails("unavailable")
			c.do(command{Do: "update", Name: "items", Rows: hardRows}).fails("unavailable")
		}
		server := p.Serve("--rpc", addresses[2])
		for _, c := range clients {
			c.reaches("returned")
		}
		for _, c := range connectAll(t, addresses...) {
			c.do(feed).succeeds()
		}
		server.Kill()
	}
}

func TestTokensAndTLS(t *testing.T) {
	t.Parallel()
	cert, key := testbin.Certificate(t)
	stranger, _ := testbin.Certificate(t)
	p := shop(t, 0, fmt.Sprintf("tls: {cert: %q, key: %q}\n", cert, key))
	p.Env = []string{"TRAWL_ADMIN_TOKEN=admin-secret", "TRAWL_QUERY_TOKEN=query-secret"}
	address, rpc := testbin.FreeAddress(t), []string{testbin.FreeAddress(t)}
	server := testbin.Start(t, p.Command("serve", "--http", address, "--rpc", rpc[0]))
	server.Await(func() bool { return readyOverTLS(address, cert) })
	update := command{Do: "update", Name: "items", Rows: hardRows}
	for _, c := range unconnected(t) {
		c.connect(command{Addresses: rpc, CAFile: cert, Token: "admin-secret\n"}).succeeds()
		c.do(feed).succeeds()
		c.do(update).succeeds()
		c.do(command{Do: "status"}).succeeds()

		c.connect(command{Addresses: rpc, CAFile: cert, Token: "query-secret"}).succeeds()
		c.do(feed).succeeds()
		c.do(update).fails("unauthorized")

		c.connect(command{Addresses: rpc, CAFile: cert}).succeeds()
		c.do(feed).fails("unauthorized")

		byName := []string{strings.Replace(rpc[0], "127.0.0.1", "localhost", 1)} // which the certificate lacks
		for _, config := range []command{
			{Addresses: rpc}, {Addresses: rpc, TLS: true}, {Addresses: rpc, CAFile: stranger}, {Addresses: byName, CAFile: cert},
		} {
			config.Token = "admin-secret"
			c.connect(config).succeeds()
			c.do(feed).fails("unavailable")
		}
	}
}

func readyOverTLS(address, cert string) bool {
	text, _ := os.ReadFile(cert)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(text)
	caller := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}
	response, err := caller.Get("https://" + address + "/readyz")
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}

func TestBadSettingsAreRefusedAtOnce(t *testing.T) {
	eachClient(t, func(t *testing.T, c *client) {
		for _, address := range []string{"", "127.0.0.1", "http://127.0.0.1:7701", "127.0.0.1:0", "127.0.0.1:77010"} {
			c.connect(command{Addresses: []string{address}}).fails("bad_request")
		}
		c.connect(command{}).fails("bad_request")
		free := []string{testbin.FreeAddress(t)}
		_, key := testbin.Certificate(t)
		for _, file := range []string{key, key + ".missing"} {
			c.connect(command{Addresses: free, CAFile: file}).fails("bad_request")
		}
		if r := c.connect(command{Addresses: free, Token: "open\nsesame"}).fails("bad_request"); strings.Contains(r.Error.Message, "sesame") {
			t.Errorf("the message shows the token: %s", r.Error.Message)
		}
	})
}
