package server

import (
	"crypto/tls"
	"os"
	"testing"

	"github.com/trawl/trawl/internal/base/trust"
	"github.com/trawl/trawl/internal/testutil/testbin"
)

func TestBothPortsServeARenewedCertificate(t *testing.T) {
	t.Parallel()
	cert, key := testbin.Certificate(t)
	p := testbin.New(t, map[string]string{
		"trawl.yaml": "tables: {t: {kind: kv, key: id}}\ntls:\n  cert: " + cert + "\n  key: " + key,
	})
	web, calls := testbin.FreeAddress(t), testbin.FreeAddress(t)
	node := testbin.Start(t, p.Command("serve", "--http", web, "--rpc", calls))
	await := func(trusting *tls.Config) {
		for _, address := range []string{web, calls} {
			node.Await(func() bool {
				conn, err := tls.Dial("tcp", address, trusting)
				if err == nil {
					conn.Close()
				}
				return err == nil
			})
		}
	}
	trusting := func(path string) *tls.Config {
		c, err := trust.Only(path)
		if err != nil {
			t.Fatal(err)
		}
		c.NextProtos = []string{"h2"}
		return c
	}
	newCert, newKey := testbin.Certificate(t)
	before, after := trusting(cert), trusting(newCert)
	await(before)
	for _, step := range []struct {
		from, to string
		serves   *tls.Config
	}{{newCert, cert, before}, {newKey, key, after}} {
		if err := os.Rename(step.from, step.to); err != nil {
			t.Fatal(err)
		}
		await(step.serves)
	}
}
