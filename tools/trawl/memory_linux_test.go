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
	"time"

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

// batchShape is a batch of lines that are all alike, and its table.
type batchShape struct {
	name, table   string
	tables        int    // so many alike, which a stream feeds; 0 for one that takes updates
	header, rows  string // of a source, which has rows for every line of the batch
	before, after string // around the lines
	line          string
	entriesEach   int // that a table has in the end, for each line
}

// config returns the keys of trawl.yaml, and the path to which the batch goes.
func (s batchShape) config() (config, path string) {
	if s.tables == 0 {
		return "tables: {t: {key: k, " + s.table + "}}", "/v1/tables/t/updates"
	}
	var tables, fed string
	for i := range s.tables {
		tables, fed = fmt.Sprintf("%st%d: {key: k, %s}, ", tables, i, s.table), fmt.Sprintf("%st%d: {}, ", fed, i)
	}
	return "tables: {" + tables + "}, events: {e: {time: t, tables: {" + fed + "}}}", "/v1/events/e"
}

// eventShapes has the shortest events that there are. Those with times of their own share no memory.
func eventShapes() (shapes []batchShape) {
	add := func(name, table string, s batchShape) {
		s.name, s.table, s.entriesEach = name, table, 1
		shapes = append(shapes, s)
	}
	stored := fmt.Sprintf("#,1,%d\n", time.Now().Unix())
	for _, n := range []int{3, 10, 30} {
		counts := "time: t, counts: {heat: {half_life: 1h}"
		for i := 1; i < n; i++ {
			counts += fmt.Sprintf(", c%d: {window: %dd}", i, i)
		}
		name, rows, lists := fmt.Sprint(n, " counts, "), "kind: kv, "+counts+"}", "kind: kvv, value: v, score: heat, "+counts+"}"
		add(name+"new keys with times", rows, batchShape{line: `{"k":#,"t":0.#}`})
		add(name+"new lists", lists, batchShape{line: `{"k":#,"v":1}`})
		if n == 10 {
			continue
		}
		add(name+"new keys", rows, batchShape{line: `{"k":#}`})
		add(name+"new lists with times", lists, batchShape{line: `{"k":#,"v":1,"t":0.#}`})
		add(name+"one list with times", lists, batchShape{line: `{"k":1,"v":#,"t":0.#}`})
		if n == 30 {
			add(name+"three for each key", rows, batchShape{line: `{"k":#,"t":0.#}` + "\n" + `{"k":#}` + "\n" + `{"k":#,"t":9e5}`})
			continue
		}
		add(name+"stored keys", rows, batchShape{header: "k,v,t\n", rows: stored, line: `{"k":#}`})
		add(name+"stored lists", lists, batchShape{header: "k,v,t\n", rows: stored, line: `{"k":#,"v":1}`})
		for _, tables := range []int{3, 10} {
			add(fmt.Sprint(name, tables, " tables"), rows, batchShape{tables: tables, line: `{"k":#,"t":0.#}`})
		}
	}
	add("ids, sums and wheres", "kind: kv, time: t, fields: {n: int}, counts: {a: {window: 1h, sum: n}, b: {half_life: 1h, where: n > 0}}",
		batchShape{line: `{"k":#,"t":0.#,"n":1,"_id":1}`})
	return shapes
}

func TestABatchTakesAtMostTenTimesItsSize(t *testing.T) {
	var wide []string
	for i := range 50 {
		wide = append(wide, fmt.Sprintf("f%d: int", i))
	}
	fields := "fields: {" + strings.Join(wide, ", ") + "}"
	var tenEntries string
	for v := range 10 {
		tenEntries += fmt.Sprintf("#,%d\n", v)
	}
	shapes := []batchShape{
		{name: "sparse rows", table: "kind: kv, " + fields, line: `{"k":#,"f1":#}`, entriesEach: 1},
		{name: "bare keys", table: "kind: kv, fields: {s: text}, invert: [s]", line: `{"k":#}`, entriesEach: 1},
		{name: "texts", table: "kind: kv, fields: {s: text}, invert: [s]", line: `{"k":#,"s":"x"}`, entriesEach: 1},
		{name: "deletes", table: "kind: kv, version: n, fields: {n: int}", line: `{"k":#,"n":#,"_op":"delete"}`},
		{
			name: "patches", table: "kind: kv, fields: {a: int, s: string}", header: "k,a,s\n",
			rows: "#,1," + strings.Repeat("s", 200) + "\n", line: `{"k":#,"a":#,"_op":"patch"}`, entriesEach: 1,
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
	}
	for _, shape := range append(shapes, eventShapes()...) {
		t.Run(shape.name, func(t *testing.T) {
			t.Parallel()
			if shape.before == "" {
				shape.line += "\n"
			}
			size := min(*batchBytes, 20<<20/max(1, shape.tables)) // a stream refuses more
			batch, lines := repeated(shape.line, size-len(shape.before))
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
			config, path := shape.config()
			p.Write("trawl.yaml", "{"+config+"}")
			p.Run("build")

			measure := func() (most float64) {
				dir := t.TempDir()
				if err := os.CopyFS(filepath.Join(dir, "store"), os.DirFS(filepath.Join(p.Dir, "store"))); err != nil {
					t.Fatal(err)
				}
				p.Write("trawl.yaml", fmt.Sprintf("{store: %q, data_dir: %q, %s}", dir+"/store", dir+"/data", config))
				s := p.Serve()
				send := func(batch string) {
					if status, answer := s.Post(path, batch); status != http.StatusOK {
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
					for _, table := range status.Tables {
						if got, want := table.Entries, lines*shape.entriesEach; got != want && (want >= 0 || got != 1) {
							t.Errorf("%s: a table has %d entries, after %d lines", when, got, lines)
						}
					}
					s.Kill()
				}
				send(batch)
				check("sent")
				s = p.Serve()
				check("replayed")
				return most
			}
			// Each further table of a stream has a row of its own for each event.
			const rowBytes = 100
			allowed := 10 + float64(max(0, shape.tables-1)*lines*rowBytes)/float64(len(batch))
			// On a busy machine the collector can be late, which adds garbage to what the batch itself takes.
			for try := 1; measure() > allowed; try++ {
				if try == 3 {
					t.Fatalf("the batch took more than %.1f times its size, three times over", allowed)
				}
			}
		})
	}
}
