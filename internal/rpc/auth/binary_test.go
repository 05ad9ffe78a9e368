package auth_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/rpc/auth"
	"github.com/trawl/trawl/internal/rpc/client"
	"github.com/trawl/trawl/internal/testutil/testbin"
	"github.com/trawl/trawl/internal/wire"
)

// Every secret here holds this word, as testbin.RedisPassword does.
const secret = "sesame"

const (
	queryToken, adminToken = secret + "-query", secret + "-admin"

	guardedConfig = `
tables: {t: {kind: kv, key: id}, live: {kind: kv, key: id, source: live.csv, stream: {topic: live}}}
tls: {cert: cert.pem, key: key.pem}
monitoring: {record_every: 1, log_format: json}
cluster: {zookeeper: [%[1]q], drain: 1ms, auth: {username: me, password: sesame-zookeeper}}
peers: {other: {zookeeper: [%[1]q], token: sesame-peer}}
kafka: {brokers: [%[2]q], sasl: {mechanism: plain, username: me, password: "${KAFKA_PASSWORD}"}}
feature_stores: {profile: {redis: "${REDIS_URL}", key: "{id}", fields: {age: int}}}
`
	age = `{"fields": ["age"], "nodes": [{"id": "u", "op": "items", "ids": ["7"]}, {"id": "f", "op": "features", "in": "u", "store": "profile"}]}`
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// guarded is a member of a cluster, with both tokens, TLS, and a login for every service.
type guarded struct {
	*testbin.Process
	t        *testing.T
	url, rpc string
	http     *http.Client
}

func newProject(t *testing.T, files map[string]string) (*testbin.Project, *http.Client) {
	p, site := testbin.New(t, files), httptest.NewTLSServer(nil) // for its certificate, and a client that trusts it
	site.Close()
	p.Write("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: site.Certificate().Raw})))
	p.Write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(site.TLS.Certificates[0].PrivateKey))})))
	return p, site.Client()
}

func serve(t *testing.T, p *testbin.Project, trusting *http.Client) *guarded {
	address, rpc := testbin.FreeAddress(t), testbin.FreeAddress(t)
	return &guarded{testbin.Start(t, p.Command("serve", "--http", address, "--rpc", rpc)), t, "https://" + address, rpc, trusting}
}

// ask makes a call such as "GET /healthz" as the admin, and returns the answer or the failure.
func (g *guarded) ask(call, body string) string {
	method, path, _ := strings.Cut(call, " ")
	request := must(http.NewRequest(method, g.url+path, strings.NewReader(body)))
	request.Header.Set("Authorization", "Bearer "+adminToken)
	response, err := g.http.Do(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	return string(must(io.ReadAll(response.Body)))
}

func (g *guarded) await(call, body, want string) (answer string) {
	g.t.Helper()
	g.Await(func() bool {
		answer = g.ask(call, body)
		return strings.Contains(answer, want)
	})
	return answer
}

// call sends an empty request, and returns the refusal if the node does not reply to it.
func (g *guarded) call(method, token string, trust *tls.Config) error {
	conn := must(client.Dial(g.rpc, client.Credentials{Token: token, TLS: trust}))
	defer conn.Close()
	return conn.Call(g.t.Context(), method, []byte{}, func([]byte) (bool, error) { return false, nil })
}

// listedIn returns what a refusal gives after "the routes are" or "the calls are".
func listedIn(t *testing.T, refusal error) []string {
	t.Helper()
	_, list, found := strings.Cut(fmt.Sprint(refusal), "s are ")
	if !found {
		t.Fatalf("no list is in %v", refusal)
	}
	return strings.Split(list, ", ")
}

func TestAGuardedMember(t *testing.T) {
	t.Parallel()
	zooKeeper, redis := testbin.StartZooKeeper(t), testbin.StartRedis(t)
	redis.Set("7", "age", "41")
	broker := must(kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "live"), kfake.EnableSASL(), kfake.Superuser("PLAIN", "me", secret+"-kafka")))
	defer broker.Close()
	p, trusting := newProject(t, map[string]string{
		"trawl.yaml": fmt.Sprintf(guardedConfig, zooKeeper.Address, broker.ListenAddrs()[0]), "live.csv": "id\nz\n", "dags/age.json": age,
	})
	p.Env = []string{
		auth.QueryVariable + "=" + queryToken, auth.AdminVariable + "=" + adminToken,
		"KAFKA_PASSWORD=" + secret + "-kafka", "REDIS_URL=" + redis.URL,
	}
	shown := fmt.Sprint(p.Run("check"), p.Run("step", "plan"), p.Run("build"), p.Run("releases"))

	const request = `{"dag": "age", "debug": true, "timeout_ms": 9000}`
	g := serve(t, p, trusting)
	answer := g.await("POST /v1/query", request, `"age":41`)
	g.await("POST /v1/tables/live/updates", `{"id": "a"}`, `"applied":1`)
	g.everyCallWithEachToken()
	shown += g.everyRoute(answer)
	g.Stop()
	shown += g.Log()

	p.Env = append(p.Env, "REDIS_URL="+strings.Replace(redis.URL, "@", "-wrong@", 1))
	g = serve(t, p, trusting)
	answer = g.await("POST /v1/query", request, "WRONGPASS")
	p.Env = append(p.Env, "KAFKA_PASSWORD="+secret+"-wrong")
	refused := p.Try("build", "--as-of", "now")
	if refused.Status != 1 {
		t.Errorf("with the wrong password for Kafka: %+v", refused)
	}
	broker.Close()
	shown += refused.Stderr + g.await("GET /v1/status", "", `"error":`) + g.everyRoute(answer)
	redis.Kill()
	shown += g.await("POST /v1/query", request, "connection refused")
	g.Stop()
	for line := range strings.Lines(g.Log()) {
		if !json.Valid([]byte(line)) {
			t.Errorf("a line of the log is not JSON: %s", line)
		}
	}
	expectNoSecret(t, shown+g.Log()+filesIn(t, p, "store")+filesIn(t, p, "data"))
}

// everyCallWithEachToken takes the calls from the node, so a new one needs the admin token until it is named here.
func (g *guarded) everyCallWithEachToken() {
	trust := g.http.Transport.(*http.Transport).TLSClientConfig
	methods := listedIn(g.t, g.call("/no/such", "", trust))
	for _, service := range []string{"Trawl", "Shard", "Peer"} {
		if !strings.Contains(fmt.Sprint(methods), service+"/") {
			g.t.Errorf("%v lacks the service %s", methods, service)
		}
	}
	for _, method := range methods {
		for token, allowed := range map[string]bool{"": false, secret: false, queryToken: method == wire.QueryMethod, adminToken: true} {
			if err := g.call(method, token, trust); allowed != (err == nil) || err != nil && fault.From(err).Code != fault.Unauthorized {
				g.t.Errorf("%s with the token %q: %v", method, token, err)
			} else {
				expectNoSecret(g.t, fmt.Sprint(err))
			}
		}
	}
	if g.call(wire.StatusMethod, adminToken, nil) == nil {
		g.t.Error("RPC answers without TLS")
	}
	if status, _, _ := testbin.Call(http.MethodGet, strings.Replace(g.url, "https", "http", 1)+"/healthz", ""); status == http.StatusOK {
		g.t.Error("HTTP answers without TLS")
	}
}

// everyRoute returns a traced answer, followed by what each route that the node lists says.
func (g *guarded) everyRoute(answer string) string {
	var body struct {
		TraceID string `json:"trace_id"`
		Error   *fault.Error
	}
	if err := errors.Join(json.Unmarshal([]byte(answer), &body), json.Unmarshal([]byte(g.ask("GET /none", "")), &body)); err != nil {
		g.t.Fatal(err)
	}
	example := strings.NewReplacer("{id}", body.TraceID, "{name}", "age", "{table}", "live", "{profile}", "goroutine?debug=2", "{file}", "icon.svg", "{$}", "")
	for _, route := range listedIn(g.t, body.Error) {
		answer += g.ask(example.Replace(route), "")
	}
	for _, want := range []string{"traceEvents", `"members"`, "# TYPE trawl_", `"releases"`} {
		if !strings.Contains(answer, want) {
			g.t.Errorf("no route gave %s", want)
		}
	}
	return answer
}

func filesIn(t *testing.T, p *testbin.Project, dir string) (all string) {
	t.Helper()
	err := filepath.WalkDir(filepath.Join(p.Dir, dir), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			all += string(must(os.ReadFile(path)))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return all
}

func expectNoSecret(t *testing.T, shown string) {
	t.Helper()
	if i := strings.Index(shown, secret); i >= 0 {
		t.Errorf("a secret is shown: %q", shown[max(0, i-200):min(len(shown), i+100)])
	}
}

func TestAMisplacedSecretIsRefusedUnquoted(t *testing.T) {
	t.Parallel()
	const tables = "tables: {t: {kind: kv, key: id}}\n"
	nobody := testbin.FreeAddress(t)
	for _, c := range []struct{ config, words string }{
		{tables + "store: s3://me:sesame/x@bucket/trawl?endpoint=http://" + nobody, "AWS_ACCESS_KEY_ID"},
		{tables + "store: s3://bucket?endpoint=http://me:sesame@" + nobody, "AWS_ACCESS_KEY_ID"},
		{"tables: {t: {kind: kv, key: id, source: 's3://bucket/t?secret_access_key=sesame&endpoint=http://" + nobody + "'}}", "AWS_ACCESS_KEY_ID"},
		{tables + "kafka: {brokers: ['me:sesame@" + nobody + "']}", "HOST:PORT"},
		{tables + "kafka: {brokers: ['" + nobody + "'], sasl: 'me:sesame'}", "expected a map"},
		{tables + "kafka: {brokers: ['" + nobody + "'], sasl: {mechanism: scram-sha-256, username: me, password: \"sesame\\a\"}}", "SCRAM"},
		{tables + "cluster: {zookeeper: ['me:sesame@" + nobody + "']}", "HOST:PORT"},
		{tables + "feature_stores: {f: 'redis://:sesame@" + nobody + "'}", "expected a map"},
		{tables + "feature_stores: {f: {key: '{id}', fields: {a: int}, redis: 'redis://sesame@" + nobody + "'}}", "must be a URL"},
		{tables + "feature_stores: {f: {key: '{id}', fields: {a: int}, redis: 'redis://:1#sesame@" + nobody + "'}}", "must be a URL"},
		{tables + "feature_stores: {f: {key: '{id}', fields: {a: int}, redis: 'redis://:sesame@'}}", "must be a URL"},
	} {
		p := testbin.New(t, map[string]string{"trawl.yaml": c.config})
		p.Env = []string{"AWS_EC2_METADATA_DISABLED=true", "AWS_ACCESS_KEY_ID=none", "AWS_SECRET_ACCESS_KEY=none"}
		result := p.Try("check")
		if expectNoSecret(t, result.Stderr); result.Status != 1 || !strings.Contains(result.Stderr, c.words) {
			t.Errorf("%s\ngave %+v, want %q", c.config, result, c.words)
		}
	}
}

func TestNeitherPortListensBeyondLoopbackUnguarded(t *testing.T) {
	t.Parallel()
	// The port is taken, so that nothing listens there even if the node fails to refuse.
	taken := must(net.Listen("tcp", "127.0.0.1:0"))
	defer taken.Close()
	_, port, _ := net.SplitHostPort(taken.Addr().String())
	p := testbin.New(t, map[string]string{"trawl.yaml": "tables: {t: {kind: kv, key: id}}"})
	p.Env = []string{auth.QueryVariable + "=" + queryToken, auth.AdminVariable + "= "}
	for _, flags := range [][2]string{{"--http", "--rpc"}, {"--rpc", "--http"}} {
		p.Refused([]string{"serve", flags[0], "0.0.0.0:" + port, flags[1], "127.0.0.1:0"}, auth.AdminVariable, "--insecure")
	}
}
