package faults

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/trawl/trawl/internal/testutil/testbin"
)

// eachCall fails the first call, then the second, and so on until a trial makes too few.
func eachCall(t *testing.T, trial func(*testing.T, *disk)) {
	for at, more := 1, true; more && !t.Failed(); at++ {
		for _, full := range []bool{false, true} {
			if !*thorough && full != (at%2 == 0) {
				continue
			}
			d := &disk{at: at, full: full}
			t.Run(fmt.Sprint(at, " ", d.errno()), func(t *testing.T) {
				defer func() { t.Log("failed:", d.failure()) }()
				trial(t, d)
				if at == 1 && d.failure() == "" {
					t.Error("no call was seen")
				}
			})
			more = d.failure() != ""
		}
	}
}

// expectAllOrNothing runs a command on each failing disk. The table must be as before or as
// after it, the files must be sound, and the command must then succeed.
func expectAllOrNothing(t *testing.T, base *testbin.Project, args ...string) {
	done := copyOf(t, base)
	before := rows(done)
	done.Run(args...)
	after := rows(done)
	eachCall(t, func(t *testing.T, d *disk) {
		p := copyOf(t, base)
		process := d.start(t, p.Command(args...))
		status := process.Wait()
		if status != 0 && (status != 1 || !strings.Contains(process.Log(), d.errno().Error())) {
			t.Fatalf("exit status %d:\n%s", status, process.Log())
		}
		if status == 0 && strings.HasPrefix(d.failure(), "sync") && !strings.Contains(process.Log(), d.errno().Error()) {
			t.Errorf("a failed sync went unreported")
		}
		p.Run("verify", "--all")
		got := rows(p)
		if status != 0 && got == before {
			p.Run(args...)
			got = rows(p)
		}
		if got != after {
			t.Errorf("after exit status %d the table holds\n%s", status, got)
		}
	})
}

func TestCommandsOnAFailingDisk(t *testing.T) {
	for command, prepare := range map[string]func(*testbin.Project){
		"build":            func(p *testbin.Project) { p.Write("t.csv", "id,v\na,1 1\nc,3 1\n") },
		"push t new.jsonl": func(*testbin.Project) {},
		"snapshot":         func(p *testbin.Project) { p.Run("push", "t", "new.jsonl") },
		"rollback": func(p *testbin.Project) {
			p.Write("t.csv", "id,v\na,1 1\nc,3 1\n")
			p.Run("build")
		},
		"gc": func(p *testbin.Project) {
			p.Write("old.jsonl", vectors("old", 1))
			p.Run("push", "t", "old.jsonl")
			p.Run("build", "--as-of", "now", "--force")
			check(os.Remove(filepath.Join(p.Dir, "store", "releases", "0000000001.json")))
			p.Run("push", "t", "new.jsonl")
		},
	} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			p := built(t)
			prepare(p)
			expectAllOrNothing(t, p, strings.Fields(command)...)
		})
	}
}

// inBucket has the project read its store through a stand-in for S3, which only reads.
func inBucket(t *testing.T, p *testbin.Project) {
	store := filepath.Join(t.TempDir(), "bucket")
	check(os.Rename(filepath.Join(p.Dir, "store"), store))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		prefix := r.URL.Query().Get("prefix")
		if prefix == "" {
			http.FileServer(http.Dir(filepath.Dir(store))).ServeHTTP(w, r)
			return
		}
		fmt.Fprint(w, "<ListBucketResult>")
		files, _ := os.ReadDir(filepath.Join(store, prefix)) // a bucket lists a missing folder as empty
		for _, file := range files {
			fmt.Fprintf(w,
				"<Contents><Key>%s%s</Key><Size>1</Size><LastModified>2020-01-01T00:00:00Z</LastModified></Contents>",
				prefix, file.Name())
		}
		fmt.Fprint(w, "</ListBucketResult>")
	}))
	t.Cleanup(server.Close)
	p.Write("trawl.yaml", tables+"store: s3://bucket?region=us-east-1&use_path_style=true&endpoint="+server.URL+"\n")
	p.Env = []string{
		"AWS_ACCESS_KEY_ID=key", "AWS_SECRET_ACCESS_KEY=secret", "AWS_PROFILE=", "AWS_EC2_METADATA_DISABLED=true",
	}
}

func TestThePartCacheOnAFailingDisk(t *testing.T) {
	t.Parallel()
	p := built(t)
	inBucket(t, p)
	expectAllOrNothing(t, p, "export", "t")
}

// serve starts a node, whose disk begins to count once it is ready.
func (d *disk) serve(t *testing.T, p *testbin.Project) *testbin.Server {
	address := testbin.FreeAddress(t)
	d.pause(true)
	defer d.pause(false)
	server := &testbin.Server{
		Process: d.start(t, p.Command("serve", "--http", address, "--rpc", testbin.FreeAddress(t))),
		URL:     "http://" + address,
	}
	server.AwaitReady()
	return server
}

func TestUpdatesOnAFailingDisk(t *testing.T) {
	t.Parallel()
	base := built(t)
	before := rows(base)
	eachCall(t, func(t *testing.T, d *disk) {
		p := copyOf(t, base)
		server := d.serve(t, p)
		acknowledged, doubtful := before, ""
		for i, batch := range []string{vectors("first", 1500), vectors("second", 2), vectors("third", 2)} {
			d.pause(i == 2)
			switch status, body := server.Post("/v1/tables/t/updates", batch); {
			case status == http.StatusOK:
				acknowledged += batch
			case !strings.Contains(body, d.errno().Error()) || (i == 2 && doubtful == ""):
				t.Fatalf("batch %d: %s", i, body)
			case doubtful == "" && strings.Contains(body, "may or may not"):
				doubtful = batch
			}
		}
		if served := p.Run("export", "t", "--server", server.URL).Stdout; sorted(served) != sorted(acknowledged) {
			t.Errorf("the node serves %d bytes of rows, and acknowledged %d", len(served), len(acknowledged))
		}
		server.Kill()
		if got := rows(p); got != sorted(acknowledged+doubtful) {
			t.Errorf("the table holds %d bytes of rows, and %d were acknowledged", len(got), len(acknowledged))
		}
	})
}

func TestAFoldOnAFailingDisk(t *testing.T) {
	t.Parallel()
	base, batch := built(t), vectors("many", enoughToFold)
	want := sorted(rows(base) + batch)
	eachCall(t, func(t *testing.T, d *disk) {
		p := copyOf(t, base)
		d.spared = "updates.log"
		server := d.serve(t, p)
		if status, body := server.Post("/v1/tables/t/updates", batch); status != http.StatusOK {
			t.Fatal(body)
		}
		server.Await(func() bool { return strings.Contains(server.Log(), "folded") })
		if _, status := server.Get("/v1/status"); strings.Contains(status, d.errno().Error()) != (d.failure() != "") {
			t.Errorf("the status is %s", status)
		}
		served := p.Run("export", "t", "--server", server.URL).Stdout
		server.Kill()
		p.Run("verify")
		if sorted(served) != want || rows(p) != want {
			t.Error("rows were lost")
		}
	})
}
