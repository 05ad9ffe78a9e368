package faults

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"golang.org/x/sys/unix"

	"github.com/trawl/trawl/internal/testutil/testbin"
)

// confine ends a process that takes too much memory, or too much of the processor: that,
// unlike the clock, does not depend on what else the machine does.
func confine(p *testbin.Process, bytes uint64) {
	const seconds = 30
	check(unix.Prlimit(p.Cmd.Process.Pid, unix.RLIMIT_DATA, &unix.Rlimit{Cur: bytes, Max: bytes}, nil))
	check(unix.Prlimit(p.Cmd.Process.Pid, unix.RLIMIT_CPU, &unix.Rlimit{Cur: seconds, Max: seconds}, nil))
}

// series joins n copies of a format, each given its number.
func series(n int, format, separator string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = strings.ReplaceAll(format, "#", fmt.Sprint(i))
	}
	return strings.Join(items, separator)
}

// nested is templates that each use the next so many times.
func nested(depth, width int) string {
	uses := func(level int) string {
		return fmt.Sprintf(`{"nodes": [{"id": "s", "op": "subgraph", "template": "t%d", "each": [%s]}, {"id": "m", `+
			`"op": "merge", "in": "s"}]`,
			level, series(width, `{"name": "i#"}`, ","))
	}
	templates := fmt.Sprintf(`"t%d": {"nodes": [{"id": "n", "op": "items", "ids": ["a"]}]}`, depth)
	for level := 1; level < depth; level++ {
		templates += fmt.Sprintf(`, "t%d": %s}`, level, uses(level+1))
	}
	return fmt.Sprintf(`{"dag": %s, "templates": {%s}}}`, uses(1), templates)
}

func TestRequestsPastALimitAreRefusedByName(t *testing.T) {
	t.Parallel()
	p := testbin.New(t, map[string]string{
		"trawl.yaml": tables + "  lists: {kind: kvv, source: lists.csv, key: key, value: id}\n",
		"t.csv":      "id,v\n" + series(2000, "#,# 1", "\n"),
		"lists.csv":  "key,id\n" + series(100_000, "all,#", "\n"),
	})
	p.Env = []string{"GOMAXPROCS=2"}
	p.Run("build")
	server := p.Serve()
	confine(server.Process, 2<<30)

	request := func(nodes ...string) string {
		return `{"timeout_ms": 10000, "params": {"text": "` + strings.Repeat("x",
			100_000) + `", "list": [` + series(20_000, "#", ",") + `]},
			"dag": {"params": {"text": {}, "list": {}}, "nodes": [` + strings.Join(nodes, ",") + `]}}`
	}
	const all = `{"id": "all", "op": "list", "table": "lists", "key": "all"}`
	over := func(rest string) string { return request(all, `{"id": "out", "in": "all", `+rest+`}`) }
	column := func(expression string) string { return over(`"op": "score", "as": "c", "expr": "` + expression + `"`) }
	sum := func(terms int, term string) string { return "(" + series(terms, term, "+") + ")" }
	for i, c := range []struct{ setting, body string }{
		{"request_bytes", strings.Repeat(" ", 16<<20+1)},
		{"nodes", request(series(4097, `{"id": "n#", "op": "items", "ids": []}`, ","))},
		{"nodes", nested(8, 100)},
		{"template_depth", nested(9, 1)},
		{"expression_bytes", column(strings.Repeat(" ", 8<<10) + "1")},
		{"expression_bytes", strings.Replace(column(sum(9, "$long")), `"dag": {`, `"dag": {"define": {"long": "score`+strings.Repeat(" ", 8000)+`+ 1"}, `, 1)},
		{"expression_depth", column(strings.Repeat("abs(", 65) + "score" + strings.Repeat(")", 65))},
		{"limit", over(`"op": "sort", "limit": 100001`)},
		{"limit", over(`"op": "sort", "offset": 100001`)},
		{"limit", request(`{"id": "out", "op": "ann", "table": "t", "vector": [1, 1], "ef": 100001}`)},
		{"timeout_ms", `{"timeout_ms": 10001, "dag": {"nodes": [` + all + `]}}`},
		{"timeout_ms", over(`"op": "sort", "timeout_ms": 10001`)},
		{"entries", over(`"op": "x2i", "table": "lists", "by": "'all'"`)},
		{"entries", strings.Replace(nested(1, 1000), `"in": "s"`, `"in": [`+series(1000, `"s"`, ",")+`]`, 1)},
		{
			"ann_triggers", request(`{"id": "in", "op": "items", "ids": [`+series(1025, `"#"`, ",")+`]}`,
				`{"id": "out", "op": "ann", "table": "t", "in": "in", "limit": 1}`),
		},
		{"reorder_inputs", over(`"op": "scatter", "rules": [{"by": "id", "window": 2}]`)},
		{"reorder_inputs", over(`"op": "diversify", "table": "t"`)},
		{"scratch_bytes", column(sum(30, sum(30, "score")))},
		{"scratch_bytes", column("len([score," + series(3000, "1", ",") + "])")},
		{"scratch_bytes", column("$text")},
		{"scratch_bytes", column("overlap(score > 0 ? $list : [1], score > 0 ? $list : [2])")},
	} {
		status, body := server.Post("/v1/query", c.body)
		if status != http.StatusRequestEntityTooLarge || !strings.Contains(body, "(limits."+c.setting+")") {
			t.Errorf("case %d, %s: %d %.300s", i, c.setting, status, body)
		}
	}
	for setting, batch := range map[string]string{
		"request_bytes": strings.Repeat("\n", 16<<20+1),
		"dimensions":    `{"id": "a", "v": [` + series(4097, "1", ",") + `]}`,
	} {
		if status, body := server.Post("/v1/tables/t/updates", batch); status != http.StatusRequestEntityTooLarge ||
			!strings.Contains(body, "(limits."+setting+")") {
			t.Errorf("an update past %s: %d %.300s", setting, status, body)
		}
	}
	if status, body := server.Post("/v1/query",
		over(`"op": "score", "limit": 1, "expr": "`+sum(50, "score")+`"`)); status != http.StatusOK {
		t.Errorf("a request within the limits: %s", body)
	}
}

// bomb is a start and then 4 GiB of a filler. Both formats let compressed streams follow each other.
func bomb(extension, start, filler string) string {
	pack := func(text string) string {
		var out bytes.Buffer
		var w io.WriteCloser = gzip.NewWriter(&out)
		if extension == "zst" {
			w = must(zstd.NewWriter(&out, zstd.WithEncoderConcurrency(1)))
		}
		must(io.WriteString(w, text))
		check(w.Close())
		return out.String()
	}
	return pack(start) + strings.Repeat(pack(strings.Repeat(filler, 1<<20/len(filler))), 4096)
}

// lying is a codec whose pages hold far more than their headers say.
type lying struct {
	compress.Codec
	page string
}

func (l lying) Encode(dst, _ []byte) ([]byte, error) { return append(dst[:0], l.page...), nil }

type parquetRow struct {
	ID string `parquet:"id,plain"`
	V  string `parquet:"v,plain"`
}

func parquetFile(row parquetRow, codec compress.Codec) string {
	var out bytes.Buffer
	check(parquet.Write(&out, []parquetRow{row}, parquet.Compression(codec), parquet.SkipPageBounds("v"),
		parquet.DataPageStatistics(false)))
	return out.String()
}

func TestSourcesPastALimitAreRefusedByName(t *testing.T) {
	t.Parallel()
	small := parquetRow{"a", "1 1"}
	for name, c := range map[string]struct{ content, words string }{
		"cell.csv.gz":     {bomb("gz", "id,v\na,", "1"), "limits.row_bytes"},
		"quoted.csv.zst":  {bomb("zst", "id,v\na,\"", "1\n"), "limits.row_bytes"},
		"commas.csv.zst":  {bomb("zst", "id,v\na,", ","), "limits.row_bytes"},
		"header.csv.zst":  {bomb("zst", "id,v", ",x"), "limits.row_bytes"},
		"text.jsonl.gz":   {bomb("gz", `{"id": "`, "x"), "limits.row_bytes"},
		"list.json.zst":   {bomb("zst", `[{"id": "a", "v": [`, "1,"), "limits.row_bytes"},
		"nested.json.zst": {bomb("zst", `[{"id": "a", "v": `, "["), "max depth"},
		"wide.csv":        {"id,v\na," + series(4097, "1", " "), "limits.dimensions"},
		"id.csv":          {"id,v\n" + strings.Repeat("x", 513) + ",1 1", "512 bytes"},
		"row.parquet": {
			parquetFile(parquetRow{"a", strings.Repeat("1", 16<<20)}, &parquet.Snappy), "limits.row_bytes",
		},
		"gzip.parquet": {parquetFile(small, lying{&parquet.Gzip, bomb("gz", "x", "x")}), "size that it claims"},
		"zstd.parquet": {parquetFile(small, lying{&parquet.Zstd, bomb("zst", "x", "x")}), "size that it claims"},
		"snappy.parquet": {
			parquetFile(small, lying{&parquet.Snappy, string(binary.AppendUvarint(nil, 1<<31))}), "size that it claims",
		},
	} {
		p := testbin.New(t, map[string]string{"trawl.yaml": strings.Replace(tables, "t.csv", name, 1), name: c.content})
		p.Env = []string{"GOMAXPROCS=2"}
		build := testbin.Start(t, p.Command("build"))
		confine(build, 1<<30)
		if status := build.Wait(); status != 1 || !strings.Contains(build.Log(), c.words) {
			t.Errorf("%s: exit status %d\n%.300s", name, status, build.Log())
		}
	}
}

func TestAModelPastTheLimitOfFeaturesIsRefused(t *testing.T) {
	t.Parallel()
	p := testbin.New(t, map[string]string{
		"trawl.yaml": tables + "models: {m: m.txt}", "t.csv": "id,v\na,1 1\n",
		"m.txt": "tree\nversion=v4\nnum_class=1\nmax_feature_idx=131072\nfeature_names=" + series(131_073, "f#", " ") + "\n\nend of trees\n",
	})
	p.Env = []string{"GOMAXPROCS=2"}
	build := testbin.Start(t, p.Command("build"))
	confine(build, 1<<30)
	if status := build.Wait(); status != 1 || !strings.Contains(build.Log(), "limit of 131072 features") {
		t.Errorf("exit status %d\n%.300s", status, build.Log())
	}
}
