package index

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

const testDim = 4

var (
	epoch      = time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)
	splitWords = strings.Fields
	vocabulary = splitWords("red blue green cup mug plate tea cake stand large small")
)

// dice makes random schemas, rows, updates and predicates from few enough values that they often meet.
type dice struct {
	*rand.Rand
	keys   int
	spread int // picks how numbers are drawn, and so how they are stored
}

func newDice(seed uint64, keys int) *dice {
	d := &dice{Rand: rand.New(rand.NewPCG(seed, 1)), keys: keys}
	d.spread = d.IntN(5)
	return d
}

func pick[T any](d *dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func (d *dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func testID(n int) string {
	if n%3 == 0 {
		return fmt.Sprintf("a-rather-long-prefix-%d", n)
	}
	return fmt.Sprint(n)
}

func (d *dice) schema(kind table.Kind) *table.Schema {
	s := &table.Schema{Kind: kind, Duplicates: pick(d, "last", "first")}
	add := func(name string, t value.Type) {
		s.Fields = append(s.Fields, table.Field{Name: name, Type: t, Invert: kind == table.KV && (name == "title" || d.oneIn(2))})
	}
	if kind == table.KV {
		add("title", value.Text)
	}
	for t := value.Bool; t < value.Empty; t++ {
		if kind == table.KV || d.oneIn(6) {
			add("f_"+t.String(), t)
		}
	}
	if d.oneIn(2) {
		add("version", value.Int)
		s.Version = "version"
	}
	if d.oneIn(2) {
		add("seen", value.Time)
		s.TTL = &table.TTL{Field: "seen", After: time.Hour}
	}
	switch kind {
	case table.KVV:
		s.Duplicates, s.Keep = pick(d, "last", "first", "sum", "max"), pick(d, 0, 3, 8)
	case table.Dense:
		s.Metric = pick(d, table.Cosine, table.Dot, table.L2)
	}
	return s
}

func (d *dice) float() float64 {
	n := float64(d.IntN(21) - 10)
	return [...]float64{1, n / 4, n / 100, n / 3, float64(float32(n / 7))}[d.spread]
}

func (d *dice) text() string {
	return strings.Join(fill(make([]string, d.IntN(5)), func() string { return pick(d, vocabulary...) }), " ")
}

func (d *dice) int() int64 {
	n := int64(d.IntN(21) - 10)
	return [...]int64{7, n, n * 1000, n<<52 + n*n, pick(d, math.MinInt64, math.MaxInt64, n)}[d.spread]
}

func (d *dice) value(t value.Type) value.Value {
	switch t {
	case value.Bool:
		return value.OfBool(d.oneIn(2))
	case value.Int:
		return value.OfInt(d.int())
	case value.Float:
		return value.OfFloat(d.float() * pick(d, 1.0, 1, 1, -1))
	case value.Time:
		return value.OfTime(epoch.Add(time.Duration(d.IntN(100)) * time.Hour).UnixMicro())
	case value.String:
		return value.OfString(pick(d, "", "red", "blue", testID(d.IntN(1+d.spread*d.keys))))
	case value.Text:
		return value.OfString(d.text())
	case value.Strings:
		return value.OfStrings(splitWords(d.text()))
	case value.Ints:
		return value.OfInts(fill(make([]int64, d.IntN(4)), d.int))
	}
	return value.OfFloats(fill(make([]float64, d.IntN(4)), d.float))
}

func (d *dice) vector() []float32 {
	return append(fill(make([]float32, testDim-1), func() float32 { return float32(d.IntN(5) - 2) }), 1)
}

func (d *dice) row(s *table.Schema, key string) table.Row {
	row := table.Row{Key: key, Fields: make([]value.Value, len(s.Fields))}
	for i, f := range s.Fields {
		switch {
		case d.spread > 0 && d.oneIn(6):
		case f.Name == "version":
			row.Fields[i] = value.OfInt(int64(d.IntN(8)))
		default:
			row.Fields[i] = d.value(f.Type)
		}
	}
	switch s.Kind {
	case table.KVV:
		row.Value, row.Score = testID(d.IntN(15)), d.float()
	case table.Dense:
		row.Vector = d.vector()
	}
	return row
}

func (d *dice) rows(s *table.Schema, n int) []table.Row {
	var key string
	return fill(make([]table.Row, n), func() table.Row {
		if key == "" || !d.oneIn(3) {
			key = testID(d.IntN(d.keys * 3 / 4))
		}
		return d.row(s, key)
	})
}

func (d *dice) update(s *table.Schema) table.Update {
	u := table.Update{Row: d.row(s, testID(d.IntN(pick(d, 6, d.keys))))}
	switch op := d.IntN(10); {
	case op < 3:
		if u.Op = table.Delete; d.oneIn(3) {
			u.Value = ""
		}
		if d.oneIn(3) {
			u.Fields = nil
		}
	case s.Version != "" || op < 7:
	case op == 9 && s.Kind == table.KVV:
		u.Op, u.Entries = table.Replace, table.NewEntries(0)
		for range d.IntN(10) {
			u.Entries.Add(new(d.row(s, u.Key)), new(value.RecordBuilder))
		}
	default:
		u.Op, u.ScoreGiven = table.Patch, d.oneIn(2)
		u.Given = fill(make([]bool, len(s.Fields)), func() bool { return d.oneIn(3) })
		if d.oneIn(2) {
			u.Vector = nil
		}
	}
	return u
}

func (d *dice) predicate(s *table.Schema, depth int) table.Predicate {
	child := func() table.Predicate { return d.predicate(s, depth-1) }
	field := d.IntN(len(s.Fields))
	t := s.Fields[field].Type
	literal := func() value.Value { return d.value(t.Element()) }
	switch n := d.IntN(12); {
	case depth > 0 && n < 4:
		return table.Predicate{Test: pick(d, table.And, table.Or), Children: fill(make([]table.Predicate, d.IntN(4)), child)}
	case depth > 0 && n < 6:
		return table.Predicate{Test: table.Not, Children: []table.Predicate{child()}}
	case n == 6:
		return table.Predicate{Test: pick(d, table.Exists, table.NotNull), Field: field}
	case t.IsNumber() && d.oneIn(2):
		return table.Predicate{Test: table.Between, Field: field, Values: fill(make([]value.Value, 2), literal)}
	}
	return table.Predicate{Test: table.AnyOf, Field: field, Values: fill(make([]value.Value, d.IntN(4)), literal)}
}

func fill[T any](list []T, next func() T) []T {
	for i := range list {
		list[i] = next()
	}
	return list
}
