package store

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/trawl/trawl/internal/testutil/testbin"
)

func TestS3(t *testing.T) {
	address, stores := testbin.S3(t), 0
	runBehaviours(t, func(*testing.T) string {
		stores++
		return address(fmt.Sprintf("stores/%d", stores))
	})
	for name, test := range map[string]func(*testing.T, *Store){
		"cache": testCache, "dead-lease": testDeadLease, "lost-answer": testLostAnswer, "numbering": testNumberingCachesNothing,
	} {
		t.Run(name, func(t *testing.T) {
			s := must(Open(t.Context(), address(name), t.TempDir()))
			defer s.Close()
			test(t, s)
		})
	}
	t.Run("sources", func(t *testing.T) { testSources(t, address) })
}

func testDeadLease(t *testing.T, s *Store) {
	b := s.files.(bucket)
	overwrite(t, s, leasesDir+"/gc-of-a-killed-process", "gc")
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	if _, err := s.Publish(ctx, new(Manifest), new(Manifest), nil); err == nil {
		t.Fatal("a publisher went past a live lease")
	}
	b.leaseTime = 2 * time.Second
	s.files = b
	must(s.Publish(t.Context(), new(Manifest), new(Manifest), nil))
}

// retrying sends each create twice, as a client does whose first answer is lost.
type retrying struct{ backend }

func (r retrying) create(ctx context.Context, name string, data []byte) error {
	return cmp.Or(r.backend.create(ctx, name, data), r.backend.create(ctx, name, data))
}

func testLostAnswer(t *testing.T, s *Store) {
	s.files = retrying{s.files}
	if m := publishTable(t, s, "t", "once"); m.Release != 1 || must(s.Latest(t.Context())) != 1 {
		t.Errorf("it published release %d", m.Release)
	}
}

func testCache(t *testing.T, s *Store) {
	old, current := publishTable(t, s, "t", "old"), publishTable(t, s, "t", "new")
	path := must(s.Fetch(t.Context(), old.Tables["t"].Parts))[0].Path
	if err := os.WriteFile(path, []byte("odd"), 0o666); err != nil {
		t.Fatal(err)
	}
	if got := contentOf(t, s, old, "t") + contentOf(t, s, current, "t"); got != "oldnew" {
		t.Errorf("the cache gave %q", got)
	}
	if err := s.TrimCache(t.Context(), time.Now().Add(time.Second), current); err != nil {
		t.Fatal(err)
	}
	if left := must(s.local.list(t.Context(), objectsDir)); len(left) != 1 ||
		left[0].name != current.Objects()[0].SHA256 {
		t.Errorf("the cache holds %v", left)
	}
}

// Nothing trims the cache of a machine that only builds.
func testNumberingCachesNothing(t *testing.T, s *Store) {
	current := new(Manifest)
	for _, name := range []string{"b", "a", "c"} {
		next := withPart(t, s, current, name)
		if err := s.NumberIDs(t.Context(), current, next); err != nil {
			t.Fatal(err)
		}
		current = next
	}
	left := append(must(s.local.list(t.Context(), objectsDir)), must(s.local.list(t.Context(), scratchDir))...)
	if len(left) > 0 || len(current.Numbering) != 3 {
		t.Errorf("the numbering is %+v, and the cache holds %v", current.Numbering, left)
	}
}

// withPart is withTable for a part whose ids can be read.
func withPart(t *testing.T, s *Store, base *Manifest, name string) *Manifest {
	want := withTable(t, s, base, name, string(must(os.ReadFile("../../index/testdata/v1-base.trawl"))))
	want.Tables[name].Parts[0].Rows = 3
	return want
}

func testSources(t *testing.T, address func(string) string) {
	b, _, err := openBucket(t.Context(), address(""))
	if err != nil {
		t.Fatal(err)
	}
	defer b.Close()
	for _, key := range []string{
		"in/b.csv", "in/a.csv", "in/_SUCCESS", "in/.a.csv", "in/_tmp/c.csv", "in/day=1/d e.csv", "input.csv",
	} {
		if err := b.WriteAll(t.Context(), key, []byte(key), nil); err != nil {
			t.Fatal(err)
		}
	}
	for pattern, want := range map[string]string{
		"in":          "in/a.csv,in/b.csv,in/day=1/d e.csv",
		"in/":         "in/a.csv,in/b.csv,in/day=1/d e.csv",
		"in/*.csv":    "in/a.csv,in/b.csv",
		"in/day=*":    "in/day=1/d e.csv",
		"in/_SUCCESS": "in/_SUCCESS",
	} {
		found := must(OpenSource(t.Context(), address(pattern), t.TempDir()))
		var contents []string
		for _, f := range found.Files {
			content := must(f.Open(t.Context()))
			contents = append(contents, string(must(io.ReadAll(content))))
			content.Close()
		}
		found.Close()
		if got := strings.Join(contents, ","); got != want {
			t.Errorf("%s gives %s, want %s", pattern, got, want)
		}
	}
	_, err = OpenSource(t.Context(), address("inp"), t.TempDir())
	wantError(t, err, "s3://trawl/inp: no object")
	for _, key := range []string{
		"delta/_delta_log/0.json", "delta/d=1/a.parquet", "ice/metadata/v1.metadata.json", "ice/data/a.parquet",
		"job/_temporary/0/a.csv", "job/b.csv", "bricks/_started_7", "bricks/part-0-tid-7-a.csv",
	} {
		if err := b.WriteAll(t.Context(), key, []byte(key), nil); err != nil {
			t.Fatal(err)
		}
	}
	for pattern, word := range map[string]string{
		"delta/*/*.parquet": "Delta Lake", "delta/d=1": "Delta Lake", "ice/data/": "Iceberg", "job": "_temporary",
		"job/b*": "_temporary", "bricks": "Databricks",
	} {
		_, err = OpenSource(t.Context(), address(pattern), t.TempDir())
		wantError(t, err, word)
	}
}

func TestCredentialsInAnAddressAreRefusedUnquoted(t *testing.T) {
	_, err := Open(t.Context(), "s3://key:hunter2@bucket/prefix", "")
	wantError(t, err, "AWS_ACCESS_KEY_ID")
	if strings.Contains(err.Error(), "hunter2") {
		t.Errorf("the message holds the secret: %v", err)
	}
}
