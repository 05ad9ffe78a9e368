package source

import (
	"encoding/binary"
	"encoding/csv"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

func TestDialects(t *testing.T) {
	const want = `{"id":"1","title":"say \"hi\"","n":1}` + "\n" + `{"id":"2","title":"a\\b:c","n":null}`
	columns := []string{"id", "title", "n"}
	for name, c := range map[string]struct {
		text    string
		options Options
	}{
		"spark.csv": {`id,title,n` + "\n" + `1,"say \"hi\"",1` + "\n" + `2,"a\\b:c",`, Options{Escape: "backslash"}},
		"mysql.tsv": {
			"1\tsay \"hi\"\t1\n2\ta\\\\b:c\t\\N\n",
			Options{Escape: "backslash", Quote: "none", Columns: columns, NullValues: []string{`\N`}},
		},
		"colons.csv": {"1::say \"hi\"::1\n2::a\\b:c::\n", Options{Separator: "::", Columns: columns}},
		"header.csv": {"id||title||n\n1||\"say \"\"hi\"\"\"||1\n2||a\\b:c||\n", Options{Separator: "||"}},
		"usual.csv":  {"id,title,n\n1,say \"hi\",1\n2,a\\b:c,\n", Options{Separator: "::"}},
		"single.csv": {"'id','title','n'\n1,'say \"hi\"',1\n2,'a\\b:c',NA\n", Options{Quote: "'", NullValues: []string{"NA"}}},
		"total.csv":  {"id,title,n\n1,say \"hi\",1\n,Subtotal,1\n2,a\\b:c,\nTotal:,,1\n", Options{Totals: "skip"}},
		"sqlcmd.csv": {"id,title,n\n--,-----,-\n1,say \"hi\",1\n2,a\\b:c,\n", Options{}},
		"null.jsonl": {strings.Replace(want, "null", `"-"`, 1), Options{NullValues: []string{"-"}}},
	} {
		t.Run(name, func(t *testing.T) { expectRows(t, inputOf(name, c.text, c.options), kv("title:string n:int"), want) })
	}
	expectRows(t, inputOf("t.tsv", "id\tt\na\tx\\ty\\\nz\\\tw\n", Options{Escape: "backslash"}), kv("t:string"),
		`{"id":"a","t":"x\ty\nz\tw"}`)
}

func TestRowsThatALibraryWritesReadBack(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 1))
	pieces := []string{"a", "é", `"`, ",", ";", "\t", "\n", `\`, " ", "|"}
	for _, separator := range ",;\t|" {
		var file strings.Builder
		w := csv.NewWriter(&file)
		w.Comma = separator
		rows := [][]string{{"a", "b", "c"}}
		for range 300 {
			row := make([]string, 3)
			for i := range row {
				for range r.IntN(5) {
					row[i] += pieces[r.IntN(len(pieces))]
				}
			}
			rows = append(rows, append(row[:2], "x"+row[2]))
		}
		if err := w.WriteAll(rows); err != nil {
			t.Fatal(err)
		}
		got, err := readAll(t, inputOf("t.csv", file.String(), Options{Quote: `"`}),
			[]Column{{Name: "a", Type: value.String}, {Name: "b", Type: value.String}, {Name: "c", Type: value.String}})
		if err != nil || !slices.EqualFunc(got, rows[1:], func(got []value.Value, want []string) bool {
			return slices.EqualFunc(got, want, func(v value.Value, s string) bool { return v.Str() == strings.TrimSpace(s) })
		}) {
			t.Errorf("%q: the rows came back otherwise, error %v", separator, err)
		}
	}
}

func TestQuotesSwallowNoRows(t *testing.T) {
	const text = "id\ttitle\tn\n1\t\"Night\t1\n2\tPlain\t2\n3\t12\"\t3\n"
	_, _, err := export(inputOf("t.tsv", text, Options{MaxBadRows: 9}), kv("n:int"))
	expectError(t, err, "line 2", "quote to none")
	expectRows(t, inputOf("t.tsv", text, Options{Quote: "none"}), kv("n:int"),
		`{"id":"1","n":1}`+"\n"+`{"id":"2","n":2}`+"\n"+`{"id":"3","n":3}`)
	expectRows(t, inputOf("t.tsv", text, Options{Quote: `"`}), kv("n:int"), `{"id":"1","n":3}`)
	expectRows(t, inputOf("t.tsv", "id\ttitle\tn\n1\t\"two\nlines\"\t3\n", Options{}), kv("n:int"), `{"id":"1","n":3}`)
	_, _, err = export(inputOf("t.csv", "id,n\n\"a \\\"b\\\" c\",1\n", Options{}), kv("n:int"))
	expectError(t, err, "escape to backslash")
}

func TestSpreadsheetHabitsDoNotBecomeData(t *testing.T) {
	for text, word := range map[string]string{
		"a,40902\n": "time_format to excel", "a,40902.5\n": "time_format to excel", "a,2024\n": "time_format to %Y,",
		"a,\nTOTAL,\n": `line 3: "TOTAL"`, "Summe,\na,\n": "totals", "a,\ntotal,\n": "totals",
		"a,\nTotal (2 items),\n": "totals",
	} {
		_, _, err := export(inputOf("t.csv", "id,day\n"+text, Options{MaxBadRows: 9}), kv("day:time"))
		expectError(t, err, word)
	}
	const both = `{"id":"total"}` + "\n" + `{"id":"Total"}`
	expectRows(t, inputOf("t.csv", "id\ntotal\nTotal\n", Options{Totals: "keep"}), kv(""), both)
	expectRows(t, inputOf("t.jsonl", both, Options{}), kv(""), both)
	expectRows(t, inputOf("t.csv", "id\ntotal\nTotal\n", Options{Where: `id != "Total"`}), kv(""), `{"id":"total"}`)
}

func TestASpreadsheetsBoolsInOtherLanguages(t *testing.T) {
	expectRows(t, inputOf("t.csv", "id;a;b;c;d\n1;WAHR;FAUX;ИСТИНА;FALSO\n", Options{}), kv("a:bool b:bool c:bool d:bool"),
		`{"id":"1","a":true,"b":false,"c":true,"d":false}`)
}

func TestDoubtfulSpellingsAreShown(t *testing.T) {
	for _, id := range []string{"1001.0", `"1,001"`, "1.001", "1 001", `\N`} {
		_, report, err := export(inputOf("t.csv", "id\n7\n"+id+"\n"+id+"\n", Options{}), kv(""))
		if err != nil || len(report.Warnings) != 1 || !strings.Contains(report.Warnings[0], strings.Trim(id, `"\`)) {
			t.Errorf("%s: got %q, error %v", id, report.Warnings, err)
		}
	}
	for fields, id := range map[string]string{"id:int": "1001.0", "id:string": "1001.0", "": "10.5"} {
		if _, report, err := export(inputOf("t.csv", "id\n"+id, Options{}), kv(fields)); err != nil || report.Warnings != nil {
			t.Errorf("%s: got %q, error %v", fields, report.Warnings, err)
		}
	}
	_, _, err := export(inputOf("t.csv", "id,n\na,\\N\n", Options{}), kv("n:int"))
	expectError(t, err, "null_values")
}

func TestAScoreTakesTheTimeFormatThatNoFieldNeeds(t *testing.T) {
	in := inputOf("t.csv", "k,v,s\na,b,19700102\n", Options{TimeFormat: "%Y%m%d"})
	expectRows(t, in, kvv(""), `{"k":"a","v":"b","s":86400}`)
	in = inputOf("t.csv", "k,v,s,at\na,b,2024,1971\n", Options{TimeFormat: "%Y"})
	expectRows(t, in, kvv("at:time"), `{"k":"a","v":"b","s":2024,"at":"1971-01-01T00:00:00Z"}`)
}

func TestWord2Vec(t *testing.T) {
	const want = `{"id":"cup","v":[1,0.1]}` + "\n" + `{"id":"café","v":[-0.3,7]}`
	floats := func(x, y float32) string {
		return string(binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(nil, math.Float32bits(x)),
			math.Float32bits(y)))
	}
	packed := "2 2\ncup " + floats(1, 0.1) + "café " + floats(-0.3, 7)
	options := Options{Format: "word2vec"}
	for name, text := range map[string]string{
		"gensim.txt": "2 2\ncup 1 0.1\ncafé -0.3 7\n", "glove.txt": "cup 1 0.1\ncafé -3e-1 7",
		"fast.vec": "\ufeff2 2\r\ncup 1 0.1 \r\ncafé -0.3 7 \r\n", "gensim.bin": packed,
		"c.bin.gz": compressed(t, strings.Replace(packed, "café", "\ncafé", 1)+"\n", gzipped),
	} {
		t.Run(name, func(t *testing.T) { expectRows(t, inputOf(name, text, options), dense(""), want) })
	}
	expectRows(t, inputOf("t", "7 1 2\n. . . 3 4\n", options), dense(""),
		`{"id":"7","v":[1,2]}`+"\n"+`{"id":". . .","v":[3,4]}`)
	for text, word := range map[string]string{
		packed[:len(packed)-1]: "cut short", "3 2\na 1 2\n": "promises 3 words", "a 1 2\nb 1\n": "line 2", "2 3\na 1 2\n": "have 3",
	} {
		_, _, err := export(inputOf("t", text, options), dense(""))
		expectError(t, err, word)
	}
}

func TestNestedColumns(t *testing.T) {
	type part struct {
		Name string `parquet:"name"`
	}
	type attrs struct {
		Brand string   `parquet:"brand"`
		Size  string   `parquet:"size"`
		Tags  []string `parquet:"tags,list"`
	}
	type row struct {
		ID    string           `parquet:"id"`
		Attrs *attrs           `parquet:"attrs"`
		Size  string           `parquet:"attrs.size"`
		Parts []part           `parquet:"parts,list"`
		Stock map[string]int64 `parquet:"stock"`
	}
	const want = `{"id":"a","attrs.brand":"Acme","attrs.size":"flat","attrs.tags":["x"],"parts.name":["p","q"],"stock.de":2}
{"id":"b","attrs.brand":null,"attrs.size":"flat","attrs.tags":null,"parts.name":[],"stock.de":null}`
	for name, text := range map[string]string{
		"t.parquet": writeParquet(t, []row{
			{"a", &attrs{"Acme", "nested", []string{"x"}}, "flat", []part{{"p"}, {"q"}}, map[string]int64{"at": 1, "de": 2}},
			{ID: "b", Size: "flat"},
		}),
		"t.jsonl": `{"id":"a","Attrs":{"brand":"Acme","size":"nested","tags":["x"]},"attrs.size":"flat",` +
			`"parts":[{"name":"p"},{},{"name":"q"}],"stock":{"at":1,"de":2}}` + "\n" +
			`{"id":"b","attrs.size":"flat","attrs":null,"parts":[]}`,
		"export.jsonl": want,
	} {
		expectRows(t, inputOf(name, text, Options{}),
			kv("attrs.brand:string attrs.size:string attrs.tags:strings parts.name:strings stock.de:int"), want)
	}
}

func TestFoldersGiveColumns(t *testing.T) {
	const folder = "in/dt=2024-05-02 10%3A00%3A00/shop=a%2Fb+c 5%/n=__HIVE_DEFAULT_PARTITION__/id=folder/"
	type row struct {
		ID string `parquet:"id"`
	}
	for name, text := range map[string]string{
		"p.csv": "id\na\n", "p.jsonl": `{"id":"a"}`, "p.parquet": writeParquet(t, []row{{"a"}}),
	} {
		report := expectRows(t, inputOf(folder+name, text, Options{}), kv("dt:time shop:string n:int"),
			`{"id":"a","dt":"2024-05-02T10:00:00Z","shop":"a/b+c 5%","n":null}`)
		if report.Warnings != nil {
			t.Errorf("%s: %q", name, report.Warnings)
		}
	}
}

func TestLatest(t *testing.T) {
	for _, c := range []struct{ latest, folders, want string }{
		{"dt", "dt=2024-05-10/h=1 dt=2024-5-9 dt=__HIVE_DEFAULT_PARTITION__ dt=2024-05-10/h=2", "[0 3]"},
		{"dt", "dt=20240510 dt=20231231", "[0]"},
		{"dt", "dt=31-12-2023 dt=13-01-2024", "[1]"},
		{"y m", "y=2023/m=12 y=2024/m=10 y=2024/m=9", "[1]"},
		{"run", "run=v10 run=v9", "[0]"},
		{"dt", "dt=01-02-2024 dt=02-01-2024", "date_order"},
		{"dt", "dt=1 other", "no folder named dt="},
	} {
		var files []File
		for i, folder := range strings.Fields(c.folders) {
			files = append(files, memoryFile{folder + "/p.csv", fmt.Sprint(i)})
		}
		kept, err := Latest(files, Options{Latest: strings.Fields(c.latest)})
		var got []string
		for _, file := range kept {
			got = append(got, file.Stamp())
		}
		if !strings.Contains(fmt.Sprint(got, err), c.want) {
			t.Errorf("%s: got %v, error %v; want %s", c.folders, got, err, c.want)
		}
	}
}

func keyedByTwo(schema *table.Schema) *table.Schema {
	schema.Key, schema.KeyParts = "shop:sku", []string{"shop", "sku"}
	return schema
}

func TestKeysOfSeveralColumns(t *testing.T) {
	schema := keyedByTwo(kv("sku:string"))
	in := inputOf("t.csv", "sku,shop\nc,a:b\nb:c,a\n,a\n", Options{MaxBadRows: 1})
	var ids []string
	_, err := in.Rows(t.Context(), schema, func(row *table.Row, _ Origin) error {
		ids = append(ids, strings.Clone(row.Key))
		return nil
	})
	if err != nil || !slices.Equal(ids, []string{`a\:b:c`, "a:b:c"}) {
		t.Errorf("got %q, error %v", ids, err)
	}
	expectRows(t, in, schema, `{"shop":"a:b","sku":"c"}`+"\n"+`{"shop":"a","sku":"b:c"}`)

	lists := keyedByTwo(kvv("shop:int"))
	earlier := keyedByTwo(kvv("n:int"))
	earlier.Key, earlier.KeyParts = "store:sku", []string{"store", "sku"}
	for shop, d := range map[string]*Decoder{
		"shop":  NewDecoder(lists, Options{}, limits.Default()),
		"store": NewDecoderFor(lists, Options{}, limits.Default(), Provenance{Accepted: UpdateSchemaOf(earlier, Options{})}),
	} {
		u, err := d.Decode([]byte(`{"` + shop + `":1,"sku":"a","_op":"replace","_entries":[{"v":"x","s":1}]}`))
		if err != nil || u.Key != "1:a" || u.Entries.Len() != 1 {
			t.Errorf("%s: got %v, error %v", shop, u, err)
		}
		if u, err := d.DecodeKey([]byte("1:a:b")); err != nil || u.Key != "1:a:b" {
			t.Errorf("%s: a tombstone gave %v, error %v", shop, u, err)
		}
		_, err = d.Decode([]byte(`{"` + shop + `":1,"_op":"delete"}`))
		expectError(t, err, "shop:sku", "empty")
	}
}

func TestUpdatesFollowTheRulesOfFiles(t *testing.T) {
	options := Options{UnknownColumns: "error", NullValues: []string{"NULL"}}
	d := NewDecoder(kv("attrs.brand:string attrs.n:int at:time"), options, limits.Default())
	u, err := d.Decode([]byte(`{"id":"a","_op":"patch","attrs":{"brand":"Acme"},"at":"NULL"}`))
	if got := fmt.Sprint(u.Fields, u.Given); err != nil || got != `["Acme" null null] [true false true]` {
		t.Errorf("got %s, error %v", got, err)
	}
	_, err = d.Decode([]byte(`{"id":"a","at":20240305}`))
	expectError(t, err, "time_format")
	d.TakeNumbersAsWritten()
	if u, err := d.Decode([]byte(`{"id":"a","at":20240305}`)); err != nil || u.Fields[2].Float() != 20240305 {
		t.Errorf("a stored update gave %v, error %v", u, err)
	}
}

func TestAnEscapedWordForNullIsText(t *testing.T) {
	options := Options{Escape: "backslash", NullValues: []string{`\N`}}
	in, schema := inputOf("t.csv", "id,t\n"+`a,\N`+"\n"+`b,\\N`+"\n"+`\\N,"\\N"`+"\n", options), kv("t:string")
	const want = `a null, b "\\N", \N "\\N", `
	got := ""
	report, err := in.Rows(t.Context(), schema, func(row *table.Row, _ Origin) error {
		got += fmt.Sprintf("%s %s, ", row.Key, row.Fields[0])
		return nil
	})
	if err != nil || got != want || report.Warnings != nil {
		t.Errorf("a source gave %s, warnings %q, error %v", got, report.Warnings, err)
	}
	got = ""
	node := NewDecoder(schema, options, limits.Default())
	_, err = in.UpdateLines(t.Context(), schema, func(line []byte, _ Origin) error {
		u, err := node.Decode(line)
		if err == nil {
			got += fmt.Sprintf("%s %s, ", u.Key, u.Fields[0])
		}
		return err
	})
	if err != nil || got != want {
		t.Errorf("a push gave %s, error %v", got, err)
	}
	if u, err := node.Decode([]byte(`{"id":"a","t":"\\N"}`)); err != nil || !u.Fields[0].IsNull() {
		t.Errorf("the word in JSON gave %v, error %v", u.Fields, err)
	}
}
