package cli

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/trawl/trawl/engine/node"
	"github.com/trawl/trawl/internal/testutil/testbin"
)

func servedProject(t *testing.T) *testbin.Project {
	t.Parallel()
	p := testbin.New(t, map[string]string{
		"trawl.yaml": "tables: {t: {kind: kv, source: t.csv, key: id, fields: {price: float}}}",
		"t.csv":      "id,price\n1.50,1\nb,2\n",
		"dags/get.json": `{"params": {"key": {"type": "string"}, "k": {"default": 5}},
			"nodes": [{"id": "out", "op": "get", "table": "t", "keys": "$key", "limit": "$k"}], "fields": ["t.price"]}`,
	})
	p.Run("build")
	return p
}

func expectOutput(t *testing.T, p *testbin.Project, want string, args ...string) {
	t.Helper()
	if got := strings.Join(strings.Fields(p.Run(args...).Stdout), ""); !strings.Contains(got, want) {
		t.Errorf("trawl %s printed %s, want %s", strings.Join(args, " "), got, want)
	}
}

func TestCommandsSeeUpdatesWithAndWithoutAServer(t *testing.T) {
	p := servedProject(t)
	p.Env = []string{"TRAWL_ADMIN_TOKEN=secret"}
	p.Write("request.json", "\uFEFF"+`{"dag": "get", "params": {"key": "b"}, "timeout_ms": 9000}`)
	price := 10
	pushAndRead := func(pushFlags, readFlags []string) {
		t.Helper()
		price++
		p.Write("changes.csv", fmt.Sprintf("ID;Price;_op\r\n1.50;%d,5;\r\nb;;delete\r\n", price))
		expectOutput(t, p, `"applied":2`, append([]string{"push", "t", "changes.csv"}, pushFlags...)...)
		expectOutput(t, p, fmt.Sprintf(`"t.price":%d.5`,
			price), append([]string{"query", "request.json", "-p", "key=1.50", "-p", "k=1"}, readFlags...)...)
		expectOutput(t, p, fmt.Sprintf(`{"id":"1.50","price":%d.5}`,
			price), append([]string{"export", "t"}, readFlags...)...)
		expectOutput(t, p, `"rows":1,`, append([]string{"status"}, readFlags...)...)
	}
	pushAndRead(nil, nil)
	s := p.Serve()
	remote := []string{"--server", s.URL}
	pushAndRead(nil, remote)
	pushAndRead(remote, nil)
	expectOutput(t, p, `"ready":true`, "status")
	expectOutput(t, p, `"release":"000002","tables":["t"]`, "snapshot")
	expectOutput(t, p, `"release":"000002","tables":[]`, "snapshot")
	p.Run("gc")
	p.Refused([]string{"serve", "--http", testbin.FreeAddress(t)}, "another node")

	p.Env = nil
	p.Refused([]string{"export", "t", "--server", s.URL}, "TRAWL_ADMIN_TOKEN")
	if status := s.Stop(); status != 0 || strings.Contains(s.Log(), "secret") {
		t.Errorf("serve ended with %d:\n%s", status, s.Log())
	}
	p.Serve().Kill() // leaves its socket behind
	pushAndRead(nil, nil)
}

func TestPushSendsNothingOfAFileWithABadRow(t *testing.T) {
	p := servedProject(t)
	p.Write("changes.csv", "id,price\n"+strings.Repeat("c,3\n", 100_000)+"d,cheap\n")
	p.Refused([]string{"push", "t", "changes.csv"}, "changes.csv", "100002", "cheap")
	var status node.Status
	p.JSON(&status, "status")
	if status.Tables[0].Rows != 2 {
		t.Errorf("the status is %+v", status)
	}
}

func TestPushWarnsOfWhatWasHardlyMeant(t *testing.T) {
	p := servedProject(t)
	for file, want := range map[string]string{
		"id,prise\nb,3\n": `no row has ["price"]`, "id,prise,_op\nb,3,patch\n": "change nothing",
		"id,price\n7.0,3\n": `"7.0"`,
		"id,price\nb,3\n":   "", "id,price,_op\nb,3,patch\n": "", "id,_op\nb,delete\n": "",
	} {
		p.Write("changes.csv", file)
		if got := p.Run("push", "t", "changes.csv").Stderr; !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%q: got %q, want %q", file, got, want)
		}
	}
}

func TestServingCommandsRefuseWrongCalls(t *testing.T) {
	p := servedProject(t)
	p.Refused([]string{"serve", "--http", "0.0.0.0:0"}, "TRAWL_ADMIN_TOKEN", "--insecure")
	p.Refused([]string{"query", "--dag", "got"}, `"get"`)
	p.Refused([]string{"query", "--dag", "get", "-p", "kee=a"}, "kee")
	p.Refused([]string{"export", "u"}, `"t"`)
	for _, args := range [][]string{
		{"query"},
		{"query", "--dag", "get", "-p", "key"},
		{"status", "--server", "ftp://"},
		{"serve", "--http", "7700"},
	} {
		if result := p.Try(args...); result.Status != 2 {
			t.Errorf("%v: %+v", args, result)
		}
	}
}

func TestCandidatesAreShownAsSafeText(t *testing.T) {
	var candidates []shownCandidate
	err := json.Unmarshal([]byte(`[{"id": "a", "score": 0.123456, "channels": {"near": 2, "hot": 1301234567},
		"fields": {"t.title": "Mug\u001b[2J", "t.tags": ["x", "y"], "t.price": 2.5, "t.gone": null}}]`), &candidates)
	var shown strings.Builder
	candidateGrid(candidates).write(&shown)
	want := `#  id  score   t.title     t.tags  t.price  t.gone  channels
1  a   0.1235  Mug\x1b[2J  x, y    2.5              near 2, hot 1301234567
`
	if err != nil || shown.String() != want {
		t.Errorf("%v; got\n%s", err, &shown)
	}
}

func TestJSONCannotDriveATerminal(t *testing.T) {
	var shown strings.Builder
	out := &safeJSON{out: &shown}
	for _, b := range []byte("{\"id\": \"é\u009b2J\u202e\u007f\"}\n") {
		if _, err := out.Write([]byte{b}); err != nil {
			t.Fatal(err)
		}
	}
	if want := `{"id": "é\u009b2J\u202e\u007f"}` + "\n"; shown.String() != want {
		t.Errorf("got %q", &shown)
	}
}

func TestUsersTextReachesNoOutputRaw(t *testing.T) {
	const hostile, inJSON = "a\x1b[2J\u009b\u202eb", `"a\u001b[2J\u009b\u202eb"`
	p := servedProject(t)
	p.Write("t.csv", "id,price\nb,1\n"+hostile+",2\n")
	p.Write("bad.csv", "id,price\nc,"+hostile+"\n")
	p.Write("bad.json", `{"nodes": [{"id": `+inJSON+`, "op": `+inJSON+`}]}`)
	p.Write("json.yaml", "tables: {t: {kind: kv, key: id}}\ndata_dir: other\nmonitoring: {log_format: json}")
	p.Run("build")
	outputs := []string{
		p.Run("query", "--dag", "get", "-p", "key="+hostile, "--why", hostile, "--debug").Stdout,
		p.Try("push", "t", "bad.csv").Stderr, p.Try("push", "t", hostile).Stderr, p.Try("query", "bad.json").Stderr,
		p.Try("export", hostile).Stderr,
	}
	for _, config := range []string{"trawl.yaml", "json.yaml"} {
		s := p.Serve("-c", config)
		s.Post("/v1/query", `{"dag": {"nodes": [{"id": `+inJSON+`, "op": "search"}]}}`)
		s.Stop()
		outputs = append(outputs, s.Log())
	}
	for _, output := range outputs {
		if strings.ContainsAny(output, "\x1b\u009b\u202e") || !strings.Contains(output, "[2J") {
			t.Errorf("got %q", output)
		}
	}
}
