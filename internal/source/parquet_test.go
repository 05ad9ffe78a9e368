package source

import (
	"bytes"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
)

func writeParquet[T any](t testing.TB, rows []T, options ...parquet.WriterOption) string {
	t.Helper()
	var file bytes.Buffer
	if err := parquet.Write(&file, rows, options...); err != nil {
		t.Fatal(err)
	}
	return file.String()
}

func TestParquetLogicalTypes(t *testing.T) {
	type row struct {
		ID     uint64   `parquet:"id"`
		Day    int32    `parquet:"day,date"`
		Millis int64    `parquet:"ms,timestamp(millisecond)"`
		Nanos  int64    `parquet:"ns,timestamp(nanosecond)"`
		Price  int64    `parquet:"price,decimal(3:18)"`
		UUID   [16]byte `parquet:"uuid,uuid"`
		Clock  int32    `parquet:"clock,time(millisecond)"`
	}
	file := writeParquet(t, []row{{math.MaxUint64, 1, 1500, 2000, -25, [16]byte{15: 1}, 3_600_500}})
	expectRows(t, inputOf("t.parquet", file, Options{}),
		kv("day:time ms:time ns:time price:float uuid:string clock:string"),
		`{"id":"18446744073709551615","day":"1970-01-02T00:00:00Z","ms":"1970-01-01T00:00:01.5Z",`+
			`"ns":"1970-01-01T00:00:00.000002Z","price":-0.025,"uuid":"00000000-0000-0000-0000-000000000001","clock":"01:00:00.5"}`)
}

func TestParquetFloat32s(t *testing.T) {
	type row struct {
		ID    float32   `parquet:"id"`
		Price float32   `parquet:"price"`
		Sizes []float32 `parquet:"sizes,list"`
	}
	expectRows(t, inputOf("t.parquet", writeParquet(t, []row{{1<<24 - 1, 19.99, []float32{0.1}}}), Options{}),
		kv("price:float sizes:floats"), `{"id":"16777215","price":19.99,"sizes":[0.1]}`)
	_, _, err := export(inputOf("t.parquet", writeParquet(t, []row{{ID: 1 << 24}}), Options{}), kv(""))
	expectError(t, err, "too large to be exact")
}

func TestParquetDeltasOfEveryShape(t *testing.T) {
	type row struct {
		ID   int32  `parquet:"id,delta"`
		Size uint32 `parquet:"size,delta,optional"`
		Day  int32  `parquet:"day,date,delta"`
	}
	file := writeParquet(t, []row{{math.MinInt32, math.MaxUint32, -1}, {math.MaxInt32, 0, 1}})
	expectRows(t, inputOf("t.parquet", file, Options{}), kv("size:int day:time"),
		`{"id":"-2147483648","size":4294967295,"day":"1969-12-31T00:00:00Z"}`+"\n"+
			`{"id":"2147483647","size":null,"day":"1970-01-02T00:00:00Z"}`)
}

type vectorRow struct {
	ID     string     `parquet:"id,dict"`
	Vector []*float32 `parquet:"v,list"`
}

func TestParquetVectorsAcrossPagesAndGroups(t *testing.T) {
	var rows []vectorRow
	var want []string
	for i := range 1000 {
		x, y := float32(i+1), float32(0.1)
		rows = append(rows, vectorRow{fmt.Sprint("r", i), []*float32{&x, &y, &x}})
		want = append(want, fmt.Sprintf(`{"id":"r%d","v":[%v,0.1,%[2]v]}`, i, x))
	}
	rows[700].Vector[1], want = nil, append(want[:700], want[701:]...)
	for version := 1; version <= 2; version++ {
		file := writeParquet(t, rows, parquet.DataPageVersion(version), parquet.PageBufferSize(500),
			parquet.MaxRowsPerRowGroup(300), parquet.Compression(&parquet.Brotli))
		in := inputOf("t.parquet", file, Options{MaxBadRows: 1})
		report := expectRows(t, in, dense(""), strings.Join(want, "\n"))
		if report.Dim != 3 || report.Bad != 1 || !strings.Contains(report.FirstBad[0], "t.parquet, row 701") {
			t.Errorf("got %+v", report)
		}
		in.Limits.RowBytes = 10
		_, _, err := export(in, dense(""))
		expectError(t, err, "limits.row_bytes")
	}
}

func FuzzParquet(f *testing.F) {
	one := float32(1)
	rows := []vectorRow{{"a", []*float32{&one}}}
	f.Add(writeParquet(f, rows, parquet.Compression(&parquet.Lz4Raw)))
	f.Add(writeParquet(f, rows, parquet.DataPageVersion(1)))
	f.Fuzz(func(t *testing.T, file string) {
		if lines, _, err := export(inputOf("t.parquet", file, Options{}), dense("")); err == nil {
			expectRows(t, inputOf("again.jsonl", lines, Options{}), dense(""), lines)
		}
	})
}
