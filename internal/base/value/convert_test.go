package value

import (
	"encoding/json"
	"math"
	"strings"
	"testing"
	"time"
)

func outcome(v Value, err error) string {
	if err != nil {
		return "error: " + err.Error()
	}
	return v.Type().String() + " " + v.String()
}

func matches(got, want string) bool {
	if part, isError := strings.CutPrefix(want, "error: "); isError {
		return strings.HasPrefix(got, "error: ") && strings.Contains(got, part)
	}
	return got == want
}

func TestOf(t *testing.T) {
	for _, c := range []struct {
		given any
		want  string
	}{
		{nil, "null null"},
		{true, "bool true"},
		{uint8(7), "int 7"},
		{uint64(math.MaxUint64), `string "18446744073709551615"`},
		{json.Number("9007199254740993"), "int 9007199254740993"},
		{json.Number("3.0"), "float 3"},
		{json.Number("-99999999999999999999"), `string "-99999999999999999999"`},
		{json.Number("1e999"), "error: not a finite number"},
		{math.NaN(), "error: not a finite number"},
		{time.Unix(1, 0), `time "1970-01-01T00:00:01Z"`},
		{[]any{}, "empty list []"},
		{[]any{1, nil, 2.5, 3}, "floats [1,2.5,3]"},
		{[]any{1, "a", 2.0}, `strings ["1","a","2"]`},
		{[]any{2.5, "a"}, `strings ["2.5","a"]`},
		{[]any{"a", 1e20}, "error: cannot be read as string"},
		{[]any{0.5, 1<<53 + 1}, "error: without loss"},
		{[]float32{0.5}, "floats [0.5]"},
		{[]any{1, []any{2}}, "error: element 2 is a list"},
		{map[string]any{}, "error: an object is not a value"},
	} {
		if got := outcome(Of(c.given)); !matches(got, c.want) {
			t.Errorf("%#v: got %s, want %s", c.given, got, c.want)
		}
	}
}

func TestConvert(t *testing.T) {
	for _, c := range []struct {
		given Value
		to    Type
		want  string
	}{
		{Value{}, Ints, "null null"},
		{OfInt(17850), Text, `string "17850"`},
		{OfFloat(17850), String, `string "17850"`},
		{OfFloat(1e18), String, "error: put it in quotes"},
		{OfString("17850"), Int, "int 17850"},
		{OfString("x"), Int, `error: the string "x" cannot be read as int`},
		{OfFloat(3), Int, "int 3"},
		{OfFloat(3.5), Int, "error: whole number"},
		{OfString("NaN"), Float, "error: cannot be read as float"},
		{OfInt(math.MaxInt64), Float, "error: without loss"},
		{OfString("true"), Bool, "bool true"},
		{OfInt(1), Bool, "error: cannot be read as bool"},
		{OfString("2011-12-01"), Time, `time "2011-12-01T00:00:00Z"`},
		{OfString("2011-12-01T01:00:00.5+01:00"), Time, `time "2011-12-01T00:00:00.5Z"`},
		{OfFloat(1322697600.000001), Time, `time "2011-12-01T00:00:00.000001Z"`},
		{OfInt(1322697600000), Time, "error: seconds since 1970"},
		{OfInt(7), Strings, `strings ["7"]`},
		{EmptyList(), Floats, "floats []"},
		{OfStrings([]string{"1", "b"}), Ints, `error: the string "b"`},
		{OfInts([]int64{1}), Int, "error: a list cannot be read as int"},
	} {
		if got := outcome(c.given.Convert(c.to)); !matches(got, c.want) {
			t.Errorf("%v as %s: got %s, want %s", c.given, c.to, got, c.want)
		}
	}
}
