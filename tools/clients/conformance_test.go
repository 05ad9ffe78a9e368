package clients

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/trawl/trawl/internal/testutil/testbin"
	"github.com/trawl/trawl/internal/testutil/testenv"
)

type scenario struct {
	Config json.RawMessage
	Files  map[string]json.RawMessage
	Steps  []step
}

type step struct {
	Build, Rollback, Snapshot []string
	Write                     map[string]json.RawMessage
	Kill                      bool
	Query                     json.RawMessage
	Update                    string
	Rows                      []json.RawMessage
	Refused                   []string
}

// deployment is a scenario's folder, and its server once a step needs one.
type deployment struct {
	*testbin.Project
	server  *testbin.Server
	clients []*client
	updates int
}

func TestConformanceScenariosGiveTheSameAsHTTP(t *testing.T) {
	needDrivers(t)
	t.Parallel()
	paths, _ := filepath.Glob(filepath.Join(testenv.Shared(t, "conformance"), "*", "*", "*.json"))
	if len(paths) == 0 {
		t.Fatal("there are no scenarios")
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".json"), func(t *testing.T) {
			t.Parallel()
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			var s scenario
			decode(t, text, &s)
			d := &deployment{Project: testbin.New(t, map[string]string{"trawl.yaml": string(s.Config)})}
			d.write(s.Files)
			for i, step := range s.Steps {
				if d.take(t, step); t.Failed() {
					t.Fatalf("at step %d: %s", i+1, step.Query)
				}
			}
		})
	}
}

func (d *deployment) write(files map[string]json.RawMessage) {
	for name, content := range files {
		text := string(content)
		_ = json.Unmarshal(content, &text) // anything but a string is written as JSON
		d.Write(name, text)
	}
}

func (d *deployment) take(t *testing.T, s step) {
	d.write(s.Write)
	for verb, args := range map[string][]string{"build": s.Build, "rollback": s.Rollback, "snapshot": s.Snapshot} {
		if args != nil && s.Refused == nil {
			d.Run(append([]string{verb}, args...)...)
			if d.server != nil {
				d.server.Post("/v1/reload", "{}")
			}
		}
	}
	if s.Kill && d.server != nil {
		d.server.Kill()
		d.server = nil
	}
	if d.server == nil && (s.Query != nil || s.Update != "") {
		d.server = d.Serve()
		d.clients = connectAll(t, d.server.RPC)
	}
	if s.Query != nil {
		sameAsHTTP(t, d.server, d.clients, string(s.Query), s.Refused != nil)
	}
	if s.Update != "" {
		d.update(s)
	}
}

// update goes through the clients in turn, or through all if it is refused and so changes nothing.
func (d *deployment) update(s step) {
	call := command{Do: "update", Name: s.Update, Rows: s.Rows}
	if s.Refused == nil {
		d.updates++
		d.clients[d.updates%len(d.clients)].do(call).succeeds()
		return
	}
	_, want := d.server.Post("/v1/tables/"+s.Update+"/updates", jsonLines(s.Rows))
	for _, c := range d.clients {
		c.do(call).equals(want)
	}
}

func jsonLines(rows []json.RawMessage) string {
	var lines strings.Builder
	for _, row := range rows {
		_ = json.NewEncoder(&lines).Encode(row) // it is JSON already
	}
	return lines.String()
}
