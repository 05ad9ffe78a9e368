package config

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/trawl/trawl/internal/base/value"
	_ "github.com/trawl/trawl/internal/source/formats" // registers the values of format
	"github.com/trawl/trawl/internal/table"
	"github.com/trawl/trawl/internal/testutil/testenv"
)

const shop = `# A shop, café and all.
store: s3://${BUCKET}/trawl
parts: ${PARTS}
models: {prerank: models/prerank.txt}
limits: {nodes: 10}
kafka:
  brokers: 127.0.0.1:9092
  tls: {ca: ca.pem}
  sasl: {mechanism: plain, username: 007, password: "$${kept}"}
tables:
  items: &items
    kind: kv
    source: in/items.csv
    key: id
    fields:
      title: text
      tags: {type: strings, split: "|"}
      price: {type: float, column: Unit Price}
      added: time
    invert: [title, price]
    ttl: {field: added, after: 720h}
    where: price > 0
    date_order: dmy
  archive:
    <<: *items
    mode: disk
    ttl: {field: added, after: 1h}
    source:
  vectors:
    {kind: dense, key: id, vector: v, ann: hnsw, stream: {topic: vectors}}
`

func load(t testing.TB, dir, text string) (*Config, error) {
	path := filepath.Join(dir, "trawl.yaml")
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
	return Load(path)
}

func loadShop(t *testing.T, dir, text string) *Config {
	t.Setenv("BUCKET", "shop")
	t.Setenv("PARTS", "8")
	c, err := load(t, dir, text)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestLoad(t *testing.T) {
	dir := t.TempDir()
	c := loadShop(t, dir, shop)
	items := c.Tables["items"]
	archive := c.Tables["archive"]
	vectors := c.Tables["vectors"]
	for i, pair := range [][2]any{
		{c.Store, "s3://shop/trawl"},
		{c.Parts, 8},
		{c.DataDir, filepath.Join(dir, "data")},
		{c.Models["prerank"], filepath.Join(dir, "models/prerank.txt")},
		{c.Kafka.TLS.CA, filepath.Join(dir, "ca.pem")},
		{c.Kafka.SASL.Username + c.Kafka.SASL.Password, "007${kept}"},
		{[]int{c.Limits.Nodes, c.Limits.TemplateDepth}, []int{10, 8}},
		{items.Schema, table.Schema{Kind: table.KV, Key: "id", Duplicates: "last",
			TTL: &table.TTL{Field: "added", After: 720 * time.Hour}, Fields: []table.Field{
				{Name: "title", Type: value.Text, Column: "title", Invert: true},
				{Name: "tags", Type: value.Strings, Column: "tags", Split: "|"},
				{Name: "price", Type: value.Float, Column: "Unit Price", Invert: true},
				{Name: "added", Type: value.Time, Column: "added"},
			}}},
		{
			[]any{items.Source, items.Mode, items.Shard, items.DateOrder},
			[]any{[]string{"in/items.csv"}, "memory", "key", "dmy"},
		},
		{
			[]any{len(archive.Source), archive.Mode, archive.TTL.After, archive.Schema.Fields},
			[]any{0, "disk", time.Hour, items.Schema.Fields},
		},
		{
			[]any{vectors.Schema.Metric, vectors.Schema.ANN, vectors.Topic()},
			[]any{table.Cosine, table.ANN{Type: "hnsw"}, "vectors"},
		},
	} {
		if !reflect.DeepEqual(pair[0], pair[1]) {
			t.Errorf("%d: got %+v, want %+v", i, pair[0], pair[1])
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	dir := t.TempDir()
	utf16 := func(order unicode.Endianness) string {
		text, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(shop, "\n", "\r\n"))
		return text
	}
	want := loadShop(t, dir, shop)
	for name, text := range map[string]string{
		"BOM":            "\ufeff" + shop,
		"CRLF":           strings.ReplaceAll(shop, "\n", "\r\n"),
		"UTF-16LE":       utf16(unicode.LittleEndian),
		"UTF-16BE":       utf16(unicode.BigEndian),
		"document marks": "---\n" + shop + "---\n",
		"no last break":  strings.TrimSpace(shop),
	} {
		if got := loadShop(t, dir, text); !reflect.DeepEqual(got, want) {
			t.Errorf("%s gives another config", name)
		}
	}
	asJSON := "\ufeff{\r\n\t\"tables\": {\r\n\t\t\"t\": " +
		"{\"kind\":\"kv\",\"key\":\"id\",\"source\":\"in\\/t.csv\"}\r\n\t}\r\n}"
	if got := loadShop(t, dir, asJSON); !reflect.DeepEqual(got,
		loadShop(t, dir, "tables: {t: {kind: kv, key: id, source: in/t.csv}}")) {
		t.Error("JSON gives another config")
	}
}

const (
	kv    = "tables:\n  t:\n    kind: kv\n    key: id\n"
	dense = "tables:\n  t:\n    kind: dense\n    key: id\n    vector: v\n"
)

var refusals = map[string]string{
	"":                                 "the file is empty",
	"- a":                              "expected a map",
	"store: x":                         `"tables" is missing`,
	"tables: {}":                       "at least one table",
	"tables: {t: }":                    `tables.t: "kind" is missing`,
	"tables: [":                        "trawl.yaml: yaml: line 1",
	"a: &a [*a]":                       "contains itself",
	kv + "---\n" + kv:                  "more than one YAML document",
	kv + "    key: other":              `line 5: mapping key "key" already defined`,
	kv + "    feilds:\n      a: int":   `line 5: tables.t.feilds: unknown key "feilds"; did you mean "fields"?`,
	kv + "limits:\n  node: 1":          `line 6: limits.node: unknown key "node"; did you mean "nodes"?`,
	kv + "shares: {feed: {weight: 0}}": "shares.feed.weight: must be from 1 to 1000",
	kv + "shares: {feed: {rate: 0}}":   "shares.feed.rate: must be at least 1",
	kv + "limits: {nodes: 0}":          "limits.nodes: must be at least 1",
	kv + "cluster: {shards: 2}":        "zookeeper",
	kv + "cluster: {zookeeper: [zk]}":  "is not HOST:PORT",
	kv + "parts: 8\ncluster: {zookeeper: ['zk:1'], shards: 3}": "must be a divisor of parts",
	kv + "swap: rolling":                          "swap: only a cluster can roll",
	kv + "parts: 0":                               "parts: must be from 1",
	kv + "\tparts: 2":                             "indents with tabs",
	kv + "parts: 1.5":                             `expected a whole number that is not negative, but found "1.5"`,
	kv + "parts: ${SECRET}":                       `but found "${SECRET}"`,
	kv + "store: ${UNSET_IN_TEST}":                "line 5: store: the environment variable UNSET_IN_TEST is not set",
	kv + "store: gs://b":                          "gs:// is not supported",
	kv + "store: ''":                              "the path is empty",
	kv + "dags: s3://b":                           "must be a path on this machine",
	kv + "models: {m: }":                          "models.m: expected a single value, but found nothing",
	kv + "kafka: {brokers: [nowhere]}":            "is not HOST:PORT",
	kv + "tls:":                                   `"cert" is missing`,
	kv + "    mode: disc":                         `did you mean "disk"?`,
	kv + "    mode: [disk]":                       "expected a single value, but found a list",
	kv + "    fields: [a]":                        "expected a map",
	kv + "    fields: {a: flaot}":                 `did you mean "float"?`,
	kv + "    fields: {unit-price: int}":          `column: "unit-price"`,
	kv + "    fields: {in: int}":                  "keyword",
	kv + "    fields: {_op: int}":                 "reserved",
	kv + "    fields: {a: {type: int, split: x}}": "only strings, ints and floats are split",
	kv + "    invert: a":                          `unknown field "a"`,
	kv + "    fields: {a: text}\n    version: a":  "is text, but must be int or time",
	kv + "    ttl: {field: a, after: 4w}":         "such as 720h",
	kv + "    time: at":                           "only a table with counts",
	kv + "    counts: {n: {window: 1h}}\n    stream: {topic: t, envelope: debezium}\nkafka: {brokers: ['127.0.0.1:1']}": "counted again",

	kv + "    counts: {n: {sum: a}}":                                                       "either a window or a half_life",
	kv + "    counts: {n: {window: 1h, sum: qty}}":                                         "declared under fields",
	kv + "    counts: {n: {window: 1h, where: n > 1}}":                                     "declared under fields",
	kv + "    counts: {_id: {window: 7d}}":                                                 "not start with _",
	kv + "    counts: {n: {window: 1h}}\n    duplicates: first":                            "has no duplicates",
	kv + "events: {s: {tables: {t: {}}}}":                                                  "needs counts, or a version",
	kv + "events: {s: {tables: {u: {}}}}":                                                  `unknown table "u"`,
	kv + "    counts: {n: {window: 1h}}\nevents: {s: {tables: {t: {columns: {sku: id}}}}}": "the table's column comes first",
	kv + "    counts: {n: {window: 1h}}\nevents: {s: {tables: {t: {sum: id}}}}":            "give a count a sum",
	kv + "    counts: {n: {window: 1h}}\nevents: {s: {where: n > 0, tables: {t: {}}}}":     "events.s.where",
	kv + "    counts: {n: {window: 1h}}\nevents: {s: {topic: s, tables: {t: {}}}}":         "needs kafka",
	kv + "events: {s: {fields: {n: {type: int, default: x}}, tables: {t: {}}}}":            `"x" is no int`,
	"tables: {t: {kind: kvv, key: k, value: v}}\nevents: {s: {tables: {t: {count: v}}}}":   "cannot add up",

	kv + "    keep: 3":                        "only a kvv table has this setting",
	kv + "    duplicates: sum":                "only a kvv table has scores",
	kv + "    source: []":                     "the list is empty",
	kv + "    date_order: ymd":                "dmy",
	kv + "    where: cost > 0":                "line 5: tables.t.where",
	kv + "    stream: {topic: a}":             "needs kafka",
	dense + "    dim: 5000":                   "limits.dimensions",
	dense + "    ann: {type: ivf, m: 8}":      "only hnsw has this setting",
	dense + "    ann: {type: hnsw, m: 1}":     "from 2 to 128",
	"tables: {t: {kind: kvv, key: k}}":        "tables.t.value: a kvv table must name",
	"tables: {my-table: {kind: kv, key: id}}": "cannot be a name",
	"tables: {entry: {kind: kv, key: id}}":    "cannot name a table",
	"tables: {score: {kind: kv, key: id}}":    "cannot name a table",
}

func TestRefusals(t *testing.T) {
	t.Setenv("SECRET", "hunter2")
	for text, want := range refusals {
		if _, err := load(t, t.TempDir(), text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot %v\nwant %s", text, err, want)
		}
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(strings.NewReplacer("${BUCKET}", "b", "${PARTS}", "2").Replace(shop))
	for text := range refusals {
		f.Add(text)
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		c, err := load(t, dir, text)
		if err != nil && !strings.Contains(err.Error(), "trawl.yaml") {
			t.Fatalf("the error does not name the file: %v", err)
		}
		if err == nil && (len(c.Tables) == 0 || c.Parts < 1) {
			t.Fatalf("accepted %+v", c)
		}
	})
}

func TestTheJSONSchemaIsCurrent(t *testing.T) {
	want, err := JSONSchema()
	if err != nil {
		t.Fatal(err)
	}
	if strings.Contains(string(want), `"description": ""`) {
		t.Error("a setting has no doc tag")
	}
	if got, err := os.ReadFile(filepath.Join(testenv.Root(), "configs", "trawl.schema.json")); string(
		got) != string(want) {
		t.Errorf("run go generate ./internal/config (%v)", err)
	}
}

func TestEverySettingIsDocumented(t *testing.T) {
	for name, configs := range map[string][]any{
		"tables.md": {Config{}, Table{}, Field{}, ANN{}}, "limits.md": {Config{}.Limits, Config{}.Shares[""]},
	} {
		page, err := os.ReadFile(filepath.Join(testenv.Root(), "docs", name))
		if err != nil {
			t.Fatal(err)
		}
		for _, config := range configs {
			for _, s := range settingsOf(reflect.TypeOf(config)) {
				if !strings.Contains(string(page), "`"+s.name+"`") {
					t.Errorf("docs/%s does not mention %s", name, s.name)
				}
			}
		}
	}
}

func TestTheExamplesInTheDocsLoad(t *testing.T) {
	for _, name := range []string{"tables.md", "releases.md"} {
		page, _ := os.ReadFile(filepath.Join(testenv.Root(), "docs", name))
		_, example, _ := strings.Cut(string(page), "```yaml\n")
		example, _, _ = strings.Cut(example, "```")
		if _, err := load(t, t.TempDir(), example); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}
