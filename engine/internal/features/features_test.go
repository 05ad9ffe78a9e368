package features_test

import (
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/trawl/trawl/internal/testutil/testbin"
	"github.com/trawl/trawl/internal/testutil/testenv"
)

const settings = `
tables: {users: {kind: kv, source: users.csv, key: id}}
feature_stores:
  profile:
    redis: %q
    key: "user:{id}:p"
    fields: {age: int, vip: bool, city: {type: string, column: home town}, likes: {type: strings, split: "|"}, tags: strings}
`

const stored = `{"params": {"ids": {"type": "strings"}, "soft": {"default": false}, "ms": {"default": null}},
  "fields": ["age", "vip", "city", "likes", "tags"], "nodes": [{"id": "u", "op": "items", "ids": "$ids"},
  {"id": "f", "op": "features", "in": "u", "store": "profile", "optional": "$soft", "timeout_ms": "$ms"}]}`

func project(t *testing.T, url string) *testbin.Project {
	return testbin.New(t, map[string]string{"trawl.yaml": fmt.Sprintf(settings, url), "users.csv": "id\n1\n", "dags/who.json": stored})
}

func TestFeaturesFromRedis(t *testing.T) {
	redis := testbin.StartRedis(t)
	redis.Set("user:007:p", "age", "41", "vip", "true", "home town", "Åre", "likes", "tea|jam", "tags", `["a,b", "c"]`, "other", "x")
	redis.Set("user:7:p", "age", "7")
	redis.Set("user:a {id}\r\n*:p", "age", "3")
	redis.Set("user:bad:p", "age", "old")
	p := project(t, redis.URL)
	p.Run("check")
	p.Run("build")
	s := p.Serve()
	ask := func(params string, status int, words ...string) {
		t.Helper()
		got, body := s.Post("/v1/query", `{"dag": "who", "timeout_ms": 10000, "params": {`+params+`}}`)
		for _, word := range words {
			if got != status || !strings.Contains(body, word) || strings.Contains(body, testbin.RedisPassword) {
				t.Fatalf("%s: got %d %s, want %d with %s", params, got, body, status, word)
			}
		}
	}
	row := func(id, fields string) string { return `"` + id + `","score":1,"channels":{"u":1},"fields":{` + fields }
	ask(`"ids": ["007", "7", "nobody", "a {id}\r\n*"]`, http.StatusOK,
		row("007", `"age":41,"vip":true,"city":"Åre","likes":["tea","jam"],"tags":["a,b","c"]}`), row("7", `"age":7,"vip":null,`),
		row("nobody", `"age":null,"vip":null,"city":null,"likes":null,"tags":null}`), `{"age":3,`)
	ask(`"ids": []`, http.StatusOK, `"f":[]`)
	ask(`"ids": ["bad"]`, http.StatusServiceUnavailable, "feature store profile", "user:bad:p", "field age")
	if err := redis.Client.Set(t.Context(), "user:plain:p", "41", 0).Err(); err != nil {
		t.Fatal(err)
	}
	ask(`"ids": ["7", "plain"]`, http.StatusServiceUnavailable, `user:plain:p\" is not a hash`)

	signal := func(which syscall.Signal) {
		if err := redis.Cmd.Process.Signal(which); err != nil {
			t.Fatal(err)
		}
	}
	signal(syscall.SIGSTOP)
	ask(`"ids": ["7"], "soft": true, "ms": 50`, http.StatusOK, row("7", `"age":null`), "its own timeout_ms")
	signal(syscall.SIGCONT)
	ask(`"ids": ["007"]`, http.StatusOK, `"age":41`)
	redis.Kill()
	ask(`"ids": ["7"], "soft": true`, http.StatusOK, `"degraded":[{"code":"unavailable"`)
	ask(`"ids": ["7"]`, http.StatusServiceUnavailable, "feature store profile")

	_, shown := s.Get("/v1/status")
	err := filepath.WalkDir(filepath.Join(p.Dir, "store"), func(path string, _ fs.DirEntry, err error) error {
		data, _ := os.ReadFile(path) // folders have none
		shown += string(data)
		return err
	})
	if err != nil || strings.Contains(shown+s.Log(), testbin.RedisPassword) {
		t.Errorf("the password is in the log, the status or the release (%v)", err)
	}
}

// Redis repeats the arguments of a command that it does not know.
func TestAServerWithNoLoginDoesNotEchoThePassword(t *testing.T) {
	address := testbin.FreeAddress(t)
	host, port, _ := net.SplitHostPort(address)
	command := exec.Command(testenv.Program(t, "redis-server"), "--bind", host, "--port", port, "--save", "",
		"--rename-command", "HELLO", "", "--rename-command", "AUTH", "")
	command.Dir = t.TempDir()
	server := testbin.Start(t, command)
	server.Await(func() bool { return strings.Contains(server.Log(), "Ready to accept") })
	p := project(t, "redis://:hush@"+address)
	p.Run("build")
	p.Write("request.json", `{"dag": "who", "timeout_ms": 10000, "params": {"ids": ["7"]}}`)
	if got := fmt.Sprint(p.Try("query", "request.json")); !strings.Contains(got, "unknown command") || strings.Contains(got, "hush") {
		t.Errorf("got %s, want a failure without the password", got)
	}
}

func TestChecksNeedNoStore(t *testing.T) {
	p := project(t, "redis://"+testbin.FreeAddress(t))
	p.Run("build")
	p.Write("dags/who.json", strings.Replace(stored, `"profile"`, `"profil"`, 1))
	p.Refused([]string{"check"}, "feature store", "profile")
	p.Write("trawl.yaml", strings.Replace(fmt.Sprintf(settings, "redis://127.0.0.1"), "{id}", "id", 1))
	p.Refused([]string{"check"}, "profile.key", "{id}")
	p.Write("trawl.yaml", fmt.Sprintf(settings, "redis://:hush/hush@127.0.0.1"))
	if got := fmt.Sprint(p.Try("check")); !strings.Contains(got, "must be a URL") || strings.Contains(got, "hush") {
		t.Errorf("got %s, want a refusal without the password", got)
	}
}
