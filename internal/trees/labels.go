package trees

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/trawl/trawl/internal/base/value"
)

// labels gives each category of a feature the code that the trees were trained on: its place in the file's list.
type labels struct {
	texts   map[string]float64
	numbers map[number]float64
	count   int
	numeral string // a text that reads as a number, if there is one
}

// number is an int or a float, in a form in which equal ones are equal and large ints stay exact.
type number struct {
	whole int64
	other float64
}

func numberOf(f float64) number {
	if f == math.Trunc(f) && math.Abs(f) < 1<<63 {
		return number{whole: int64(f)}
	}
	return number{other: f}
}

func parseNumber(text string) (number, bool) {
	if whole, err := strconv.ParseInt(text, 10, 64); err == nil {
		return number{whole: whole}, true
	}
	f, err := parseFloat(text)
	return numberOf(f), err == nil && !math.IsNaN(f) && !math.IsInf(f, 0)
}

// newLabels takes strings, bools and json.Numbers.
func newLabels(list []any) *labels {
	l := &labels{texts: map[string]float64{}, numbers: map[number]float64{}, count: len(list)}
	for code, label := range list {
		switch label := label.(type) {
		case string:
			l.texts[label] = float64(code)
			if _, ok := parseNumber(label); ok {
				l.numeral = label
			}
		case json.Number:
			if n, ok := parseNumber(string(label)); ok {
				l.numbers[n] = float64(code)
			}
		case bool:
			l.numbers[numberOfValue(value.OfBool(label))] = float64(code)
		}
	}
	return l
}

func numberOfValue(v value.Value) number {
	switch {
	case v.Type() == value.Int:
		return number{whole: v.Int()}
	case v.Bool():
		return number{whole: 1}
	}
	return numberOf(v.Float())
}

// code returns NaN for null and for a label that training never met.
func (l *labels) code(v value.Value) float64 {
	var code float64
	var known bool
	if v.Type().IsString() {
		code, known = l.texts[v.Str()]
		if !known && len(l.numbers) > 0 { // an id is text, even if training read it as a number
			n, isNumber := parseNumber(v.Str())
			code, known = l.numbers[n]
			known = known && isNumber
		}
	} else if !v.IsNull() {
		code, known = l.numbers[numberOfValue(v)]
	}
	if !known {
		return math.NaN()
	}
	return code
}

// keepsNumbers reports whether no number that is given could mean a label with another code.
func (l *labels) keepsNumbers() bool {
	for n, code := range l.numbers {
		if n != numberOf(code) {
			return false
		}
	}
	return l.numeral == ""
}

// labelling is what a file tells of one feature's labels.
type labelling struct {
	lists  []*labels // those that may be its own
	unsure bool      // there are several, or it may have none
}

var errUnsure = errors.New("the file does not tell which list of pandas_categorical, if any, is this feature's: " +
	"train with unordered category columns, and leave categorical_feature at its default")

// Coder returns what turns values of a type into a feature's category codes, or nil if they go in as numbers.
func (m *Model) Coder(feature int, t value.Type) (func(value.Value) float64, error) {
	of := m.labellings[feature]
	switch {
	case t == value.Null:
		return nil, nil
	case !t.IsString():
		return of.numberCoder()
	case !m.splitsOn(feature):
		return func(value.Value) float64 { return math.NaN() }, nil
	case of.lists == nil:
		return nil, errors.New("the model has no labels for it, so it needs a number; " +
			"to give text, train on a pandas category column")
	case len(of.lists) > 1:
		return nil, errUnsure
	}
	return of.lists[0].code, nil
}

func (of labelling) numberCoder() (func(value.Value) float64, error) {
	if len(of.lists) == 1 && !of.unsure {
		if l := of.lists[0]; len(l.numbers) > 0 {
			return l.code, nil
		} else if l.numeral != "" {
			return nil, fmt.Errorf("its labels are text, such as %.40q: give text, as concat(x) does", l.numeral)
		}
	}
	for _, l := range of.lists {
		if !l.keepsNumbers() {
			return nil, errUnsure
		}
	}
	return nil, nil
}

func (m *Model) splitsOn(feature int) bool {
	for i := range m.columns {
		if m.columns[i].feature == feature {
			return true
		}
	}
	return false
}
