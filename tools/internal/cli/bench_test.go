package cli

import (
	"encoding/json"
	"maps"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestBench(t *testing.T) {
	const good = `{"dag": "get", "params": {"key": "b"}, "timeout_ms": 9000}`
	p := servedProject(t)
	p.Env = []string{"TRAWL_ADMIN_TOKEN=secret"}
	s := p.Serve()
	args := func(content string, more ...string) []string {
		p.Write("requests.jsonl", content)
		return append([]string{
			"bench", "requests.jsonl", "--server", s.URL, "--rate", "100", "--duration", "200ms", "--timeout", "1m",
		}, more...)
	}

	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(good + "\r\n")
	for _, content := range []string{good, "\uFEFF" + good + "\r\n\r\n" + good + "\r\n", utf16} {
		var r benchReport
		p.JSON(&r, args(content)...)
		if r.Requests != 20 || r.Answered != 20 || len(r.Failed) != 0 || r.Latency.P50 <= 0 ||
			r.Latency.Max < r.Latency.P99 {
			t.Errorf("%q: got %+v, %+v; want 20 answers", content, r, r.Latency)
		}
	}

	// A wrong request among good ones is counted, and named.
	mixed := p.Try(args(good + "\n\n" + `{"dag": "gone"}`)...)
	var r benchReport
	if err := json.Unmarshal([]byte(mixed.Stdout), &r); err != nil || mixed.Status != 1 ||
		!strings.Contains(mixed.Stderr, "line 3") ||
		r.Answered != 10 || !maps.Equal(r.Failed, map[string]int{"not_found": 10}) {
		t.Errorf("got %+v", mixed)
	}
	if late := p.Try(args(good, "--timeout", "1ns")...); late.Status != 1 ||
		!strings.Contains(late.Stdout, `"timeout": 20`) {
		t.Errorf("with no time to answer, got %+v", late)
	}

	p.Write("requests.jsonl", good+"\n"+`{"dag": "gone"}`)
	overRPC := p.Try("bench", "requests.jsonl", "--rpc", s.RPC, "--duration", "200ms", "--timeout", "1m")
	r = benchReport{}
	if err := json.Unmarshal([]byte(overRPC.Stdout), &r); err != nil || !strings.Contains(overRPC.Stderr, "line 2") ||
		r.Answered != 10 || !maps.Equal(r.Failed, map[string]int{"not_found": 10}) {
		t.Errorf("over RPC, got %+v", overRPC)
	}
	if got := p.Try("bench", "requests.jsonl", "--rpc", s.URL); got.Status != 2 || !strings.Contains(got.Stderr, "HOST:PORT") {
		t.Errorf("with a URL for --rpc, got %+v", got)
	}

	p.Refused(args(good+"\nuser,k\n"), "requests.jsonl: line 2")
	p.Refused(args("\n"), "no request")
	for flag, value := range map[string]string{"rate": "NaN", "duration": "25h", "timeout": "0s", "in-flight": "0"} {
		if got := p.Try(args(good, "--"+flag, value)...); got.Status != 2 || !strings.Contains(got.Stderr, flag+" is") {
			t.Errorf("--%s %s: got %+v", flag, value, got)
		}
	}
	s.Stop()
	p.Refused(args(good), "refused")
}
