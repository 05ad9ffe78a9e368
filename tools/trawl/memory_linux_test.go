package main

import (
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/trawl/trawl/internal/testutil/testbin"
)

var batchBytes = flag.Int("batch-bytes", 3<<20, "the size of each batch whose memory is measured")

// memoryOf returns a figure of /proc/PID/status, in bytes.
func memoryOf(t *testing.T, s *testbin.Server, name string) int {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.Cmd.Process.Pid))
	if err != nil {
		t.Fatal(err)
	}
	return figureOf(t, string(status), name)
}

func figureOf(t *testing.T, text, name string) int {
	_, rest, _ := strings.Cut(text, name+":")
	kilobytes, err := strconv.Atoi(strings.Fields(rest)[0])
	if err != nil {
		t.Fatal(err)
	}
	return kilobytes << 10
}

// residentCode returns the bytes of the executable that are resident. How many a page fault brings in depends on how
// the file came into the page cache.
func residentCode(t *testing.T, s *testbin.Server) (size int) {
	dir := fmt.Sprint("/proc/", s.Cmd.Process.Pid)
	executable, errLink := os.Readlink(dir + "/exe")
	mappings, err := os.ReadFile(dir + "/smaps")
	if err := errors.Join(errLink, err); err != nil {
		t.Fatal(err)
	}
	for _, mapping := range strings.Split(string(mappings), executable+"\n")[1:] {
		size += figureOf(t, mapping, "Rss") - figureOf(t, mapping, "Anonymous")
	}
	return size
}

// repeated fills a pattern with one number after another, in the place of each #, up to a size.
func repeated(pattern string, size int) (text string, times int) {
	var b strings.Builder
	for ; b.Len()+2*len(pattern)+32 < size; times++ {
		b.WriteString(strings.ReplaceAll(pattern, "#", strconv.Itoa(times)))
	}
	return b.String(), times
}

func TestABatchTakesAtMostTenTimesItsSize(t *testing.T) {
	var wide []string
	for i := range 50 {
		wide = append(wide, fmt.Sprintf("f%d: int", i))
	}
	fields := "fields: {" + strings.Join(wide, ", ") + "}"
	const counts = "counts: {hour: {window: 1h}, week: {window: 7d}, heat: {half_life: 1h}}"
	var manyCounts []string
	for i := range 30 {
		manyCounts = append(manyCounts, fmt.Sprintf("c%d: {window: %dh}", i, i+1))
	}
	var tenEntries string
	for v := range 10 {
		tenEntries += fmt.Sprintf("#,%d\n", v)
	}
	for _, shape := range []struct {
		name, table   string
		header, rows  string // of a source, which has rows for every line of the batch
		before, after string // around the lines
		line          string
		entriesEach   int // that the table has in the end, for each line
	}{
		{name: "sparse rows", table: "kind: kv, " + fields, line: `{"k":#,"f1":#}`, entriesEach: 1},
		{name: "bare keys", table: "kind: kv, fields: {s: text}, invert: [s]", line: `{"k":#}`, entriesEach: 1},
		{name: "texts", table: "kind: kv, fields: {s: text}, invert: [s]", line: `{"k":#,"s":"x"}`, entriesEach: 1},
		{name: "deletes", table: "kind: kv, version: n, fields: {n: int}", line: `{"k":#,"n":#,"_op":"delete"}`},
		{
			name: "patches", table: "kind: kv, fields: {a: int, s: string}", header: "k,a,s\n",
			rows: "#,1," + strings.Repeat("s", 200) + "\n", line: `{"k":#,"a":#,"_op":"patch"}`, entriesEach: 1,
		},
		{name: "events", table: "kind: kv, " + counts, line: `{"k":#}`, entriesEach: 1},
		{name: "events in a list", table: "kind: kvv, value: v, " + counts, line: `{"k":1,"v":#}`, entriesEach: 1},
		{
			name: "events of thirty counts", table: "kind: kvv, value: v, counts: {" + strings.Join(manyCounts, ", ") + "}",
			line: `{"k":1,"v":#}`, entriesEach: 1,
		},
		{name: "lists of one", table: "kind: kvv, value: v", line: `{"k":#,"v":1}`, entriesEach: 1},
		{
			name: "additions to lists", table: "kind: kvv, value: v", header: "k,v\n", rows: tenEntries,
			line: `{"k":#,"v":"a"}`, entriesEach: 11,
		},
		{
			name: "one replace", table: "kind: kvv, value: v, " + fields, line: `{"v":#},`, entriesEach: 1,
			before: `{"k":1,"_op":"replace","_entries":[`, after: `{"v":0}]}`,
		},
		{
			name: "one long field", table: "kind: kv, fields: {a: ints}", line: `#,`,
			before: `{"k":1,"a":[`, after: `0]}`, entriesEach: -1,
		},
	} {
		t.Run(shape.name, func(t *testing.T) {
			t.Parallel()
			if shape.before == "" {
				shape.line += "\n"
			}
			batch, lines := repeated(shape.line, *batchBytes-len(shape.before))
			batch = shape.before + batch + shape.after
			p := testbin.New(t, nil)
			if shape.header != "" {
				source := []byte(shape.header)
				for key := range lines {
					source = append(source, strings.ReplaceAll(shape.rows, "#", strconv.Itoa(key))...)
				}
				p.Write("t.csv", string(source))
				shape.table += ", source: t.csv"
			}
			p.Write("trawl.yaml", "tables: {t: {key: k, "+shape.table+"}}")
			p.Run("build")

			measure := func() (most float64) {
				dir := t.TempDir()
				if err := os.CopyFS(filepath.Join(dir, "store"), os.DirFS(filepath.Join(p.Dir, "store"))); err != nil {
					t.Fatal(err)
				}
				p.Write("trawl.yaml", fmt.Sprintf("{limits: {request_bytes: 67108864}, store: %s/store, data_dir: %[1]s/data, tables: {t: {key: k, %s}}}", dir, shape.table))
				s := p.Serve()
				send := func(batch string) {
					if status, answer := s.Post("/v1/tables/t/updates", batch); status != http.StatusOK {
						t.Fatal(answer)
					}
				}
				send(shape.before + strings.ReplaceAll(shape.line, "#", "0") + shape.after) // which fills the pools
				idle := memoryOf(t, s, "VmRSS") - residentCode(t, s)
				check := func(when string) {
					times := float64(memoryOf(t, s, "VmHWM")-residentCode(t, s)-idle) / float64(len(batch))
					t.Logf("%s, %s: %.1f times %d bytes", shape.name, when, times, len(batch))
					most = max(most, times)
					var status struct{ Tables []struct{ Entries int } }
					s.Status(&status)
					if got, want := status.Tables[0].Entries, lines*shape.entriesEach; got != want && (want >= 0 || got != 1) {
						t.Errorf("%s: the table has %d entries, after %d lines", when, got, lines)
					}
					s.Kill()
				}
				send(batch)
				check("sent")
				s = p.Serve()
				check("replayed")
				return most
			}
			// On a busy machine the collector can be late, which adds garbage to what the batch itself takes.
			for try := 1; measure() > 10; try++ {
				if try == 3 {
					t.Fatal("the batch took more than ten times its size, three times over")
				}
			}
		})
	}
}
