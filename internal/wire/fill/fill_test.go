package fill

import (
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/wire"
)

var when = time.Date(2011, 12, 1, 8, 30, 0, 1000, time.UTC)

// result has n candidates, of which the odd ones have only nulls and no channel.
func result(n int) *query.Result {
	o := query.Output{Node: "page", Channels: []query.Channel{{Name: "near"}}}
	for i := range n {
		o.IDs, o.Scores = append(o.IDs, fmt.Sprint(i)), append(o.Scores, float64(i)/2)
		o.Channels[0].Scores = append(o.Channels[0].Scores, []float64{0.25, math.NaN()}[i%2])
	}
	for _, given := range []any{nil, true, -300, 1.5, when, "mug", []string{"a", ""}, []int64{1, 300}, []float64{0.5}, []any{}} {
		v, _ := value.Of(given)
		column := value.NewColumn(nil, v.Type(), n)
		for i := range n {
			column.Set(i, v) // a value under a null must not show
			column.Null[i] = i%2 == 1
		}
		o.Fields = append(o.Fields, query.Field{Name: v.Type().String(), Values: column})
	}
	return &query.Result{Outputs: []query.Output{o}}
}

func chunks(t *testing.T, n int) []wire.Chunk {
	var answer wire.Answer
	for _, reply := range wire.EncodeResult(nil, result(n)) {
		if _, err := answer.Add(reply.Take()); err != nil {
			t.Fatal(err)
		}
	}
	return answer.Chunks
}

type name string

type base struct {
	ID    name    `trawl:"id"`
	Score float32 `trawl:"score"`
}

type full struct {
	Untagged int
	base
	Number   uint32             `trawl:"id"`
	Null     *string            `trawl:"null"`
	Bool     bool               `trawl:"bool"`
	Int      int16              `trawl:"int"`
	IntPtr   *int               `trawl:"int"`
	Widened  float64            `trawl:"int"`
	Float    *float64           `trawl:"float"`
	Time     time.Time          `trawl:"time"`
	TimePtr  *time.Time         `trawl:"time"`
	String   string             `trawl:"string"`
	Strings  []name             `trawl:"strings"`
	Ints     *[]int             `trawl:"ints"`
	Floats   []float32          `trawl:"floats"`
	Empty    []string           `trawl:"empty list"`
	Any      any                `trawl:"ints"`
	Near     float64            `trawl:"channel:near"`
	NearPtr  *float64           `trawl:"channel:near"`
	NotRun   *float64           `trawl:"channel:other"`
	Channels map[string]float64 `trawl:"channel:*"`
}

func TestEveryKindOfField(t *testing.T) {
	got := []full{{Untagged: 1}, {Int: 1, Near: 1}}
	for _, n := range []int{2, 0, 6000, 3} { // the array is reused where it can be
		if err := Structs(chunks(t, n), &got); err != nil || len(got) != n {
			t.Fatal(len(got), err)
		}
		for i := range got {
			want := full{Channels: map[string]float64{}}
			if i%2 == 0 {
				want = full{
					Bool: true, Int: -300, IntPtr: new(-300), Widened: -300, Float: new(1.5), Time: when, TimePtr: &when, String: "mug",
					Strings: []name{"a", ""}, Ints: &[]int{1, 300}, Floats: []float32{0.5}, Empty: []string{}, Any: []int64{1, 300},
					Near: 0.25, NearPtr: new(0.25), Channels: map[string]float64{"near": 0.25},
				}
			}
			want.base, want.Number = base{name(fmt.Sprint(i)), float32(i) / 2}, uint32(i)
			if !reflect.DeepEqual(got[i], want) {
				t.Fatalf("candidate %d of %d is\n%+v, not\n%+v", i, n, got[i], want)
			}
		}
	}
	if got[0].Floats = append(got[0].Floats, 9); got[2].Floats[0] != 0.5 {
		t.Error("an append to one list changed the next")
	}
}

func sliceWith(tag string, example any) any {
	field := reflect.StructField{Name: "F", Type: reflect.TypeOf(example), Tag: reflect.StructTag(`trawl:"` + tag + `"`)}
	return reflect.New(reflect.SliceOf(reflect.StructOf([]reflect.StructField{field}))).Interface()
}

func TestMismatchesAreNamed(t *testing.T) {
	for words, into := range map[string]any{
		"the field F `trawl:\"float\"`: values of the type float do not fit a Go int": sliceWith("float", 0),

		"type int do not fit a Go string":     sliceWith("int", ""),
		"type time do not fit a Go int64":     sliceWith("time", int64(0)),
		"type strings do not fit a Go string": sliceWith("strings", ""),
		"type ints do not fit a Go []string":  sliceWith("ints", []string{}),
		"-300 does not fit a Go uint64":       sliceWith("int", uint64(0)),
		"300 does not fit a Go int8":          sliceWith("ints", []int8{}),
		`did you mean "string"`:               sliceWith("strng", ""),
		"decoded into a map[int]int":          sliceWith("int", map[int]int{}),
		"needs a float64":                     sliceWith("channel:near", ""),
		"must be a map[string]float64":        sliceWith("channel:*", map[string]int{}),
		"no field with a tag":                 new([]struct{ ID string }),
		"not into a []fill.full":              []full{},
		"not into a *[]*fill.full":            new([]*full),
		"not into a *[]fill.full":             (*[]full)(nil),
		"not into a <nil>":                    nil,
	} {
		if err := Structs(chunks(t, 2), into); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %s", err, words)
		}
	}
}

func FuzzStructs(f *testing.F) {
	f.Add(wire.EncodeResult(nil, result(3))[0].Take())
	f.Fuzz(func(t *testing.T, message []byte) {
		var answer wire.Answer
		if _, err := answer.Add(message); err != nil || len(answer.Chunks) == 0 {
			return
		}
		var got []struct {
			full
			Fields map[string]any `trawl:"*"`
		}
		if err := Structs(answer.Output(answer.Chunks[0].Node), &got); err == nil && len(got) > len(message) {
			t.Errorf("%d bytes gave %d candidates", len(message), len(got))
		}
	})
}
