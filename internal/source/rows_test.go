package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"

	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/source/spec"
	"github.com/trawl/trawl/internal/table"
)

func gzipped(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) }

func zstded(w io.Writer) io.WriteCloser {
	encoder, _ := zstd.NewWriter(w)
	return encoder
}

func TestSavedFilesReadLikeCleanOnes(t *testing.T) {
	const clean = "id,name,price\na,café,2.5\nb,\"x, y\",1200\n"
	const want = `{"id":"a","name":"café","price":2.5}` + "\n" + `{"id":"b","name":"x, y","price":1200}`
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for name, c := range map[string]struct {
		text    string
		options Options
	}{
		"clean.csv": {text: clean},
		"bom.CSV":   {text: "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n")},
		"mac.csv":   {text: strings.ReplaceAll(clean, "\n", "\r")},
		"utf16.txt": {text: utf16},
		"latin.csv": {strings.ReplaceAll(clean, "é", "\xe9"), Options{Encoding: "windows-1252"}},
		"title.csv": {
			text: "Prices of 12\" pipes, May\n\n ID ;Name;PRICE ;\na;café;2,5;\n;;;\n   \nb;x, y;1\u00a0200,00;",
		},
		"excel.csv":      {text: "sep=|\r\nid|name|price\r\na|café|2.5\r\nb|x, y|1,200.0\r\n"},
		"spaces.csv":     {text: "id, name, price\n\u00a0a , café, 2.5\nb, \"x, y\", 1.2e3\n"},
		"tabs.csv":       {text: "price\tnote\tname\tid\n2.5\t\tcafé\ta\n1200\t\"Best\" mug\tx, y\tb\n"},
		"wrapped.csv":    {text: "id,name,price,\"long\nname\"\na,café,2.5,12\" nail\nb,\"x, y\",1200,\n"},
		"joined.csv":     {text: "id,name,price\na,café,2.5\n\ufeffid,name,price\nb,\"x, y\",1200\n"},
		"repeated.csv":   {text: "id,name,price,n,n,Name\na,café,2.5,,,\nb,\"x, y\",1200,,,\n"},
		"decimal.csv":    {"id;name;price\na;café;2,5\nb;x, y;1.200\n", Options{Decimal: ","}},
		"headerless.csv": {"a;café;2.5\nb;x, y;1200\n", Options{Columns: []string{"id", "name", "price"}}},
		"part-00000":     {clean, Options{Format: "csv"}},
		"a.csv.gz":       {text: compressed(t, clean, gzipped)},
		"a.jsonl.zst":    {text: compressed(t, want, zstded)},
		"spark.json":     {text: want + "\n\n"},
		"keys.ndjson": {
			text: `{"ID":" a ","x":{"id":[1,"]"]},"name":"caf\u00e9","Price":"2.5"}` + "\r\n" +
				`{"NAME":0,"price":12e2,"name":"x, y","id":"b"}`,
		},
		"array.json":   {text: "\ufeff[\n" + strings.ReplaceAll(want, "\n", ",\n") + "\n]\n"},
		"pretty.jsonl": {text: strings.ReplaceAll(want, "{", "{\n  ")},
	} {
		t.Run(name, func(t *testing.T) {
			in, read := inputOf(name, c.text, c.options), int64(0)
			in.Progress = func(n int64) { read += n }
			expectRows(t, in, kv("name:string price:float"), want)
			if read != in.Size() {
				t.Errorf("progress came to %d of %d bytes", read, in.Size())
			}
		})
	}
}

// A refusal that is skippable must turn into a counted bad row under max_bad_rows, and no other may.
func TestRefusals(t *testing.T) {
	const skippable, fatal = true, false
	price, day := kv("price:float"), kv("day:time")
	for _, c := range []struct {
		name, text string
		schema     *table.Schema
		skippable  bool
		words      string
	}{
		{
			"t.csv", "id,price\na,1\n\nb,cheap\n", price, skippable,
			`t.csv, line 4: column "price": "cheap" is not a number`,
		},
		{"t.csv", "id,price\n\"a\nb\",1\nc,\x1b[0m\n", price, skippable, `line 4: column "price": "\x1b[0m"`},
		{"t.csv", "id,price\n,1\n", price, skippable, `line 2: column "id": the id is empty`},
		{"t.csv", "id,price\n" + strings.Repeat("x", 513) + ",1\n", price, skippable, "512 bytes"},
		{"t.csv", "id,price\n1.2E+11,1\n", price, skippable, "spreadsheet"},
		{"t.csv", "id,price\na,1,5\n", price, skippable, "3 cells where the header has 2"},
		{"t.csv", "id,price\na\n", price, skippable, "1 cells where the header has 2"},
		{"t.csv", "id,price\n\"a\"b,1\n", price, skippable, "closing quote"},
		{"t.csv", "id,price\n\"a,1\nb,2\n", price, fatal, "line 2: a quote opens"},
		{"t.csv", "id,price\n\"a,1\nb,2\n\"c\",3\n", price, fatal, "line 2: a quote opens"},
		{"t.csv", "id,price\na,\"1,234\"\n", price, fatal, `"1,234" could be 1234 or 1.234; set the table's decimal`},
		{"t.csv", "id;price\na;1.234\n", price, fatal, "decimal"},
		{"t.csv", "id,day\na,03/04/2011\n", day, fatal, "date_order"},
		{"t.csv", "id,day\na,1324771200000\n", day, fatal, "time_unit"},
		{"t.csv", "id,price\ncaf\xe9,1\n", price, fatal, "line 2: the text is not UTF-8; set the table's encoding"},
		{"t.csv", "i\x00d\x00\n\x00", price, fatal, "encoding"},
		{"t.csv", "a,1\nb,2\n", price, fatal, "columns setting"},
		{"t.csv", "Title\nid;prize\n", price, fatal, `unknown column "price"; did you mean "prize"?`},
		{"t.csv", "idd,prize\n1,a|b|c|d\n", price, fatal, `did you mean "idd"?`},
		{"t.parquet", "PAR1\x29\xfc\xff\xff\xff\xff\x07\x07\x00\x00\x00PAR1", price, fatal, "cannot be read as Parquet"},
		{"t.csv", "id,price,price\n", price, fatal, `columns 2 and 3 are both named "price"`},
		{"t.csv", "", price, fatal, "empty"},
		{"t.xlsx", "PK", price, fatal, "format"},
		{"t.csv.gz", compressed(t, "id,price\na,1\n", gzipped)[:25], price, fatal, "cut short"},
		{"t.csv", "k,v,s\na,b,\n", kvv(""), skippable, "the score is empty"},
		{"t.csv", "k,v,s\na,b,NaN\n", kvv(""), skippable, "not a finite number"},
		{"t.csv", "id,v\na,1 2\nb,NaN 2\n", dense(""), skippable, "line 3"},
		{"t.csv", "id,v\na,1 2\nb,0 0\n", dense(""), skippable, "all zeros"},
		{"t.csv", "id,v\na,1 2\nb,1 2 3\n", dense(""), skippable, "3 numbers, but the table's have 2"},
		{"t.csv", "id,v\na," + strings.Repeat("1 ", 4097), dense(""), fatal, "limits.dimensions"},
		{"t.jsonl", "{\"id\":1}\n{\"id\":2,}\n", price, skippable, "line 2: the row is not valid JSON"},
		{"t.jsonl", `{"id":1.5}`, price, skippable, "is not an id"},
		{"t.jsonl", `{"id":1,"id":2}`, price, skippable, "twice"},
		{"t.jsonl", `{"idd":1}`, price, skippable, `did you mean "idd"?`},
		{"t.json", "[\n{\"id\":1},\n\n7]", price, skippable, "line 4: the row is not a JSON object"},
		{"t.json", "[\n{\"id\":1},\n{\"id\":2,}]", price, fatal, "line 3: the text from here on is not valid JSON"},
		{"t.json", "[\n{\"id\":1}", price, fatal, "cut short"},
		{"t.json", `[{"id":1}][{"id":2}]`, price, fatal, "follows the end"},
		{"t.json", "[{\"id\":\"\xe9\"}]", price, fatal, "encoding"},
		{"t.parquet", "id,price\n", price, fatal, "cannot be read as Parquet"},
	} {
		t.Run(c.words, func(t *testing.T) {
			_, _, err := export(inputOf(c.name, c.text, Options{}), c.schema)
			expectError(t, err, c.name, c.words)
			_, report, err := export(inputOf(c.name, c.text, Options{MaxBadRows: 1}), c.schema)
			if !c.skippable {
				expectError(t, err, c.words)
			} else if err != nil || report.Bad != 1 || !strings.Contains(report.FirstBad[0], c.words) {
				t.Errorf("under max_bad_rows got %+v, error %v", report, err)
			}
		})
	}
}

func TestMaxBadRows(t *testing.T) {
	text := "id,n\n" + strings.Repeat("a,x\n", 7) + "b,1\n"
	report := expectRows(t, inputOf("t.csv", text, Options{MaxBadRows: 7}), kv("n:int"), `{"id":"b","n":1}`)
	if report.Rows != 1 || report.Bad != 7 || len(report.FirstBad) != keptBadRows {
		t.Errorf("got %+v", report)
	}
	_, _, err := export(inputOf("t.csv", text, Options{MaxBadRows: 6}), kv("n:int"))
	expectError(t, err, "line 8", "max_bad_rows")
}

func TestLongRowsAreRefusedEarly(t *testing.T) {
	long := strings.Repeat("x", 2<<20)
	for name, text := range map[string]string{
		"line.csv":  "id\n" + long,
		"quote.csv": "id\n\"" + strings.Repeat("x\n", 1<<20),
		"t.jsonl":   `{"id":"` + long + `"}`,
		"t.json":    `[{"id":"` + long + `"}]`,
	} {
		plain, read := inputOf(name, text, Options{MaxBadRows: 9}), int64(0)
		plain.Progress = func(n int64) { read += n }
		for _, in := range []Input{plain, inputOf(name+".gz", compressed(t, text, gzipped), Options{})} {
			in.Limits.RowBytes = 1000
			_, _, err := export(in, kv(""))
			expectError(t, err, "limits.row_bytes")
		}
		if read > 1<<19 {
			t.Errorf("%s: read %d bytes before refusing", name, read)
		}
	}
}

func TestWhere(t *testing.T) {
	const text = "k,v,s,n\n17850.0,a,1,1\n,b,1,1\n017850,b,2011-12-25,2\n17850,c,cheap,-1\n17850,z,1,1\n"
	schema := kvv("k:int n:int")
	report := expectRows(t, inputOf("t.csv", text, Options{Where: `k != nil && n > 0 && v != "z"`}), schema,
		`{"k":"17850","v":"a","s":1,"n":1}`+"\n"+`{"k":"17850","v":"b","s":1324771200,"n":2}`)
	if report.Rows != 2 || report.Filtered != 3 {
		t.Errorf("got %+v", report)
	}
	expectRows(t, inputOf("t.csv", "id,at\na,2001-01-01\nb,2999-01-01\nc,2001-01-01\n", Options{
		Where: `id != "c" && at < now()`,
	}),
		kv("at:time"), `{"id":"a","at":"2001-01-01T00:00:00Z"}`)
	expectError(t, spec.CheckWhere(schema, "nn > 0", limits.Default()), "where", `"nn"`, `did you mean "n"`)
	expectError(t, spec.CheckWhere(schema, "n + 1", limits.Default()), "condition")
	expectError(t, spec.CheckWhere(schema, "items.price > 1", limits.Default()), "own fields")
}

func TestColumnThatNoRowHasIsReported(t *testing.T) {
	report := expectRows(t, inputOf("t.jsonl", `{"id":18446744073709551617,"prize":1}`, Options{}),
		kv("price:float"), `{"id":"18446744073709551617","price":null}`)
	if len(report.Warnings) != 1 || !strings.Contains(report.Warnings[0], `did you mean "prize"`) {
		t.Errorf("got warnings %q", report.Warnings)
	}
}

func TestReadingStops(t *testing.T) {
	in := inputOf("t.csv", "id\n"+strings.Repeat("a\n", 5000), Options{MaxBadRows: 9999})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	report, err := in.Rows(ctx, kv(""), func(*table.Row, Origin) error { cancel(); return nil })
	if !errors.Is(err, context.Canceled) || report.Rows == 5000 {
		t.Errorf("after a cancel got %d rows, error %v", report.Rows, err)
	}
	report, err = in.Rows(t.Context(), kv(""), func(*table.Row, Origin) error { return io.EOF })
	if !errors.Is(err, io.EOF) || report.Rows != 1 {
		t.Errorf("after the callback's error got %d rows, error %v", report.Rows, err)
	}
}

func TestList(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "shop [old]")
	for _, name := range []string{
		"in/b.csv", "in/a.csv", "in/_SUCCESS", "in/.a.csv.crc", "in/day=1/p.csv", "in/_old/p.csv", "z[1].csv",
		"lake/_delta_log/0.json", "lake/p.parquet",
	} {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte("id\n"), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	for patterns, want := range map[string]string{
		"in": "in/a.csv in/b.csv in/day=1/p.csv", "in/*": "in/a.csv in/b.csv in/day=1/p.csv",
		"in/*/*.csv":                 "in/day=1/p.csv",
		"z[1].csv in/*.csv in/a.csv": "z[1].csv in/a.csv in/b.csv", "in/_SUCCESS": "in/_SUCCESS",
	} {
		files, err := List(dir, strings.Fields(patterns)...)
		var names []string
		for _, f := range files {
			names = append(names, strings.TrimPrefix(f.Name(), dir+"/"))
		}
		if err != nil || !slices.Equal(names, strings.Fields(want)) {
			t.Errorf("%s: got %q, error %v", patterns, names, err)
		}
	}
	_, err := List(dir, "in", "in/*.json")
	expectError(t, err, "in/*.json", "no file matches")
	_, err = List(dir, "lake")
	expectError(t, err, "Delta Lake", "deleted rows")
}

func TestDescribe(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{"t.csv", "Export\nn,ID,zip,price,live,day,title,genres,size,none,x,x\n" +
			"1,a,007,1,yes,2011-12-25,Toy Story,a|b,very big,,,\n2,b,10001,2.5,no,,Heat Wave,c,very big,,,\n",
			"id:string n:int zip:string price:float live:bool day:time title:text genres:strings| " +
				"size:string none:string"},
		{"t.jsonl", `{"id":1,"code":"12","tags":["1"],"nested":{}}` + "\n" + `{"id":2,"v":[1,2.5],"ns":[1]}`,
			"id:int code:string tags:strings v:floats ns:ints"},
	} {
		columns, err := inputOf(c.name, c.text, Options{}).Describe(t.Context(), "id")
		var got []string
		for _, column := range columns {
			got = append(got, column.Name+":"+column.Type.String()+column.Split)
		}
		if err != nil || strings.Join(got, " ") != c.want {
			t.Errorf("got %s, error %v\nwant %s", got, err, c.want)
		}
	}
}

func TestOptionsValidate(t *testing.T) {
	for word, options := range map[string]Options{
		`"parquet"`: {Format: "parqet"}, "encoding": {Encoding: "klingon"}, "decimal": {Decimal: ";"},
		"date_order": {DateOrder: "x"}, "time_unit": {TimeUnit: "days"}, "max_bad_rows": {MaxBadRows: -1},
		"with a year": {TimeFormat: "yyyyMMdd"}, "%z": {TimeFormat: "%F %Z"}, "%Q": {TimeFormat: "%Y%Q"},
		"separator": {Separator: `"`}, "quote": {Quote: "x"}, "escape": {Escape: "x"}, "totals": {Totals: "x"},
	} {
		expectError(t, options.Validate(), word)
	}
	if err := (Options{
		Format: "tsv", Encoding: "latin1", Decimal: ",", DateOrder: "dmy", TimeUnit: "ms",
	}).Validate(); err != nil {
		t.Error(err)
	}
}

func repeatRows(header, row string, n int) string {
	var text strings.Builder
	text.WriteString(header)
	for i := range n {
		fmt.Fprintf(&text, row, i*7919%1000003, i*31%50021, i%1000)
	}
	return text.String()
}

func TestRowsDoNotAllocate(t *testing.T) {
	const rows = 10000
	for _, in := range []Input{
		inputOf("t.csv", repeatRows("k,v,s\n", "u%d,%d.0,0.%d\n", rows), Options{}),
		inputOf("t.jsonl", repeatRows("", `{"k":"u%d","v":%d,"s":0.%d}`+"\n", rows), Options{}),
	} {
		allocations := testing.AllocsPerRun(1, func() {
			if _, err := in.Rows(t.Context(), kvv("v:int"), func(*table.Row, Origin) error { return nil }); err != nil {
				t.Error(err)
			}
		})
		if allocations > rows {
			t.Errorf("%s: %v allocations for %d rows", in.Files[0].Name(), allocations, rows)
		}
	}
}

func BenchmarkRows(b *testing.B) {
	const rows = 100_000
	for name, text := range map[string]string{
		"plain.csv":  repeatRows("k,v,s\n", "u%d,%d,0.%d\n", rows),
		"quoted.csv": repeatRows("k,v,s\n", `"u%d","%d",0.%d`+"\n", rows),
		"times.csv":  repeatRows("k,v,s\n", "u%d,%d,2011-12-25 13:45:10.%d\n", rows),
		"rows.jsonl": repeatRows("", `{"k":"u%d","v":%d,"s":0.%d}`+"\n", rows),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if _, err := inputOf(name, text, Options{}).Rows(b.Context(), kvv(""), func(*table.Row, Origin) error {
					return nil
				}); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.N)*rows/b.Elapsed().Seconds(), "rows/s")
		})
	}
}

// FuzzText holds every text format to this: what it accepts, it exports as rows that read back the same.
func FuzzText(f *testing.F) {
	f.Add("id,n,x,at,tags,v\n\"a\r\nb\",3.0,\"1,5\",25/12/2011 1:02 PM,\"['a', b]\",[1 2]\n")
	f.Add("sep=;\nid;n;x;at;tags;v\n1;1e3;1.234,5;1324771200.5;a,b;1,2\n")
	f.Add(`[{"id":1e3,"n":"7","x":-0,"at":"25 Dec 2011","tags":["\ud83d",null,1],"v":[1e-40]}]`)
	f.Add(`{"id":"a","other":[{"b":"}"}],"v":"1 2"}`)
	f.Fuzz(func(t *testing.T, text string) {
		schema := dense("n:int x:float at:time tags:strings")
		schema.Fields = append(schema.Fields, table.Field{Name: "words", Column: "id", Type: value.Text})
		for _, name := range []string{"t.csv", "t.json"} {
			if lines, _, err := export(inputOf(name, text, Options{MaxBadRows: 3}), schema); err == nil {
				expectRows(t, inputOf("again.jsonl", lines, Options{}), schema, lines)
			}
		}
	})
}

func TestPythonsNaNIsNull(t *testing.T) {
	const row, want = `{"id": "NaN \" NaN", "price": NaN, "x": [NaN,1]}`, `{"id":"NaN \" NaN","price":null,"x":[1]}`
	for _, text := range []string{row, "[" + row + "]"} {
		expectRows(t, inputOf("t.json", text, Options{}), kv("price:float x:ints"), want)
	}
	// Some NaN lies across the end of every buffer.
	many := "[" + strings.Repeat(`{"id":"a","price":NaN},`, 5000) + `{"id":"a"}]`
	if _, report, err := export(inputOf("t.json", many, Options{}), kv("price:float")); err != nil ||
		report.Rows != 5001 {
		t.Errorf("got %d rows, error %v", report.Rows, err)
	}
}

func TestDescribeNamesWhatKeepsNumbersText(t *testing.T) {
	columns, err := inputOf("t.csv", "price,zip,name\n1.5,007,a\nn/a,123,b\n2,124,7\n", Options{}).Describe(t.Context())
	if err != nil || columns[0].Doubt != `"n/a" is not a number` || columns[1].Doubt != "" || columns[2].Doubt != "" {
		t.Errorf("got %+v, error %v", columns, err)
	}
}
