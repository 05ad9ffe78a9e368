package dataset_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/trawl/trawl/internal/testutil/testbin"
	"github.com/trawl/trawl/tools/internal/dataset"
)

const config = `tables:
  items: {kind: kv, source: items.csv, key: item, fields: {price: float, brand: string}}
  history: {kind: kvv, source: history.csv, key: user, value: item, score: time}
experiments:
  trial: {by: user, variants: [{name: only, dag: feed, share: 1}]}
`

// The page is the items that the user has not had, of 0 to 5, in that order.
const feed = `{"params": {"user": {"default": null}, "secret": {"default": "s"}, "k": {"default": 6}},
  "features": {"price": "items.price", "brand": "items.brand", "first": "position == 1", "now": "now()"}, %s
  "nodes": [{"id": "had", "op": "list", "table": "history", "key": "$user"},
    {"id": "page", "op": "search", "table": "items", "exclude": "had", "limit": "$k"}]}`

var start = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)

func shop(t *testing.T, moreConfig string) *testbin.Project {
	p := testbin.New(t, map[string]string{
		"trawl.yaml":      config + moreConfig,
		"items.csv":       "item,price,brand\n0,0.1,é\n1,1.1,\n2,2.1,é\n3,3.1,\n4,4.1,é\n5,5.1,\n",
		"history.csv":     "user,item,time\n1,0,2026-02-01T00:00:00Z\n",
		"dags/feed.json":  fmt.Sprintf(feed, `"log": {"sample": 1},`),
		"dags/quiet.json": fmt.Sprintf(feed, ""),
		"dags/some.json":  fmt.Sprintf(feed, `"log": {"sample": 0.25},`),
		"dags/bare.json":  `{"params": {"user": {}}, "nodes": [{"id": "page", "op": "search", "table": "items"}]}`,
	})
	p.Run("build")
	return p
}

type row struct {
	Request  int64   `parquet:"request"`
	TraceID  string  `parquet:"trace_id"`
	User     string  `parquet:"user"`
	Variant  string  `parquet:"variant"`
	Item     string  `parquet:"item"`
	Position int64   `parquet:"position"`
	Label    float64 `parquet:"label"`
	Price    float64 `parquet:"features.price"`
	Brand    string  `parquet:"features.brand"`
	First    float64 `parquet:"features.first"`
	Now      float64 `parquet:"features.now"`
}

// pageRows are the rows that a request should give, with no label yet.
func pageRows(request int, user string, now time.Time) (rows []row) {
	for item := range 6 {
		if user == "1" && item == 0 {
			continue
		}
		r := row{
			Request: int64(request), User: user, Item: fmt.Sprint(item), Position: int64(len(rows) + 1),
			Price: float64(item) + 0.1, Brand: []string{"é", ""}[item%2], Now: float64(now.Unix()),
		}
		if len(rows) == 0 {
			r.First = 1
		}
		rows = append(rows, r)
	}
	return rows
}

func checkRows(t *testing.T, p *testbin.Project, args string, want []row) (report dataset.Report) {
	t.Helper()
	p.JSON(&report, strings.Fields("dataset --out out.parquet "+args)...)
	got, err := parquet.ReadFile[row](filepath.Join(p.Dir, "out.parquet"))
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: %v\ngot  %v\nwant %v", args, err, got, want)
	}
	return report
}

func ask(t *testing.T, s *testbin.Server, keys string) (traceID string) {
	t.Helper()
	var response struct {
		TraceID string `json:"trace_id"`
	}
	status, body := s.Post("/v1/query", `{"timeout_ms": 10000, `+keys+`}`)
	if json.Unmarshal([]byte(body), &response) != nil || status != 200 || strings.Contains(body, "features.price") {
		t.Fatal(body)
	}
	return response.TraceID
}

func servedLog(t *testing.T, p *testbin.Project) (text string) {
	paths, _ := filepath.Glob(filepath.Join(p.Dir, "data", "served", "*"))
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		text += string(data)
	}
	return text
}

func TestServedPagesAreJoinedWithLaterEvents(t *testing.T) {
	p, random := shop(t, ""), rand.New(rand.NewPCG(1, 1))
	type event struct{ user, item, hour, stars int }
	events, text := make([]event, 60), "who,what,at,stars\n"
	for i := range events {
		e := event{random.IntN(5), random.IntN(7), random.IntN(48), 1 + random.IntN(5)}
		events[i] = e
		text += fmt.Sprintf("%d.0,%d,%s,%d\n", e.user, e.item, start.Add(time.Duration(e.hour)*time.Hour).Format(time.RFC3339), e.stars)
	}
	p.Write("events.csv", text)
	server, clicks := p.Serve(), "request,what\n"
	var byUser, byTrace []row
	for request := range 30 {
		user, hour := random.IntN(5), random.IntN(48)
		now := start.Add(time.Duration(hour) * time.Hour)
		traceID := ask(t, server, fmt.Sprintf(`"dag": "trial", "params": {"user": %d}, "now": %q`, user, now.Format(time.RFC3339)))
		clicks += fmt.Sprintf("%s,%d\n", traceID, request%6)
		for _, r := range pageRows(request, fmt.Sprint(user), now) {
			r.TraceID, r.Variant = traceID, "only"
			clicked := r
			if r.Item == fmt.Sprint(request%6) {
				clicked.Label = 1
			}
			for _, e := range events {
				if e.user == user && fmt.Sprint(e.item) == r.Item && e.hour >= hour && e.hour <= hour+10 && e.stars > 1 {
					r.Label = max(r.Label, float64(e.stars))
				}
			}
			byUser, byTrace = append(byUser, r), append(byTrace, clicked)
		}
	}
	ask(t, server, `"dag": "quiet"`)
	ask(t, server, `"dag": "trial", "debug": true`)
	ask(t, server, `"dag": `+fmt.Sprintf(feed, `"log": {"sample": 1},`))
	server.Await(func() bool {
		_, metrics := server.Get("/metrics")
		return strings.Contains(metrics, "trawl_served_log_written_total 30\n")
	})
	for range 200 {
		ask(t, server, `"dag": "some"`)
	}
	server.Stop()
	p.Run("query", "--dag", "feed")
	log := servedLog(t, p)
	if some := strings.Count(log, `"dag":"some"`); some < 15 || some > 95 || strings.Count(log, "\n") != 30+some+1 ||
		strings.Contains(log, "secret") {
		t.Fatalf("a quarter of 200 came to %d, in the log\n%s", some, log)
	}

	const join = "--dag trial --events events.csv --user who:int --item what --time at --window 10h --weight stars --where stars>1"
	if r := checkRows(t, p, join, byUser); r.Requests != 30 || r.Open == 0 || r.Open == 30 {
		t.Errorf("%+v", r)
	}
	p.Write("clicks.csv", clicks)
	checkRows(t, p, "--dag trial --events clicks.csv --trace-id request --item what", byTrace)

	// A copy of the log may be compressed, hold lines twice, and end within a line.
	first, _, _ := strings.Cut(log, "\n")
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	fmt.Fprint(zip, "\ufeff", strings.ReplaceAll(log, "\n", "\r\n"), first, "\n\n",
		strings.Replace(first, "{", `{"degraded":true,`, 1), "\n", first[:100])
	if err := zip.Close(); err != nil {
		t.Fatal(err)
	}
	p.Write("copy/log.jsonl.gz", packed.String())
	if r := checkRows(t, p, join+" --served copy", byUser); r.Repeated != 1 || r.CutShort != 1 || r.Degraded != 1 {
		t.Errorf("%+v", r)
	}

	p.Write("changed.jsonl", strings.NewReplacer(`"first":true`, `"first":"yes"`, `"trace_id":"`, `"trace_id":"x`).Replace(first))
	for flags, word := range map[string]string{
		"--dag tral":          `"trial"`,
		"--dag some":          "lack the parameter",
		"--user at":           "nothing to learn",
		"--served events.csv": "line 1",
		"--served data/served --served changed.jsonl": `"first" is text`,
		"--out events.csv":                            "overwrite",
	} {
		p.Refused(strings.Fields("dataset --out out.parquet "+join+" "+flags), word)
	}
	if got, err := parquet.ReadFile[row](filepath.Join(p.Dir, "out.parquet")); err != nil || !slices.Equal(got, byUser) {
		t.Errorf("a refused run changed the file: %v", err)
	}
}

func TestWhatTheServedLogHasLostIsReported(t *testing.T) {
	p := shop(t, "served_log: {bytes: 60000}\n")
	page := func(s *testbin.Server, user string) string {
		return ask(t, s, fmt.Sprintf(`"dag": "feed", "params": {"user": %q}`, user))
	}
	dropped := strings.Repeat("u", 60000)
	losses := func() (r dataset.Report) {
		p.JSON(&r, strings.Fields("dataset --out out.parquet --dag feed --events clicks.csv --trace-id request --item what")...)
		return r
	}
	server := p.Serve()
	p.Write("clicks.csv", "request,what\n"+page(server, "1")+",1\n")
	for _, user := range []string{dropped, "2", dropped} {
		page(server, user)
	}
	server.Stop()
	if r := losses(); r.Requests != 2 || r.Missing != 2 || len(r.Unclosed) != 0 {
		t.Errorf("two lines were dropped, and the report is %+v", r)
	}

	server = p.Serve()
	traceID := page(server, "3")
	server.Await(func() bool { return strings.Contains(servedLog(t, p), traceID) })
	server.Kill()
	if r := losses(); r.Requests != 3 || r.Missing != 2 || len(r.Unclosed) != 1 {
		t.Errorf("a node was killed, and the report is %+v", r)
	}
}

func TestPagesGoToATopic(t *testing.T) {
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(2, "pages"))
	if err != nil {
		t.Fatal(err)
	}
	defer broker.Close()
	p := shop(t, fmt.Sprintf("kafka: {brokers: [%q]}\nserved_log: {topic: pages}\n", broker.ListenAddrs()[0]))
	server := p.Serve()
	defer server.Stop()
	traceID := ask(t, server, `"dag": "feed", "params": {"user": "1"}, "now": "2026-03-01T00:00:00Z"`)
	consumer, err := kgo.NewClient(kgo.SeedBrokers(broker.ListenAddrs()...), kgo.ConsumeTopics("pages"))
	if err != nil {
		t.Fatal(err)
	}
	defer consumer.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	records := consumer.PollFetches(ctx).Records()
	if len(records) != 1 || servedLog(t, p) != "" {
		t.Fatalf("%d records, and the files have %q", len(records), servedLog(t, p))
	}
	p.Write("pages.jsonl", string(records[0].Value))
	p.Write("clicks.csv", "request,what\n"+traceID+",1\n")
	want := pageRows(0, "1", start)
	for i := range want {
		want[i].TraceID = traceID
	}
	want[0].Label = 1
	const join = "--dag feed --events clicks.csv --trace-id request --item what"
	checkRows(t, p, join+" --served pages.jsonl", want)
	p.Refused(strings.Fields("dataset --out out.parquet "+join), "topic pages")
}

func TestAHoldoutIsReplayedAtItsStart(t *testing.T) {
	p := shop(t, "")
	const holdout = "user,item,time\n2,4,2026-03-05T00:00:00Z\n1,0,2026-03-01T00:00:00Z\n1,2,2026-03-02T00:00:00Z\n"
	p.Write("holdout.csv", holdout)
	want := slices.Concat(pageRows(0, "1", start)[:5], pageRows(1, "2", start)[:5])
	want[1].Label, want[9].Label = 1, 1
	checkRows(t, p, "--dag quiet --holdout holdout.csv -k 5", want)
	p.Refused(strings.Fields("dataset --dag bare --holdout holdout.csv --out out.parquet"), `no "features"`)

	p.Write("history.csv", "user,item,time\n1,0,2026-02-01T00:00:00Z\n1,2,2026-03-02T00:00:00Z\n")
	p.Run("build")
	for _, command := range []string{"dataset --out out.parquet", "eval --repeats"} {
		p.Refused(strings.Fields(command+" --dag quiet --holdout holdout.csv"), "know the future")
	}
}
