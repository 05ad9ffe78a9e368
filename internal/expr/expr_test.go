package expr

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/base/value"
)

func testWorld(rows int) *world { return newWorld(rand.New(rand.NewPCG(7, 7)), rows) }

func compile(t testing.TB, w Scope, source string) *Program {
	t.Helper()
	p, err := Compile(source, w, limits.Default())
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestConstants(t *testing.T) {
	for source, want := range map[string]string{
		"sum([1, 2, nil]) + sum([]) + sum(nil)":               "3",
		"sum([0.5, 2])":                                       "2.5",
		"sum([9223372036854775807, 1])":                       "null",
		"mean([1, 2])":                                        "1.5",
		"mean([]) ?? min([]) ?? max(nil)":                     "null",
		"[min([3, 1, 2]), max([9007199254740993, 2])]":        "[1,9007199254740993]",
		"[min([3, 1.5]), max([3, 3.5])]":                      "[1.5,3.5]",
		"distance(10, 179, 10, 179)":                          "0",
		"distance(91, 0, 0, 0) ?? distance(0, 0, nil, 0)":     "null",
		"222.38 < distance(0, 179, 0, -179) < 222.4":          "true",
		"20015 < distance(-30, 10, 30, -170) < 20016":         "true",
		"[hour(-1), weekday(-1), weekday(0)]":                 "[23,3,4]",
		"hour(1e300) ?? hour(nil) ?? hour(0, nil)":            "null",
		`weekday(date("2024-05-05T23:59:59.999999Z"))`:        "7",
		`hour(date("2024-03-31T00:59:59Z"), "Europe/London")`: "0",
		`hour(date("2024-03-31T01:00:00Z"), "Europe/London")`: "2",
		`hour(date("2024-01-01T00:30:00Z"), "Asia/Kolkata")`:  "6",

		"1 + 2 * 3":   "7",
		"7 / 2":       "3.5",
		"1 / 0":       "null",
		"!nil":        "true",
		"nil == nil":  "true",
		"1 < 2 < 3":   "true",
		"pow(nil, 0)": "null",
		"max(1, nil)": "null",
		"nil not in [1] && nil != 1 && !(nil in [nil])": "true",
		"9223372036854775807 + 1":                       "null",
		"9007199254740993 > 9007199254740992.0":         "true",
		`concat("u", 17850)`:                            `"u17850"`,
		"overlap([1, 1, 2], [1.0, 1.0, 3])":             "1",
		"len([1, nil]) + len(nil)":                      "1",
		`date("2011-12-01") + 0`:                        "1322697600",
		`date("2011-12-01T01:00:00+01:00")`:             `"2011-12-01T00:00:00Z"`,
	} {
		p := compile(t, nil, source)
		if got, err := p.Value(nil, nil); err != nil || got.String() != want || p.root.op != opConstant {
			t.Errorf("%s is %v (%v), want the constant %s", source, got, err, want)
		}
	}
}

var refusals = []struct{ source, want string }{
	{" ", "the expression is empty"},
	{"id == `\xe8`", "not valid UTF-8"},
	{"score >", "it ends too soon"},
	{"score = 1", "compare with =="},
	{`id == "a`, "not terminated"},
	{"t.int ?? 0 > 1", "(a ?? 0) > 1"},
	{"t.int > 1 ?? false", "(a ?? 0) > 1"},
	{`!t.string == "a"`, "`t.string` is a string, but ! needs a condition; it binds tightly, so write !(a == b)"},
	{"!t.bool == 1", "!(a == b)"},
	{"not t.bool in [1]", "!(a == b)"},
	{`t.float > "a"`, "`t.float > \"a\"`: `t.float` is a float and `\"a\"` is a string, but their types must match"},
	{"id in [1, 2]", "concat(n)"},
	{`id in "abc"`, "in needs a list after it"},
	{`id + "a"`, "concat(a, b)"},
	{`[1, nil, "a"]`, "`1` is an int and `\"a\"` is a string"},
	{"[[1]]", "a list holds strings or numbers"},
	{"score && true", "`score` is a float, but && needs conditions"},
	{"score ? 1 : 2", "a condition is needed before ?"},
	{`t.bool ? 1 : "a"`, "their types must match"},
	{"t.bool < true", "< needs numbers or strings"},
	{"overlap(t.strings, t.ints)", "a list of strings and `t.ints` is a list of ints"},
	{"len(id)", "len needs a list or a $node"},
	{"concat(score)", "concat needs strings and ints"},
	{"lookup($seen, score)", "a key is a string or an int"},
	{"lookup($seen, id, price)", `lookup($node, key, "column")`},
	{"min(1)", "min of one value needs a list of numbers"},
	{"sum(t.strings)", "needs a list of numbers"},
	{"distance(1, 2, 3, id)", "distance needs numbers"},
	{`hour(t.time, "Tokyo")`, `unknown time zone "Tokyo"`},
	{`hour(t.time, "Local")`, "unknown time zone"},
	{"weekday(now(), 9)", "a time zone is a string"},
	{"lookup(seen, id)", "write lookup($node, key)"},
	{"values($seen)", "write values($node.column)"},
	{`exists("t")`, "write exists(table)"},
	{"channel(id)", `write channel("name")`},
	{"min()", "the wrong number of arguments; write min(a, b, …)"},
	{`date("20111201")`, `date cannot read "20111201"`},
	{"sqr(2)", `unknown function "sqr"; did you mean "sqrt"?`},
	{"filter(t.ints, # > 1)", `unknown function "filter"`},
	{"t.prize > 1", `unknown name "prize"`},
	{"position % 2", "the operator %"},
	{"2 ** 3", "pow(a, b)"},
	{`id not contains "a"`, "the operator contains"},
	{"1 in 1..3", "the operator .."},
	{"score | abs()", "the operator |"},
	{"t?.int", "the operator ?."},
	{"t.int ?: 1", "the operator ?:"},
	{"t.ints[0]", "indexing"},
	{"t.a.b", "a name other than table.field"},
	{"id.upper()", "a method call"},
	{"let x = 1; x", "the operator ;"},
	{"if true { 1 } else { 2 }", "if and else"},
	{"{a: 1}", "a map"},
	{"$ping", "definitions go in a cycle: $ping -> $pong -> $ping"},
	{"1 + $wrong", "in $wrong: `-id`"},
}

func TestRefusals(t *testing.T) {
	w := testWorld(1)
	w.definitions = map[string]string{"ping": "$pong + $pong", "pong": "$ping * $ping", "wrong": "-id"}
	for _, refused := range refusals {
		_, err := Compile(refused.source, w, limits.Default())
		if err == nil || fault.From(err).Code != fault.BadRequest || !strings.Contains(err.Error(), refused.want) {
			t.Errorf("%s: got %v, want %s", refused.source, err, refused.want)
		}
	}
}

func TestLimits(t *testing.T) {
	w := testWorld(1)
	w.definitions["twice0"], w.definitions["deep0"] = "score", "score"
	for i := range 70 {
		w.definitions[fmt.Sprint("twice", i+1)] = fmt.Sprintf("$twice%d + $twice%[1]d", i)
		w.definitions[fmt.Sprint("deep", i+1)] = fmt.Sprint("$deep", i)
	}
	for source, want := range map[string]string{
		strings.Repeat("1+", 5000) + "1":                                "limits.expression_bytes",
		strings.Repeat("(", 65) + "1" + strings.Repeat(")", 65):         "limits.expression_depth",
		strings.Repeat("! ", 65) + "true":                               "limits.expression_depth",
		strings.Repeat("1 < (", 25) + "1" + strings.Repeat(") < 2", 25): "written out",
		"$twice50": "written out",
		"$deep70":  "limits.expression_depth",
	} {
		if _, err := Compile(source, w, limits.Default()); err == nil || fault.From(err).Code != fault.TooLarge ||
			!strings.Contains(err.Error(), want) {
			t.Errorf("%.30s: got %v, want %s", source, err, want)
		}
	}
	compile(t, w, strings.Repeat("(", 64)+"1"+strings.Repeat(")", 64))
	compile(t, w, strings.Repeat("score + ", 1000)+"1")

	w = testWorld(1000)
	w.bind(Ref{Kind: Dollar, Name: "long"}, value.String, 1, func(int) value.Value {
		return value.OfString(strings.Repeat("a", 1<<20))
	})
	if _, err := compile(t, w, "concat($long, id)").Eval(nil, w, w.rows); err == nil ||
		fault.From(err).Code != fault.TooLarge {
		t.Errorf("a gigabyte of concat gave %v", err)
	}
}

// nested defines $x in terms of the $x of the scope around it.
type nested struct{ Scope }

func (n nested) Resolve(Ref) (Binding, error) {
	return Binding{Definition: "$x + 1", Scope: n.Scope}, nil
}

func TestSameDefinitionInNestedScopesIsNoCircle(t *testing.T) {
	w := testWorld(1)
	w.definitions["x"] = "40"
	if got, err := compile(t, nested{nested{w}}, "$x").Value(nil, w); err != nil || got.Int() != 42 {
		t.Errorf("got %v and %v", got, err)
	}
}

func TestClausesAndSlots(t *testing.T) {
	w := testWorld(1)
	w.definitions = map[string]string{"fit": "t.bool and t.float < 2.0", "either": "t.bool || score > 1"}
	p := compile(t, w, "$fit && (id not in values($seen.id)) && $either && $int > $int")
	var got []string
	for _, clause := range p.Clauses() {
		_, indexed := clause.Table()
		got = append(got, fmt.Sprint(clause.Source(), " ", len(clause.Slots()), indexed, clause.PerCandidate()))
	}
	want := []string{
		"t.bool 1 true true", "t.float < 2.0 1 true true", "id not in values($seen.id) 2 false true",
		"$either 2 false true", "$int > $int 1 false false",
	}
	if !slices.Equal(got, want) || len(p.Slots()) != 6 {
		t.Errorf("got %q and slots %v", got, p.Slots())
	}
}

func TestWhatIndexesDecide(t *testing.T) {
	w := testWorld(1)
	for source, want := range map[string]bool{
		"exists(t) && !t.bool || t.strings == nil": true,
		"2.5 < t.int && t.time >= now() - 86400":   true,
		`t.string not in $strings && $bool`:        true,
		`"a" in t.strings || t.bool == $bool`:      true,
		"overlap($ints, t.floats) > 0":             true,
		"overlap($ints, t.floats) > 1":             false,
		"t.int < t.float":                          false,
		`t.string < "b"`:                           false,
		"t.bool && exists(other)":                  false,
		`t.float > lookup($seen, "a")`:             false,
		"score > 1":                                false,
		"$bool":                                    false,
		"t.int":                                    false,
	} {
		if table, ok := compile(t, w, source).Table(); ok != want || ok && table != worldTable {
			t.Errorf("%s: got table %d, %v", source, table, ok)
		}
	}
}

func TestRunTimeErrors(t *testing.T) {
	w := testWorld(3)
	_, notCondition := compile(t, w, "score").Test(nil, w, 3)
	_, notNumber := compile(t, w, "id").Numbers(nil, w, 3)
	_, short := compile(t, w, "score").Numbers(nil, w, 4)
	_, notDate := compile(t, w, `date(concat("x", len($seen)))`).Value(nil, w)
	w.scalarsOnly = true
	_, failed := compile(t, w, "id in t.strings || score > 1").Test(nil, w, 3)
	got := fmt.Sprint(errors.Join(notCondition, notNumber, short, notDate, failed))
	for _, want := range []string{
		"a condition is needed", "a number is needed", "not 4 of float", "date cannot read", "asked for a column",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in %s", want, got)
		}
	}
}

var workloads = []struct{ name, source string }{
	{"linear", "0.7 * score + 0.3 * (t.float ?? 0) - position / 1000"},
	{"decay", "score * exp((t.time - now()) / 8640000) + 0.1 * log(1 + t.int)"},
	{"filter", `t.bool && t.float <= $float && t.string in ["a", "b"] && t.int > 0`},
	{"seen", "id not in values($seen.id)"},
	{"overlap", "overlap(t.strings, $strings)"},
	{"bucket", `bucket(id, "exp7")`},
}

// typicalWorld has ordinary numbers, and as many seen ids as candidates.
func typicalWorld(rows int) *world {
	w, r := testWorld(rows), rand.New(rand.NewPCG(1, 1))
	seen := make([]string, rows)
	for i := range seen {
		seen[i] = strconv.Itoa(r.IntN(4 * rows))
	}
	w.bind(Ref{Kind: ID}, value.String, rows, func(i int) value.Value { return value.OfString(strconv.Itoa(i)) })
	w.bind(Ref{Kind: NodeValues, Owner: "seen", Name: "id"}, value.Strings, 1, func(int) value.Value {
		return value.OfStrings(seen)
	})
	w.bind(Ref{Kind: Now}, value.Time, 1, func(int) value.Value { return value.OfTime(1e13) })
	w.bind(Ref{Kind: Field, Owner: "t", Name: "time"}, value.Time, rows, func(int) value.Value {
		return value.OfTime(r.Int64N(1e13))
	})
	w.bind(Ref{Kind: Field, Owner: "t", Name: "int"}, value.Int, rows, func(int) value.Value {
		return value.OfInt(r.Int64N(100))
	})
	return w
}

func TestEvaluationMakesNoGarbage(t *testing.T) {
	w, a := typicalWorld(100), new(arena.Arena)
	for _, workload := range workloads {
		p := compile(t, w, workload.source)
		run := func() {
			a.Reset()
			_, err := p.Eval(a, w, w.rows)
			if _, ok := p.Table(); ok && err == nil {
				_, err = p.Predicate(a, w)
			}
			if err != nil {
				t.Fatal(err)
			}
		}
		run()
		if n := testing.AllocsPerRun(20, run); n != 0 {
			t.Errorf("%s allocates %v times", workload.name, n)
		}
	}
}

func BenchmarkEval1000(b *testing.B) {
	w, a := typicalWorld(1000), new(arena.Arena)
	for _, workload := range workloads {
		b.Run(workload.name, func(b *testing.B) {
			p := compile(b, w, workload.source)
			b.ReportAllocs()
			for b.Loop() {
				a.Reset()
				if _, err := p.Eval(a, w, w.rows); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
