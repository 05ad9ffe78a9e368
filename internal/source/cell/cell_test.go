package cell

import (
	"slices"
	"strings"
	"testing"

	"github.com/trawl/trawl/internal/base/value"
)

// Each case is the text of a CSV cell, then the value as JSON or, after a !, words of the error.
func check(t *testing.T, p Parser, kind value.Type, split string, cases ...string) {
	t.Helper()
	for i := 0; i < len(cases); i += 2 {
		v, err := p.Value(&Cell{Kind: Typed, Text: cases[i]}, kind, split)
		if words, fails := strings.CutPrefix(cases[i+1], "!"); fails {
			if err == nil || !strings.Contains(err.Error(), words) ||
				IsAmbiguous(err) != strings.Contains(err.Error(), "set the table's") {
				t.Errorf("%s %q: got %v, error %v; want an error with %q", kind, cases[i], v, err, words)
			}
		} else if err != nil || v.String() != cases[i+1] {
			t.Errorf("%s %q: got %v, error %v; want %s", kind, cases[i], v, err, cases[i+1])
		}
	}
}

func TestNumbers(t *testing.T) {
	check(t, Parser{}, value.Float, "",
		"2,55", "2.55", "1.234", "1.234", "0,125", "0.125", "1234,567", "1234.567", "1,234.5", "1234.5",
		"1.234,5", "1234.5",
		"1,234,567", "1234567", "1.234.567", "1234567", "1\u202f234,567", "1234.567", "1'234.5", "1234.5",
		"\u22121,5E-2", "-0.015",
		"+.5", "0.5", "5.", "5", "+1.234", "1.234", "NaN", "null", "1,234", "!decimal", "-12,345", "!decimal",
		"1,23,4", "!not a number", "1 2", "!not a number", "$5", "!not a number", "0x10", "!not a number", "1_0",
		"!not a number",
		"-", "!not a number", "1e", "!not a number", "inf", "!not a number", "1e999", "!finite")
	check(t, Parser{Semicolons: true}, value.Float, "", "1.234", "!decimal", "1.23", "1.23", "0.123", "0.123")
	check(t, Parser{Decimal: ".", Semicolons: true}, value.Float, "", "1,234", "1234", "1.234", "1.234", "2,55",
		"!under decimal")
	check(t, Parser{Decimal: ","}, value.Float, "", "1,234", "1.234", "1.234", "1234", "2.55", "!under decimal")
	check(t, Parser{}, value.Int, "",
		"3.0", "3", "007", "7", "-0.0", "0", "1.5e3", "1500", "1200e-2", "12", "9007199254740993.0", "9007199254740993",
		"-9223372036854775808", "-9223372036854775808", "9223372036854775808", "!64-bit", "3.5", "!whole", "1e-1",
		"!whole", "1e99999", "!whole")
	check(t, Parser{}, value.Bool, "", "TRUE", "true", "yes", "true", "1", "true", "0.0", "false", "N", "false", "2",
		"!bool", "maybe", "!bool")
}

func TestTimes(t *testing.T) {
	const day, minute = `"2011-12-25T00:00:00Z"`, `"2011-12-25T13:45:00Z"`
	check(t, Parser{}, value.Time, "",
		"2011-12-25", day, "2011/12/25", day, "25/12/2011", day, "12/25/2011", day, "25.12.2011", day,
		"25 Dec 2011", day,
		"December 25, 2011", day, "25-DEC-11", day, "1324771200", day, "1.3247712e9", day,
		"2011-12-25T13:45:00Z", minute, "2011-12-25 13:45", minute, "12/25/2011 1:45 pm", minute,
		"2011-12-25 13:45:00 UTC", minute,
		"2011-12-25T19:15:00+05:30", minute, "2011-12-25 08:45:00-05", minute,
		"Sun, 25 Dec 2011 14:45:00 +0100", minute,
		"2011-12-25T13:45:00.123456789Z", `"2011-12-25T13:45:00.123456Z"`, "-1.5", `"1969-12-31T23:59:58.5Z"`,
		"04/04/2011", `"2011-04-04T00:00:00Z"`, "03/04/2011", "!date_order", "25/12/11", "!date_order",
		"1324771200000", "!time_unit",
		"2011-02-30", "!not a time", "2011-12-25 13:45 EST", "!not a time", "13:45", "!not a time", "2011-12",
		"!not a time", "999999-01-01", "!too far")
	check(t, Parser{DateOrder: "dmy", TimeUnit: "ms"}, value.Time, "",
		"03/04/2011", `"2011-04-03T00:00:00Z"`, "25/12/11", day, "12/25/2011", "!under date_order", "1324771200000",
		day, "1e18", "!too far")
	check(t, Parser{DateOrder: "mdy", TimeUnit: "us"}, value.Time, "",
		"03/04/69", `"1969-03-04T00:00:00Z"`, "1324771200000001", `"2011-12-25T00:00:00.000001Z"`)
}

func TestTimeFormats(t *testing.T) {
	const day = `"2024-03-05T00:00:00Z"`
	check(t, Parser{}, value.Time, "", "20240305", "!%Y%m%d", "2024", "!time_format", "202403", "!%Y%m,", "240305",
		"!%y%m%d", "25032024", "!%d%m%Y", "3252024", "!%m%d%Y", "20240305.0", "!%Y%m%d", "20240305101500", "!time_format",
		"45356", "!excel", "2024.03", "!%Y.%m", "1000", `"1970-01-01T00:16:40Z"`)
	check(t, Parser{TimeUnit: "s"}, value.Time, "", "2024", `"1970-01-01T00:33:44Z"`)
	check(t, Parser{TimeFormat: "%Y%m%d"}, value.Time, "", "20240305", day, "20240305.0", day, "2024-03-05", day,
		"20240230", "!under time_format", "202435", "!under time_format", "1709596800", "!under time_format")
	check(t, Parser{TimeFormat: "%d.%m.%y %H:%M%z"}, value.Time, "", "5.3.24 1:00+01:00", day, "30.02.24 00:00Z",
		"!under time_format", "1.3.24 0:00Z", `"2024-03-01T00:00:00Z"`)
	check(t, Parser{TimeFormat: "excel"}, value.Time, "", "45356", day, "45356,5", `"2024-03-05T12:00:00Z"`, "3",
		"!under time_format")
}

func TestJoinedIDsDiffer(t *testing.T) {
	parts, seen := []string{"a", ":", `\`, "a:", ":a", `a\`, `\:`, `:\`}, map[string]bool{}
	for i := range len(parts) * len(parts) * len(parts) {
		key := []string{parts[i%8], parts[i/8%8], parts[i/64]}
		id := new(Parser).JoinID(key)
		if back := SplitID(id, 3); seen[id] || !slices.Equal(back, key) {
			t.Fatalf("%q gives %q, and then %q", key, id, back)
		}
		seen[id] = true
	}
}

func TestListsAndText(t *testing.T) {
	check(t, Parser{}, value.Floats, "",
		"[1, 2]", "[1,2]", "[ 1.  2.\n]", "[1,2]", "1,2", "[1,2]", "1 2", "[1,2]", "{1,234}", "[1,234]", "[]", "[]",
		"1,5 2,5", "!decimal", "[1 ... 2]", `!holds "..."`, "1,,2", "!not a number")
	check(t, Parser{Decimal: ","}, value.Floats, "", "1,5 2,5", "[1.5,2.5]", "[1.5, 2]", "[1.5,2]")
	check(t, Parser{}, value.Ints, "|", "1|2.0", "[1,2]", "[1, null]", "[1]", "1|x", "!not a number")
	check(t, Parser{}, value.Strings, "",
		`["a, b","c"]`, `["a, b","c"]`, `['it\'s', "a, b"]`, `["it's","a, b"]`, "['a' 'b']", `["a","b"]`, "[a b]",
		`["a","b"]`,
		`{a,"b c"}`, `["a","b c"]`, "a, b c", `["a","b c"]`, "New York", `["New York"]`)
	check(t, Parser{}, value.Strings, "|", "a, b| c||", `["a, b","c"]`)
	check(t, Parser{}, value.Text, "", "cafe\u0301\u00a0noir", `"café noir"`)
}

func TestIDs(t *testing.T) {
	for _, c := range []struct {
		cell  Cell
		asInt bool
		want  string // empty for an error
	}{
		{Cell{Kind: Typed, Text: "17850.0"}, false, "17850.0"},
		{Cell{Kind: Typed, Text: "017850.0"}, true, "17850"},
		{Cell{Kind: Typed, Text: "12E+11"}, false, "12E+11"},
		{Cell{Kind: Typed, Text: "1.23456789012E+11"}, true, "123456789012"},
		{Cell{Kind: Typed, Text: "1,23457E+11"}, true, ""},
		{Cell{Kind: Number, Text: "1.8014398509481985e16"}, false, ""},
		{Cell{Kind: Typed, Text: "1e+18"}, true, ""},
		{Cell{Kind: Typed, Text: "9007199254740992.0"}, true, ""},
		{Cell{Kind: Number, Text: "18014398509481985.000"}, false, "18014398509481985"},
		{Cell{Kind: Float, Float: 1<<53 - 1}, false, "9007199254740991"},
		{Cell{Kind: Float, Float: 1 << 53}, true, ""},
		{Cell{Kind: Float, Float: 1.5}, false, ""},
		{Cell{Kind: Array, Text: "[1]"}, false, ""},
	} {
		if got, err := new(Parser).ID(&c.cell, c.asInt); got != c.want || (err != nil) != (c.want == "") {
			t.Errorf("%+v: got %q, error %v", c.cell, got, err)
		}
	}
}
