package source

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/testutil/testenv"
)

func fileInput(t *testing.T, path string) Input {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return inputOf(path, string(content), Options{})
}

func readAll(t *testing.T, in Input, columns []Column) (rows [][]value.Value, err error) {
	_, err = in.Records(t.Context(), columns, func(record *Record) error {
		row := slices.Clone(record.Values)
		for i := range row {
			row[i] = row[i].Clone()
		}
		rows = append(rows, row)
		return nil
	})
	return rows, err
}

func pathsIn(t *testing.T, folder, pattern string, want int) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(testenv.Shared(t, folder), pattern))
	if err != nil || len(paths) != want {
		t.Fatalf("found %d files in %s, error %v; want %d", len(paths), folder, err, want)
	}
	return paths
}

func TestCSVSpectrum(t *testing.T) {
	for _, path := range pathsIn(t, "data/csv-spectrum/csvs", "*.csv", 11) {
		var want []map[string]string
		expected, _ := os.ReadFile(filepath.Join(path, "../../json",
			strings.TrimSuffix(filepath.Base(path), "csv")+"json"))
		if err := json.Unmarshal(expected, &want); err != nil {
			t.Fatal(err)
		}
		var columns []Column
		for name := range maps.Keys(want[0]) {
			columns = append(columns, Column{Name: name, Type: value.String})
		}
		rows, err := readAll(t, fileInput(t, path), columns)
		got := make([]map[string]string, len(rows))
		for i, row := range rows {
			got[i] = map[string]string{}
			for j, v := range row {
				got[i][columns[j].Name] = v.Str()
			}
		}
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %q, error %v; want %q", path, got, err, want)
		}
	}
}

const parquetFolder = "data/parquet-testing/data"

func parquetInput(t *testing.T, name string) Input {
	return fileInput(t, filepath.Join(testenv.Shared(t, parquetFolder), name+".parquet"))
}

// readDescribed reads every column that has a type.
func readDescribed(t *testing.T, in Input) ([][]value.Value, error) {
	columns, err := in.Describe(t.Context())
	if err != nil {
		return nil, err
	}
	return readAll(t, in, columns)
}

func TestEveryParquetFileReads(t *testing.T) {
	notes, err := os.ReadFile(testenv.Shared(t, "data/parquet-testing/SOURCE.md"))
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range pathsIn(t, parquetFolder, "*.parquet", 56) {
		rows, err := readDescribed(t, fileInput(t, path))
		if err != nil || !strings.Contains(string(notes), fmt.Sprintf("| %s | %d ", filepath.Base(path), len(rows))) {
			t.Errorf("%s: got %d rows, error %v; the notes give another count", filepath.Base(path), len(rows), err)
		}
	}
}

func TestParquetMatchesExpectedCSV(t *testing.T) {
	for _, path := range pathsIn(t, parquetFolder, "*_expect.csv", 4) {
		want, err := csv.NewReader(strings.NewReader(fileInput(t, path).Files[0].(memoryFile).text)).ReadAll()
		if err != nil {
			t.Fatal(err)
		}
		rows, err := readDescribed(t, fileInput(t, strings.TrimSuffix(path, "_expect.csv")+".parquet"))
		if err != nil || len(rows) != len(want)-1 {
			t.Fatalf("%s: got %d rows, error %v", path, len(rows), err)
		}
		for i, row := range rows {
			if !slices.EqualFunc(row, want[i+1], func(v value.Value, text string) bool {
				return v.Str() == text || v.String() == text
			}) {
				t.Fatalf("%s: row %d is %v, want %q", path, i+1, row, want[i+1])
			}
		}
	}
}

func TestParquetValues(t *testing.T) {
	const lz4 = `1593604800 "abc" 42;1593604800 "def" 7.7;1593604801 "abc" 42.125;1593604801 "def" 7.7;`
	for _, c := range []struct{ file, fields, starts string }{
		{
			"alltypes_plain", "id:int bool_col:bool double_col:float string_col:string timestamp_col:time",
			`4 true 0 "0" "2009-03-01T00:00:00Z";5 false 10.1 "1" "2009-03-01T00:01:00Z";`,
		},
		{"hadoop_lz4_compressed", "c0:int c1:string v11:float", lz4},
		{"non_hadoop_lz4_compressed", "c0:int c1:string v11:float", lz4},
		{"lz4_raw_compressed", "c0:int c1:string v11:float", lz4},
		{"byte_array_decimal", "value:string", `"1.00";"2.00";`},
		{"fixed_length_decimal", "value:float", "1;2;"},
		{"fixed_length_decimal_legacy", "value:float", "1;2;"},
		{"int32_decimal", "value:int", "1;2;"},
		{"int64_decimal", "value:float", "1;2;"},
		{"fixed_length_byte_array", "flba_field:string", `"000003e8";`},
		{"float16_nonzeros_and_nans", "x:float", "null;1;-2;null;0;-1;-0;2;"},
		{"single_nan", "mycol:float", "null;"},
		{"datapage_v2_empty_datapage.snappy", "value:float", "null;"},
		{"datapage_v2.snappy", "a:string e:ints", `"abc" [1,2,3];"abc" null;"abc" null;null [1,2,3];"abc" [1,2];`},
		{"concatenated_gzip_members", "long_col:int", "1;2;3;"},
		{
			"list_columns", "int64_list:ints utf8_list:strings",
			`[1,2,3] ["abc","efg","hij"];[1] null;[4] ["efg","hij","xyz"];`,
		},
		{"null_list", "emptylist:ints", "[];"},
		{"nullable.impala", "int_array:ints", "[1,2,3];[1,2,3];[];null;"},
		{"nonnullable.impala", "id:int int_array:ints", "8 [-1];"},
		{
			"repeated_primitive_no_list", "Int32_list:ints String_list:strings",
			`[0,1,2,3] ["foo","zero","one","two"];[] ["three"];`,
		},
		{"repeated_no_annotation", "id:int", "1;2;3;4;5;6;"},
	} {
		var columns []Column
		for _, field := range fieldsOf(c.fields) {
			columns = append(columns, Column{Name: field.Name, Type: field.Type})
		}
		rows, err := readAll(t, parquetInput(t, c.file), columns)
		var got strings.Builder
		for _, row := range rows {
			for i, v := range row {
				got.WriteString(v.String() + map[bool]string{false: " ", true: ";"}[i == len(row)-1])
			}
		}
		if err != nil || !strings.HasPrefix(got.String(), c.starts) {
			t.Errorf("%s: got %.300s, error %v\nwant %s", c.file, got.String(), err, c.starts)
		}
	}
}

func TestParquetInt96(t *testing.T) {
	rows, err := readAll(t, parquetInput(t, "int96_from_spark"), []Column{{Name: "a", Type: value.Time}})
	want := []int64{1704141296123456, 1704070800000000, 253402225200000000, 1735599600000000, 0, 9089380393200000000}
	if err != nil || !slices.EqualFunc(rows, want, func(row []value.Value, n int64) bool { return row[0].Int() == n }) {
		t.Errorf("got %v, error %v", rows, err)
	}
}

func TestNestedParquetColumnsAreRefusedByName(t *testing.T) {
	for file, name := range map[string]string{
		"nested_maps.snappy": "a", "old_list_structure": "a", "nulls.snappy": "b_struct",
	} {
		_, err := readAll(t, parquetInput(t, file), []Column{{Name: name, Type: value.Ints}})
		expectError(t, err, `"`+name+`"`, "no field type")
	}
}

func TestDamagedParquetNeverPanics(t *testing.T) {
	r, refused := rand.New(rand.NewPCG(5, 6)), 0
	for _, name := range []string{
		"alltypes_plain", "list_columns", "datapage_v2.snappy", "lz4_raw_compressed", "hadoop_lz4_compressed",
	} {
		whole := parquetInput(t, name).Files[0].(memoryFile).text
		for range 200 {
			damaged := []byte(whole)
			damaged[r.IntN(len(damaged))] = byte(r.Uint32())
			if _, err := readDescribed(t, inputOf("t.parquet", string(damaged), Options{})); err != nil {
				refused++
				expectError(t, err, "t.parquet")
			}
		}
	}
	if refused == 0 {
		t.Error("no damage was noticed")
	}
}

func TestWideDeltas(t *testing.T) {
	in := fileInput(t, testenv.Shared(t, "conformance/files/wide-deltas.parquet"))
	rows, err := readAll(t, in, []Column{{Name: "id", Type: value.Int}, {Name: "n", Type: value.Int}})
	if err != nil || len(rows) == 0 {
		t.Fatalf("got %d rows, error %v", len(rows), err)
	}
	for _, row := range rows {
		if want := row[0].Int()*2654435761%(1<<32) - 1<<31; row[1].Int() != want {
			t.Fatalf("row %v has %v, want %d", row[0], row[1], want)
		}
	}
}
