package source

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/source/spec"
	"github.com/trawl/trawl/internal/table"
)

func versioned() *table.Schema {
	schema := kv("price:float at:int")
	schema.Version = "at"
	return schema
}

func show(u table.Update) string {
	var entries []table.Row
	for i := range u.Entries.Len() {
		entries = append(entries, u.Entry(i, len(u.Fields)))
	}
	return fmt.Sprint(opNames[u.Op], " ", u.Row, u.Given, u.ScoreGiven, entries)
}

func TestDecode(t *testing.T) {
	for _, c := range []struct {
		schema    *table.Schema
		row, want string
	}{
		{
			kv("n:int tags:strings:|"), `{"id":" a ","tags":"x|y","gone":1}`,
			`upsert {a  0 [] [null ["x","y"]]} [] false []`,
		},
		{
			kv("n:int x:float b:bool"), `{"id":7,"_op":"patch","n":null,"b":"yes"}`,
			`patch {7  0 [] [null null true]} [true false true] false []`,
		},
		{kv("n:int"), `{"id":"a","_op":"DELETE","n":"ignored"}`, `delete {a  0 [] [null]} [] false []`},
		{versioned(), `{"id":"a","_op":"delete","at":9}`, `delete {a  0 [] [null 9]} [] false []`},
		{dense("id:int"), `{"id":"017","v":[1,0.5]}`, `upsert {17  0 [1 0.5] [17]} [] false []`},
		{dense(""), `{"id":"a","_op":"patch"}`, `patch {a  0 [] []} [] false []`},
		{kvv(""), `{"k":"u","v":"a","s":"1970-01-02","_op":"patch"}`, `patch {u a 86400 [] []} [] true []`},
		{kvv(""), `{"k":"u","_op":"delete"}`, `delete {u  0 [] []} [] false []`},
		{kvv(""), `{"k":"u","_op":"replace","_entries":[]}`, `replace {u  0 [] []} [] false []`},
		{kvv("n:int"), `{"k":"u","_op":"replace","_entries":[{"v":"a","s":1,"n":2},{"k":"u","v":3,"s":2}]}`,
			`replace {u  0 [] [null]} [] false [{u a 1 [] [2]} {u 3 2 [] [null]}]`},
	} {
		decoder, row := NewDecoder(c.schema, Options{}, limits.Default()), []byte(c.row)
		u, err := decoder.Decode(row)
		clear(row)
		_, _ = decoder.Decode([]byte(`{"id":99,"k":99,"v":[9,9],"tags":["9","9"]}`)) // must not change u
		if err != nil || show(u) != c.want {
			t.Errorf("%s\ngot  %s, error %v\nwant %s", c.row, show(u), err, c.want)
		}
		line := NewEncoder(c.schema, Options{}).AppendUpdate(nil, &u)
		if again, err := decoder.Decode(line); err != nil || show(again) != c.want {
			t.Errorf("%s\nwas written as %s, which reads as %s, error %v", c.row, line, show(again), err)
		}
	}
}

func TestDecodeRefuses(t *testing.T) {
	sized := dense("")
	sized.Dim = 2
	for _, c := range []struct {
		schema     *table.Schema
		row, words string
	}{
		{kv("price:float"), `{"id":"b","price":"cheap"}`, `column "price": "cheap" is not a number`},
		{kv(""), `{"id":"a","_op":"delte"}`, `did you mean "delete"`},
		{kv(""), `{"id":"a","_op":"replace"}`, "kvv"},
		{kv(""), `{"_op":"delete"}`, "the id is empty"},
		{kv(""), `[{"id":1}]`, "not a JSON object"},
		{kv(""), ``, "not valid JSON"},
		{kv(""), "{\"id\":\"\xff\"}", "UTF-8"},
		{versioned(), `{"id":"a","_op":"patch","at":1}`, "has a version"},
		{versioned(), `{"id":"a","price":1}`, `"at": the version is missing`},
		{sized, `{"id":"a","v":[1]}`, "1 numbers, but the table's have 2"},
		{sized, `{"id":"a","v":[1,null]}`, "not a number"},
		{sized, `{"id":"a"}`, "the vector is empty"},
		{kvv(""), `{"k":"u","v":"","_op":"delete"}`, "leave it out"},
		{kvv(""), `{"k":"u","s":1,"_op":"patch"}`, `"v": the id is empty`},
		{kvv(""), `{"k":"u","_op":"replace"}`, "needs _entries"},
		{kvv(""), `{"k":"u","_entries":[]}`, "only with _op replace"},
		{
			kvv(""), `{"k":"u","_op":"replace","_entries":[{"v":1,"s":1},{"k":"w","v":2,"s":1}]}`,
			`_entries[1]: its key "w"`,
		},
	} {
		_, err := NewDecoder(c.schema, Options{}, limits.Default()).Decode([]byte(c.row))
		expectError(t, err, c.words)
		if err != nil && fault.From(err).Code != fault.BadRequest {
			t.Errorf("%s: got code %s", c.row, fault.From(err).Code)
		}
	}
	for row, setting := range map[string]string{
		`{"id":1,"v":[1,2,3]}`: "dimensions", strings.Repeat(" ", 99): "row_bytes",
	} {
		_, err := NewDecoder(sized, Options{}, limits.Limits{Dimensions: 2, RowBytes: 50}).Decode([]byte(row))
		expectError(t, err, "limits."+setting)
		if err != nil && fault.From(err).Code != fault.TooLarge {
			t.Errorf("%s: got code %s", row, fault.From(err).Code)
		}
	}
}

func TestDecodeKey(t *testing.T) {
	decoder := NewDecoder(kvv("k:int"), Options{}, limits.Default())
	if u, err := decoder.DecodeKey([]byte("017850")); err != nil || u.Op != table.Delete || u.Key != "17850" ||
		u.Value != "" {
		t.Errorf("got %s, error %v", show(u), err)
	}
	_, err := decoder.DecodeKey(nil)
	expectError(t, err, "the id is empty")
}

func TestUpdateLines(t *testing.T) {
	const text = "K;v;s;_op;_entries\nu;a;2,5;;\nu;a;;delete;\nu;b;1;patch;\nw;;;replace;\"[{\"\"v\"\":1,\"\"s\"\":2}]\"\nu;b;1;drop;\n"
	want := []string{
		`{"k":"u","v":"a","s":2.5,"n":null}`, `{"k":"u","v":"a","_op":"delete"}`,
		`{"k":"u","v":"b","s":1,"_op":"patch"}`,
		`{"k":"w","_op":"replace","_entries":[{"k":"w","v":"1","s":2,"n":null}]}`,
	}
	var got []string
	_, err := inputOf("t.csv", text, Options{}).UpdateLines(t.Context(), kvv("n:int"),
		func(line []byte, _ Origin) error {
			got = append(got, string(line))
			return nil
		})
	expectError(t, err, "t.csv, line 6", `unknown _op "drop"`)
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func randomRow(r *rand.Rand, schema *table.Schema) table.Row {
	word := func() string {
		return []string{"", " a ", "007", "x|y", "[1]", "1.2E+11", "é\"\\\n", "e\u0301", "杯🙂", "<&>\u2028"}[r.IntN(10)]
	}
	number := func() float64 { return math.Ldexp(r.NormFloat64(), r.IntN(200)-100) }
	row := table.Row{Key: "k" + word() + "k"}
	if schema.Kind == table.KVV {
		row.Value, row.Score = "1.2E+11", number()
	} else {
		row.Vector = []float32{float32(number()), math.MaxFloat32, math.SmallestNonzeroFloat32}
	}
	row.Fields = []value.Value{
		value.OfString(word()), value.OfInt(int64(r.Uint64())), value.OfFloat(number()), value.OfBool(r.IntN(2) == 0),
		value.OfTime(int64(r.Uint64()) >> (1 + r.IntN(30))), value.OfStrings([]string{word(), word()}[:r.IntN(3)]),
		value.OfInts([]int64{math.MinInt64, r.Int64()}[:r.IntN(3)]), value.OfFloats([]float64{number()}),
	}
	row.Fields[r.IntN(len(row.Fields))] = value.Value{}
	return row
}

func sameRow(a, b *table.Row) bool {
	return a.Key == b.Key && a.Value == b.Value && a.Score == b.Score &&
		slices.Equal(a.Vector, b.Vector) && slices.EqualFunc(a.Fields, b.Fields, value.Value.Equal)
}

func TestEncodedRowsReadBackTheSame(t *testing.T) {
	const fields = "name:string n:int x:float b:bool at:time tags:strings:| ns:ints xs:floats"
	r := rand.New(rand.NewPCG(1, 2))
	for _, schema := range []*table.Schema{kvv(fields), dense(fields)} {
		for _, options := range []Options{
			{},
			{Encoding: "windows-1252", Decimal: ",", DateOrder: "mdy", TimeUnit: "ms"},
		} {
			encoder, decoder := NewEncoder(schema, options), NewDecoder(schema, options, limits.Default())
			var rows []table.Row
			var lines []byte
			for range 300 {
				row := randomRow(r, schema)
				line := encoder.AppendRow(nil, &row)
				if u, err := decoder.Decode(line); err != nil || !sameRow(&u.Row, &row) {
					t.Fatalf("%s decodes as %v, error %v", line, u.Row, err)
				}
				rows, lines = append(rows, row), append(append(lines, line...), '\n')
			}
			report, err := inputOf("t.jsonl", string(lines), options).Rows(t.Context(), schema,
				func(row *table.Row, at Origin) error {
					if want := &rows[at.Line-1]; !sameRow(row, want) {
						return fmt.Errorf("%v reads back as %v", want, row)
					}
					return nil
				})
			if err != nil || report.Rows != int64(len(rows)) {
				t.Errorf("read %d rows, error %v", report.Rows, err)
			}
		}
	}
}

func TestSharedColumnsAreWrittenOnce(t *testing.T) {
	schema := kvv("k:int s:time tags:strings:|")
	schema.Fields = append(schema.Fields, table.Field{Name: "raw", Column: "tags", Type: value.String})
	expectRows(t, inputOf("t.csv", "k,v,s,tags\n07,a,1500,x|y\n", Options{TimeUnit: "ms"}), schema,
		`{"k":"7","v":"a","s":"1970-01-01T00:00:01.5Z","tags":"x|y"}`)
	summed := table.Row{Key: "u", Value: "a", Score: 5, Fields: []value.Value{value.OfInt(2)}}
	if line := string(NewEncoder(kvv("s:int"), Options{}).AppendRow(nil, &summed)); line != `{"k":"u","v":"a","s":5}` {
		t.Errorf("a summed score is written as %s", line)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(`{"k":"u","_op":"replace","_entries":[{"v":"a","s":"25 Dec 2011","ns":[1,2.0]}]}`))
	f.Add([]byte(`{"k":1e2,"v":"\u00e9","_op":"patch","ns":"[1 2]"}`))
	f.Fuzz(func(t *testing.T, row []byte) {
		schema := kvv("ns:ints")
		decoder := NewDecoder(schema, Options{}, limits.Default())
		if u, err := decoder.Decode(row); err == nil {
			line := NewEncoder(schema, Options{}).AppendUpdate(nil, &u)
			if again, err := decoder.Decode(line); err != nil || show(again) != show(u) {
				t.Errorf("%s reads as %s, error %v, not as %s", line, show(again), err, show(u))
			}
		}
	})
}

func BenchmarkDecode(b *testing.B) {
	row := []byte(`{"id":"S12a","title":"Set Box ` +
		`Small","tags":["gift","new"],"price":4.25,"stock":3,"live":true,"added":"2011-11-16T08:00:00Z"}`)
	decoder := NewDecoder(kv("title:text tags:strings price:float stock:int live:bool added:time"), Options{},
		limits.Default())
	for b.Loop() {
		if _, err := decoder.Decode(row); err != nil {
			b.Fatal(err)
		}
	}
}

func TestAnEventWithNoKeyNamesTheColumn(t *testing.T) {
	feed := &spec.Feed{
		Table: "t", Stream: spec.EventStream{ID: "_id", Columns: []string{"customer", "v", "s"}},
		From: map[string]string{"k": "customer", "v": "v", "s": "s"},
	}
	d, err := NewEventDecoder(kvv(""), "", limits.Default(), Provenance{Accepted: UpdateSchema{Schema: *kvv(""), Feed: feed}})
	if err != nil {
		t.Fatal(err)
	}
	for event, column := range map[string]string{`{"v":1,"s":1}`: `"customer"`, `{"customer":1,"s":1}`: `"v"`} {
		_, err = d.Decode([]byte(event))
		expectError(t, err, "the event has no column "+column)
	}
}
