package expr

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/base/value"
)

func TestRandomExpressionsAgreeWithTheModel(t *testing.T) {
	a, indexed := new(arena.Arena), 0
	for seed := range uint64(400) {
		r := rand.New(rand.NewPCG(seed, 1))
		w := newWorld(r, oneOf(r, 1, 2, 24, 24))
		before := fmt.Sprint(w.columns)
		for range 50 {
			kind := oneOf(r, value.Bool, value.Bool, value.Bool, value.Bool, value.Int, value.Float, value.Float,
				value.Time, value.String, value.Strings, value.Ints, value.Floats)
			x := generator{r, w}.term(kind, 1+r.IntN(4))
			p, err := Compile(x.text, w, limits.Default())
			if err == nil {
				a.Reset()
				err = checkProgram(a, w, p, x)
			}
			if err != nil {
				t.Fatalf("seed %d: %s: %v", seed, x.text, err)
			}
			if _, ok := p.Table(); ok {
				indexed++
			}
		}
		if fmt.Sprint(w.columns) != before {
			t.Fatalf("seed %d: evaluation wrote to its input", seed)
		}
	}
	if indexed < 500 {
		t.Errorf("only %d expressions became predicates", indexed)
	}
}

func checkProgram(a *arena.Arena, w *world, p *Program, x term) error {
	if err := checkValues(a, w, p, x); err != nil {
		return err
	}
	tree, _ := (&reader{limits: limits.Default()}).parse(x.text)
	again, err := Compile(format(tree), w, limits.Default())
	if err == nil {
		err = checkValues(a, w, again, x)
	}
	if err != nil {
		return fmt.Errorf("rewritten as %s: %w", format(tree), err)
	}
	switch {
	case p.Type() == value.Bool:
		return checkCondition(a, w, p, x)
	case isNumber(p.Type()):
		return checkNumbers(a, w, p, x)
	}
	return nil
}

func checkValues(a *arena.Arena, w *world, p *Program, x term) error {
	got, err := p.Eval(a, w, w.rows)
	if err != nil || got.Len != w.rows || got.Type != x.typ || p.Type() != x.typ {
		return fmt.Errorf("got %d of %s and %v, want %d of %s",
			got.Len, got.Type, err, w.rows, x.typ) //nolint:errorlint // may be nil
	}
	for row := range w.rows {
		v, want := got.At(row), x.at(row)
		if v.Type() != want.Type() || !v.IsNull() && !same(v, want) {
			return fmt.Errorf("row %d is %v, want %v", row, v, want)
		}
	}
	if v, err := p.Value(a, w); (err != nil) != p.PerCandidate() || err == nil && !v.Equal(got.At(0)) {
		return fmt.Errorf("the one value is %v, want %v", v, got.At(0))
	}
	return nil
}

func checkNumbers(a *arena.Arena, w *world, p *Program, x term) error {
	for range 2 { // the second time shows whether writing to the result did harm
		got, err := p.Numbers(a, w, w.rows)
		if err != nil {
			return err
		}
		for row := range w.rows {
			if want := x.at(row); want.IsNull() != math.IsNaN(got[row]) || !want.IsNull() && got[row] != want.Float() {
				return fmt.Errorf("number %d is %v, want %v", row, got[row], want)
			}
			got[row] = 77
		}
	}
	return nil
}

func checkCondition(a *arena.Arena, w *world, p *Program, x term) error {
	want, all := make([]bool, w.rows), repeat(nil, true, w.rows)
	for row := range want {
		want[row] = x.at(row).Bool()
	}
	if got, err := testBothWays(a, w, p); err != nil {
		return err
	} else if !slices.Equal(got, want) {
		return fmt.Errorf("tests as %v, want %v", got, want)
	}
	for _, clause := range p.Clauses() {
		got, err := testBothWays(a, w, clause)
		if err != nil {
			return err
		}
		for row := range all {
			all[row] = all[row] && got[row]
		}
	}
	if !slices.Equal(all, want) {
		return fmt.Errorf("its clauses test as %v, want %v", all, want)
	}
	return nil
}

// testBothWays returns what Test gives, having held the predicate to it.
func testBothWays(a *arena.Arena, w *world, p *Program) ([]bool, error) {
	got, err := p.Test(a, w, w.rows)
	if table, ok := p.Table(); err != nil || !ok || table != worldTable {
		return got, err
	}
	scalars := *w
	scalars.scalarsOnly = true
	predicate, err := p.Predicate(a, &scalars)
	if err != nil {
		return nil, err
	}
	for row, want := range got {
		if w.passes(predicate, row) != want {
			return nil, fmt.Errorf("the predicate %+v of %s is not %v for row %d", predicate, p.Source(), want, row)
		}
	}
	return got, nil
}

func FuzzCompile(f *testing.F) {
	r := rand.New(rand.NewPCG(1, 2))
	w := newWorld(r, 9)
	for range 30 {
		f.Add(generator{r, w}.term(oneOf(r, value.Bool, value.Float), 3).text)
	}
	for _, refused := range refusals {
		f.Add(refused.source)
	}
	f.Fuzz(func(t *testing.T, source string) {
		p, err := Compile(source, w, limits.Default())
		if err != nil {
			return
		}
		got, err := p.Eval(nil, w, w.rows)
		if err != nil {
			return // a parameter is no date
		}
		if err := checkProgram(nil, w, p, term{source, p.Type(), got.At}); err != nil {
			t.Fatal(err)
		}
	})
}
