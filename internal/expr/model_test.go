package expr

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

// term is a random expression, with what it means for one row.
type term struct {
	text string
	typ  value.Type
	at   func(row int) value.Value
}

type generator struct {
	*rand.Rand
	*world
}

var null value.Value

func literal(text string, v value.Value) term {
	return term{text, v.Type(), func(int) value.Value { return v }}
}

func combine(pattern string, t value.Type, f func(v ...value.Value) value.Value, parts ...term) term {
	texts := make([]any, len(parts))
	for i, part := range parts {
		texts[i] = part.text
	}
	return term{fmt.Sprintf(pattern, texts...), t, func(row int) value.Value {
		values := make([]value.Value, len(parts))
		for i, part := range parts {
			values[i] = part.at(row)
		}
		return widen(f(values...), t)
	}}
}

func condition(pattern string, f func(v ...value.Value) bool, parts ...term) term {
	return combine(pattern, value.Bool, func(v ...value.Value) value.Value { return value.OfBool(f(v...)) }, parts...)
}

func elements(list value.Value) []value.Value {
	out := make([]value.Value, list.Len())
	for i := range out {
		out[i] = list.At(i)
	}
	return out
}

func makeList(t value.Type, values []value.Value) value.Value {
	values = slices.DeleteFunc(values, value.Value.IsNull)
	c := value.NewColumn(nil, t.Element(), len(values))
	for i, v := range values {
		c.Set(i, v)
	}
	return asList(c)
}

func widen(v value.Value, t value.Type) value.Value {
	switch {
	case v.IsNull():
	case t == value.Float && (math.IsNaN(v.Float()) || math.IsInf(v.Float(), 0)):
		return null
	case t == value.Float:
		return value.OfFloat(v.Float())
	case t.IsList():
		return makeList(t, elements(v))
	}
	return v
}

func exact(v value.Value) *big.Float {
	if v.Type() == value.Int {
		return new(big.Float).SetInt64(v.Int())
	}
	return big.NewFloat(v.Float())
}

func order(a, b value.Value) int {
	if a.Type() == value.String {
		return strings.Compare(a.Str(), b.Str())
	}
	return exact(a).Cmp(exact(b))
}

func same(a, b value.Value) bool {
	switch {
	case a.IsNull() || b.IsNull():
		return false
	case a.Type().IsList():
		return slices.EqualFunc(elements(a), elements(b), same)
	case a.Type() == value.Bool:
		return a.Bool() == b.Bool()
	}
	return order(a, b) == 0
}

func holds(list []value.Value, x value.Value) bool {
	return slices.ContainsFunc(list, func(v value.Value) bool { return same(v, x) })
}

func (g generator) read(text string, ref Ref) term {
	t := g.bindings[ref].Type
	if t == value.Text {
		t = value.String
	}
	return term{text, t, func(row int) value.Value { return g.at(ref, row) }}
}

func (g generator) leaf(t value.Type) term {
	name := t.String()
	if t == value.String && g.IntN(4) == 0 {
		name = "text"
	}
	switch n := g.IntN(20); {
	case n == 0:
		return oneOf(g.Rand, literal("(true ? nil : nil)", null), g.read("$null", Ref{Kind: Dollar, Name: "null"}),
			g.read("null", Ref{Kind: Column, Name: "null"}))
	case n < 3 && t.IsList():
		return oneOf(g.Rand, literal("[]", value.EmptyList()), g.read("$empty", Ref{Kind: Dollar, Name: "empty"}),
			g.read("empty", Ref{Kind: Column, Name: "empty"}))
	case n < 9:
		return g.read("t."+name, Ref{Kind: Field, Owner: "t", Name: name})
	case n < 10:
		return g.read(name, Ref{Kind: Column, Name: name})
	case n < 14:
		return g.read("$"+name, Ref{Kind: Dollar, Name: name})
	case n < 16:
		if special := g.special(t); len(special) > 0 {
			return oneOf(g.Rand, special...)
		}
	}
	return g.constant(t)
}

func (g generator) special(t value.Type) []term {
	return slices.DeleteFunc([]term{
		g.read("id", Ref{Kind: ID}), g.read("score", Ref{Kind: Score}), g.read("position", Ref{Kind: Position}),
		g.read("exists(t)", Ref{Kind: Exists, Owner: "t"}), g.read("exists(other)", Ref{Kind: Exists, Owner: "other"}),
		g.read(`channel("hot")`, Ref{Kind: Channel, Name: "hot"}), g.read("now()", Ref{Kind: Now}),
		g.read("entry.score", Ref{Kind: EntryScore}), g.read("entry.n", Ref{Kind: EntryField, Name: "n"}),
		g.read("$seen.score", Ref{Kind: NodeFirst, Owner: "seen", Name: "score"}),
		g.read("len($seen)", Ref{Kind: NodeLen, Owner: "seen"}),
		g.read("values($seen.id)", Ref{Kind: NodeValues, Owner: "seen", Name: "id"}),
	}, func(x term) bool { return x.typ != t })
}

func (g generator) constant(t value.Type) term {
	switch v := randomValue(g.Rand, t); {
	case t.IsList():
		return g.list(func() term { return g.constant(t.Element()) })
	case t == value.Time:
		return literal(`date("2011-12-01")`, value.OfTime(1322697600e6))
	case t == value.Float:
		return literal("("+strconv.FormatFloat(v.Float(), 'e', -1, 64)+")", v)
	case v.Int() == math.MinInt64:
		return literal("(-9223372036854775807 - 1)", v)
	default:
		return literal("("+v.String()+")", v)
	}
}

func (g generator) list(element func() term) term {
	parts, common := make([]term, oneOf(g.Rand, 1, 2, 3, 9)), value.Null
	for i := range parts {
		parts[i] = element()
		common, _ = value.CommonType(common, parts[i].typ)
	}
	t := common.List()
	pattern := "[%s" + strings.Repeat(", %s", len(parts)-1) + "]"
	return combine(pattern, t, func(v ...value.Value) value.Value { return makeList(t, v) }, parts...)
}

// alike returns a type that can be compared with t.
func (g generator) alike(t value.Type) value.Type {
	switch {
	case t.IsNumber():
		return oneOf(g.Rand, value.Int, value.Float, value.Time)
	case t == value.Ints || t == value.Floats:
		return oneOf(g.Rand, value.Ints, value.Floats)
	}
	return t
}

// term makes an expression of type t, or of one that fits where t does.
func (g generator) term(t value.Type, depth int) term {
	if depth <= 0 {
		return g.leaf(t)
	}
	part := func(t value.Type) term { return g.term(t, g.IntN(depth)) }
	switch g.IntN(10) {
	case 0:
		x := part(t)
		name := fmt.Sprint("d", len(g.definitions))
		g.definitions[name], x.text = x.text, "$"+name
		return x
	case 1, 2:
		x, y := part(t), part(t)
		if t == value.Float || t == value.Floats {
			y = part(g.alike(t))
		}
		return g.either(x, y, part(value.Bool))
	}
	switch t {
	case value.Bool:
		return g.condition(part)
	case value.Int:
		return g.integer(part)
	case value.Float:
		return g.float(part)
	case value.String:
		return combine("concat(%s, %s)", t, concatenate, part(t), part(oneOf(g.Rand, t, value.Int)))
	case value.Time:
		return g.leaf(t)
	}
	return g.list(func() term { return part(t.Element()) })
}

func (g generator) either(x, y, cond term) term {
	t, _ := value.CommonType(x.typ, y.typ)
	if g.IntN(2) == 0 {
		return combine("(%s ?? %s)", t, func(v ...value.Value) value.Value {
			if v[0].IsNull() {
				return v[1]
			}
			return v[0]
		}, x, y)
	}
	return combine("(%s ? %s : %s)", t, func(v ...value.Value) value.Value {
		if v[0].Bool() {
			return v[1]
		}
		return v[2]
	}, cond, x, y)
}

func concatenate(v ...value.Value) value.Value {
	var text strings.Builder
	for _, part := range v {
		id, ok := part.ID()
		if !ok {
			return null
		}
		text.WriteString(id)
	}
	return value.OfString(text.String())
}

func (g generator) condition(part func(value.Type) term) term {
	t := oneOf(g.Rand, value.Int, value.Float, value.Time, value.String)
	switch g.IntN(9) {
	case 0:
		return condition(oneOf(g.Rand, "(!%s)", "(not %s)"), func(v ...value.Value) bool {
			return !v[0].Bool()
		}, part(value.Bool))
	case 1:
		return condition(oneOf(g.Rand, "(%s && %s)", "(%s and %s)"), func(v ...value.Value) bool {
			return v[0].Bool() && v[1].Bool()
		}, part(value.Bool), part(value.Bool))
	case 2:
		return condition(oneOf(g.Rand, "(%s || %s)", "(%s or %s)"), func(v ...value.Value) bool {
			return v[0].Bool() || v[1].Bool()
		}, part(value.Bool), part(value.Bool))
	case 3:
		pattern := oneOf(g.Rand, "(%s == nil)", "(nil == %s)", "(%s != nil)")
		return condition(pattern, func(v ...value.Value) bool {
			return v[0].IsNull() == strings.Contains(pattern, "==")
		}, part(oneOf(g.Rand, t, value.Bool, t.List())))
	case 4:
		t, symbol := oneOf(g.Rand, t, t, value.Bool, t.List()), oneOf(g.Rand, "==", "!=")
		return condition("(%s "+symbol+" %s)", func(v ...value.Value) bool {
			return same(v[0], v[1]) == (symbol == "==")
		}, part(t), part(g.alike(t)))
	case 5:
		symbol := oneOf(g.Rand, "in", "not in")
		return condition("(%s "+symbol+" %s)", func(v ...value.Value) bool {
			return holds(elements(v[1]), v[0]) == (symbol == "in")
		}, part(t), part(g.alike(t.List())))
	case 6:
		return condition(oneOf(g.Rand, "(%s > 0)", "(%s >= 1)"), func(v ...value.Value) bool {
			return v[0].Int() > 0
		}, g.overlap(part))
	}
	symbol := oneOf(g.Rand, "<", "<=", ">", ">=")
	return condition("(%s "+symbol+" %s)", func(v ...value.Value) bool {
		return !v[0].IsNull() && !v[1].IsNull() && strings.Contains(symbol, "<=>"[order(v[0], v[1])+1:][:1])
	}, part(t), part(g.alike(t)))
}

func (g generator) overlap(part func(value.Type) term) term {
	t := oneOf(g.Rand, value.Strings, value.Ints, value.Floats)
	return combine("overlap(%s, %s)", value.Int, func(v ...value.Value) value.Value {
		var shared []value.Value
		for _, x := range elements(v[0]) {
			if holds(elements(v[1]), x) && !holds(shared, x) {
				shared = append(shared, x)
			}
		}
		return value.OfInt(int64(len(shared)))
	}, part(t), part(g.alike(t)))
}

func (g generator) integer(part func(value.Type) term) term {
	switch g.IntN(6) {
	case 0:
		return g.overlap(part)
	case 1:
		return combine("len(%s)", value.Int, func(v ...value.Value) value.Value {
			return value.OfInt(int64(v[0].Len()))
		}, part(oneOf(g.Rand, value.Strings, value.Floats)))
	case 2:
		return combine("bucket(%s, %s)", value.Int, func(v ...value.Value) value.Value {
			salted := concatenate(v[1], value.OfString(":"), v[0])
			if salted.IsNull() {
				return null
			}
			return value.OfInt((ids.Hash(salted.Str())%100 + 100) % 100)
		}, part(oneOf(g.Rand, value.Int, value.String)), part(value.String))
	}
	return arithmetic(oneOf(g.Rand, operations[:7]...), part(value.Int), part(value.Int))
}

func (g generator) float(part func(value.Type) term) term {
	if g.IntN(8) == 0 {
		return combine("lookup($seen, %s)", value.Float, func(v ...value.Value) value.Value {
			return seenScore(v[0])
		}, part(oneOf(g.Rand, value.Int, value.String)))
	}
	return arithmetic(oneOf(g.Rand, operations...), part(g.alike(value.Float)), part(g.alike(value.Float)))
}

type operation struct {
	pattern string
	floats  func(a, b float64) float64
	ints    func(z, a, b *big.Int) *big.Int
}

var operations = []operation{
	{"(%s + %s)", func(a, b float64) float64 { return a + b }, (*big.Int).Add},
	{"(%s - %s)", func(a, b float64) float64 { return a - b }, (*big.Int).Sub},
	{"(%s * %s)", func(a, b float64) float64 { return a * b }, (*big.Int).Mul},
	{"(-%s)", func(a, _ float64) float64 { return -a }, func(z, a, _ *big.Int) *big.Int { return z.Neg(a) }},
	{"abs(%s)", func(a, _ float64) float64 { return math.Abs(a) }, func(z, a, _ *big.Int) *big.Int { return z.Abs(a) }},
	{"min(%s, %s)", math.Min, func(z, a, b *big.Int) *big.Int { return z.SetInt64(min(a.Int64(), b.Int64())) }},
	{"max(%s, %[1]s, %s)", math.Max, func(z, a, b *big.Int) *big.Int { return z.SetInt64(max(a.Int64(), b.Int64())) }},
	{"(%s / %s)", func(a, b float64) float64 { return a / b }, nil},
	{"pow(%s, %s)", math.Pow, nil},
	{"log(%s)", func(a, _ float64) float64 { return math.Log(a) }, nil},
	{"exp(%s)", func(a, _ float64) float64 { return math.Exp(a) }, nil},
	{"sqrt(%s)", func(a, _ float64) float64 { return math.Sqrt(a) }, nil},
}

func arithmetic(o operation, parts ...term) term {
	parts = parts[:strings.Count(o.pattern, "%s")]
	t := value.Int
	if o.ints == nil || slices.ContainsFunc(parts, func(x term) bool {
		return x.typ != value.Int && x.typ != value.Null
	}) {
		t = value.Float
	}
	return combine(o.pattern, t, func(v ...value.Value) value.Value {
		a, b := v[0], v[len(v)-1]
		if a.IsNull() || b.IsNull() {
			return null
		}
		if t == value.Float {
			return value.OfFloat(o.floats(a.Float(), b.Float()))
		}
		if z := o.ints(new(big.Int), big.NewInt(a.Int()), big.NewInt(b.Int())); z.IsInt64() {
			return value.OfInt(z.Int64())
		}
		return null
	}, parts...)
}

// passes decides a predicate as a table would, from values as they are stored.
func (w *world) passes(p *table.Predicate, row int) bool {
	child := func(want bool) bool {
		return slices.ContainsFunc(p.Children, func(c table.Predicate) bool { return w.passes(&c, row) == want })
	}
	field := w.columns[p.Field]
	for _, v := range p.Values {
		if want := field.Type.Element(); v.Type() != want && want != value.Text {
			panic(fmt.Sprintf("a predicate gives a %s for a field of %s", v.Type(), field.Type))
		}
	}
	switch v := field.At(row); p.Test {
	case table.And, table.Not:
		return !child(p.Test == table.Not)
	case table.Or:
		return child(true)
	case table.Exists:
		return w.at(Ref{Kind: Exists, Owner: "t"}, row).Bool()
	case table.NotNull:
		return !v.IsNull()
	case table.AnyOf:
		return slices.ContainsFunc(elements(v), func(x value.Value) bool {
			return slices.ContainsFunc(p.Values, x.Equal)
		})
	default:
		if v.Type() == value.Float {
			return p.Values[0].Float() <= v.Float() && v.Float() <= p.Values[1].Float()
		}
		return !v.IsNull() && p.Values[0].Int() <= v.Int() && v.Int() <= p.Values[1].Int()
	}
}
