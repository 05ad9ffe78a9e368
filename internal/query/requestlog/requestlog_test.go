package requestlog

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/trawl/trawl/internal/query"
)

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const windows = "{\"dag\": \"é\"}\r\n\r\n{\"dag\": \"b\"}"
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	const mac, array, indented = "{\"dag\": \"é\"}\r\r{\"dag\": \"b\"}", "[\n{\"dag\": \"é\"},\n{\"dag\": \"b\"}]", "{\n\"dag\": \"é\"}\n{\"dag\": \"b\"}"
	for _, text := range []string{windows, "\uFEFF" + windows + "\n\n", wide, mac, array, indented} {
		lines, err := Read(strings.NewReader(text), 100)
		if err != nil || len(lines) != 2 || lines[0].Name != "é" || lines[1].Number != 3 || string(lines[1].Text) != `{"dag": "b"}` {
			t.Errorf("%q: %v, %v", text, lines, err)
		}
	}
	for text, want := range map[string]string{
		"\n": "no request", windows + "\n{": "line 4", `{"dog": 1}`: `"dag"`, strings.Repeat(" ", 10000): "limits.request_bytes",
		"{\"dag\": \"\xe9\"}": "not UTF-8", "[{\"dag\": \"a\"},\n{]": "line 2",
	} {
		if _, err := Read(strings.NewReader(text), 100); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q: got %v, want %s", text, err, want)
		}
	}
}

func FuzzARecordedRequestReadsBack(f *testing.F) {
	f.Add(`{"dag": "feed", "params": {"user": 9007199254740993, "q": "a\n<b>", "x": [1.0]}, "timeout_ms": 2.5, "partial": true}`)
	f.Add(`{"dag": {"nodes":[]}, "now": "2026-01-01T00:00:00Z"}`)
	f.Fuzz(func(t *testing.T, text string) {
		lines, err := Read(strings.NewReader(text), 1000)
		if err != nil {
			return
		}
		given := lines[0].Request
		line, err := encode(given)
		if err != nil {
			return
		}
		back, err := query.ParseRequest(line)
		if err != nil || bytes.Count(line, []byte("\n")) != 1 || back.Name != given.Name || !back.Now.Equal(given.Now) || back.Partial != given.Partial ||
			len(given.Params) > 0 && !reflect.DeepEqual(back.Params, given.Params) {
			t.Errorf("%s became %s: %v", text, line, err)
		}
	})
}

func TestARecordingKeepsTheLatestWithinItsSize(t *testing.T) {
	dir := t.TempDir()
	r := NewRecorder(dir, 30, func(err error) { t.Error(err) })
	for _, name := range []string{"a", "b", "c", "d", strings.Repeat("long", 10), "e"} {
		r.Add(&query.Request{Name: name})
	}
	r.Close()
	for name, want := range map[string]string{"requests.1.jsonl": "{\"dag\":\"c\"}\n{\"dag\":\"d\"}\n", "requests.jsonl": "{\"dag\":\"e\"}\n"} {
		if got, err := os.ReadFile(filepath.Join(dir, name)); string(got) != want {
			t.Errorf("%s holds %q: %v", name, got, err)
		}
	}
}
