package sdk_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/trawl/trawl/internal/testutil/testbin"
	"github.com/trawl/trawl/sdk"
)

func answers(t *testing.T, client *sdk.Client) func() bool {
	return func() bool {
		_, err := client.Query(t.Context(), likeTea)
		return err == nil
	}
}

func expect(t *testing.T, err, kind error, words string) {
	t.Helper()
	if !errors.Is(err, kind) || err != nil && !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want %v with %q", err, kind, words)
	}
}

func TestFailoverAndRestart(t *testing.T) {
	p := shop(t, "")
	first, second := p.Serve(), p.Serve("--data-dir", "second")
	client := clientOf(t, first, second)
	patient := likeTea
	patient.Timeout = 10 * time.Second
	var answered atomic.Int32
	var stop atomic.Bool
	var load sync.WaitGroup
	for range 4 {
		load.Go(func() {
			for ; !stop.Load(); answered.Add(1) {
				if _, err := client.Query(t.Context(), patient); err != nil {
					t.Error(err)
				}
			}
		})
	}
	goOn := func() {
		target := answered.Load() + 100
		second.Await(func() bool { return answered.Load() > target })
	}
	goOn()
	first.Kill()
	goOn()
	stop.Store(true)
	load.Wait()
	if status := second.Stop(); status != 0 {
		t.Errorf("with a client connected, serve ends with %d:\n%s", status, second.Log())
	}
	_, err := client.Query(t.Context(), likeTea)
	expect(t, err, sdk.ErrUnavailable, "127.0.0.1")

	p.Serve("--rpc", first.RPC).Await(answers(t, client))
	expect(t, client.Update(t.Context(), "items", map[string]string{"id": "pot"}), nil, "")
	expect(t, client.Close(), nil, "")
	_, err = client.Query(t.Context(), likeTea)
	expect(t, err, sdk.ErrUnavailable, "closed")
}

func TestEveryCallWithEveryToken(t *testing.T) {
	p := shop(t, "inline_dags: admin\n")
	p.Env = []string{"TRAWL_QUERY_TOKEN=reader", "TRAWL_ADMIN_TOKEN=owner"}
	server := p.Serve()
	for token, allowed := range map[string]int{"": 0, "wrong": 0, "reader": 1, "owner\n": 5} {
		client := connect(t, sdk.Config{Addresses: []string{server.RPC}, Token: token})
		_, stored := client.Query(t.Context(), likeTea)
		_, inline := client.Query(t.Context(), sdk.Request{DAG: shopFiles["dags/similar.json"], Params: likeTea.Params})
		_, why := client.Query(t.Context(), sdk.Request{Stored: likeTea.Stored, Params: likeTea.Params, Why: []string{"pot"}})
		_, status := client.Status(t.Context())
		for i, err := range []error{stored, inline, why, status, client.Update(t.Context(), "items", map[string]string{"id": "pot"})} {
			if i < allowed {
				expect(t, err, nil, "")
			} else {
				expect(t, err, sdk.ErrUnauthorized, "_TOKEN")
			}
		}
	}
}

func TestTLS(t *testing.T) {
	p := shop(t, "tls: {cert: cert.pem, key: key.pem}\n")
	site := httptest.NewTLSServer(nil) // for its certificate
	site.Close()
	key, err := x509.MarshalPKCS8PrivateKey(site.TLS.Certificates[0].PrivateKey)
	expect(t, err, nil, "")
	p.Write("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: site.Certificate().Raw})))
	p.Write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	roots, addresses := x509.NewCertPool(), []string{testbin.FreeAddress(t)}
	roots.AddCert(site.Certificate())
	trusting := connect(t, sdk.Config{Addresses: addresses, TLS: &tls.Config{RootCAs: roots}})
	testbin.Start(t, p.Command("serve", "--http", "127.0.0.1:0", "--rpc", addresses[0])).Await(answers(t, trusting))

	_, err = connect(t, sdk.Config{Addresses: addresses}).Query(t.Context(), likeTea)
	expect(t, err, sdk.ErrUnavailable, "")
	_, err = connect(t, sdk.Config{Addresses: addresses, TLS: &tls.Config{RootCAs: x509.NewCertPool()}}).Query(t.Context(), likeTea)
	expect(t, err, sdk.ErrUnavailable, "certificate")
}

func TestRefusalsStatusAndTraces(t *testing.T) {
	server := shop(t, "limits: {request_bytes: 4096}\n").Serve()
	client := clientOf(t, server)
	for _, size := range []int{5000, 8 << 20} { // refused by the node, and by its transport
		text := strings.Repeat("x", size)
		_, err := client.Query(t.Context(), sdk.Request{Stored: "similar", Params: map[string]any{"item": text}})
		expect(t, err, sdk.ErrTooLarge, "limits.request_bytes")
		expect(t, client.Update(t.Context(), "items", map[string]string{"id": "a", "title": text}), sdk.ErrTooLarge, "limits.request_bytes")
	}
	_, err := client.Query(t.Context(), sdk.Request{Stored: "similar", Timeout: time.Hour})
	expect(t, err, sdk.ErrTooLarge, "limits.timeout_ms")
	_, err = client.Query(t.Context(), sdk.Request{Stored: "simlar"})
	expect(t, err, sdk.ErrNotFound, "simlar")
	expect(t, client.Update(t.Context(), "itms", struct{}{}), sdk.ErrNotFound, "itms")
	expect(t, client.Update(t.Context(), "items", struct{}{}, func() {}), sdk.ErrBadRequest, "line 2")

	status, err := client.Status(t.Context())
	if err != nil || !status.Ready || !slices.Equal(status.DAGs, []string{"similar"}) || status.Tables[0].Rows != 4 || !strings.Contains(string(status.JSON), server.URL) {
		t.Errorf("the status is %+v, %v", status, err)
	}

	debugged := likeTea
	debugged.Debug = 1
	response, err := client.Query(t.Context(), debugged)
	if err != nil {
		t.Fatal(err)
	}
	var trace struct{ Nodes []struct{ Candidates []any } }
	if json.Unmarshal(response.Trace, &trace) != nil || len(trace.Nodes) != 1 || len(trace.Nodes[0].Candidates) != 1 {
		t.Errorf("the trace is %s", response.Trace)
	}
	if err := response.Decode("pag", new([]sdk.Candidate)); err == nil || !strings.Contains(err.Error(), `["page"]`) {
		t.Errorf("an unknown output gives %v", err)
	}
	sameAsHTTP(t, server, client, []byte(`{"dag": "similar", "params": {"item": "tea"}, "why": ["spoon", "mug", "pot"]}`))
}

func TestApplyTellsWhatTheTableLacks(t *testing.T) {
	client := clientOf(t, shop(t, "").Serve())
	applied, err := client.Apply(t.Context(), "items",
		map[string]any{"id": "tea", "_op": "patch", "prise": 5, "colour": "green"},
		map[string]any{"id": "pot", "_op": "patch", "price": 5},
		map[string]any{"id": "cup", "price": 2})
	if err != nil || applied.Updates != 3 || applied.NotFound != 1 ||
		!slices.Equal(applied.IgnoredColumns, []string{"colour", "prise"}) {
		t.Errorf("got %+v, %v", applied, err)
	}
	applied, err = client.Apply(t.Context(), "items", map[string]any{"id": "cup", "_op": "patch", "price": 3})
	if err != nil || applied.Updates != 1 || applied.NotFound != 0 || len(applied.IgnoredColumns) != 0 {
		t.Errorf("a sound batch gives %+v, %v", applied, err)
	}
}

func TestWrongAddresses(t *testing.T) {
	for _, addresses := range [][]string{nil, {"localhost"}, {"http://localhost"}, {"127.0.0.1:"}, {"http://127.0.0.1:7701"}} {
		_, err := sdk.New(sdk.Config{Addresses: addresses})
		expect(t, err, sdk.ErrBadRequest, "")
	}
}
