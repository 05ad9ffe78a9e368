package value

import (
	"encoding/json"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/trawl/trawl/internal/base/fault"
)

// Of makes a value from a Go or JSON one. In a list, nulls are dropped, ints
// beside floats become floats, and numbers beside strings become ids.
func Of(x any) (Value, error) {
	switch x := x.(type) {
	case nil:
		return Value{}, nil
	case Value:
		return x, nil
	case json.Number:
		return ofNumber(string(x))
	case time.Time:
		return OfTime(x.UnixMicro()), nil
	case []string:
		return OfStrings(x), nil
	case []int64:
		return OfInts(x), nil
	case []any:
		return ofElements(len(x), func(i int) any { return x[i] })
	}
	switch r := reflect.ValueOf(x); {
	case r.Kind() == reflect.String:
		return OfString(r.String()), nil
	case r.Kind() == reflect.Bool:
		return OfBool(r.Bool()), nil
	case r.CanInt():
		return OfInt(r.Int()), nil
	case r.CanUint():
		return ofNumber(strconv.FormatUint(r.Uint(), 10))
	case r.CanFloat():
		if f := r.Float(); math.IsNaN(f) || math.IsInf(f, 0) {
			return Value{}, fault.Bad("%v is not a finite number", f)
		}
		return OfFloat(r.Float()), nil
	case r.Kind() == reflect.Slice || r.Kind() == reflect.Array:
		return ofElements(r.Len(), func(i int) any { return r.Index(i).Interface() })
	case r.Kind() == reflect.Map:
		return Value{}, fault.Bad("an object is not a value; give a bool, a number, a string or a list")
	}
	return Value{}, fault.Bad("a %T is not a value; give a bool, a number, a string, a time or a list", x)
}

func ofNumber(text string) (Value, error) {
	if digits := strings.TrimPrefix(text, "-"); digits != "" && strings.Trim(digits, "0123456789") == "" {
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return OfInt(n), nil
		}
		return OfString(text), nil // an id, which a float would round
	}
	if f, err := strconv.ParseFloat(text, 64); err == nil && !math.IsNaN(f) && !math.IsInf(f, 0) {
		return OfFloat(f), nil
	}
	return Value{}, fault.Bad("%.40s is not a finite number", text)
}

func ofElements(n int, at func(int) any) (Value, error) {
	elements, list := make([]Value, 0, n), Empty
	for i := range n {
		v, err := Of(at(i))
		switch {
		case err != nil:
			return Value{}, fault.Bad("element %d: %v", i+1, err)
		case v.typ == Null:
			continue
		case v.typ == Bool || v.typ.IsList():
			return Value{}, fault.Bad("element %d is %s; a list holds strings or numbers", i+1, v.describe())
		case v.typ == String || list == Strings:
			list = Strings
		case v.typ == Int && list != Floats:
			list = Ints
		default:
			list = Floats
		}
		elements = append(elements, v)
	}
	for i, v := range elements {
		// The score in [score, id] need not be whole.
		if f := v.Float(); list == Strings && v.typ == Float && f != math.Trunc(f) {
			elements[i] = OfString(v.String())
		}
	}
	return convertList(list, len(elements), func(i int) Value { return elements[i] })
}

func convertList(t Type, n int, at func(int) Value) (Value, error) {
	switch t {
	case Strings:
		return convertEach(t, n, at, Value.Str)
	case Ints:
		return convertEach(t, n, at, Value.Int)
	case Floats:
		return convertEach(t, n, at, Value.Float)
	}
	return EmptyList(), nil
}

func convertEach[T any](t Type, n int, at func(int) Value, get func(Value) T) (Value, error) {
	list := make([]T, n)
	for i := range list {
		v, err := at(i).Convert(t.Element())
		if err != nil {
			return Value{}, fault.Bad("in a list of %s, %v", t, err)
		}
		list[i] = get(v)
	}
	return ofList(t, list), nil
}

// Convert gives the value as a declared type, or an error where that would lose
// something. Null stays null, and a single value becomes a list of one.
func (v Value) Convert(t Type) (Value, error) {
	if v.typ == Null || v.typ == t {
		return v, nil
	}
	var out Value
	switch t {
	case Strings, Ints, Floats:
		return convertList(t, v.Len(), v.At)
	case String, Text:
		if id, ok := v.ID(); ok {
			out = OfString(id)
		}
	case Bool:
		if s := v.Str(); s == "true" || s == "false" {
			out = OfBool(s == "true")
		}
	case Int:
		out = v.number().toInt()
	case Float:
		out = v.number().toFloat()
	case Time:
		out = v.toTime()
	}
	if out.IsNull() {
		return out, fault.Bad("%s cannot be read as %s%s", v.describe(), t, conversionHints[t])
	}
	return out, nil
}

var conversionHints = map[Type]string{
	Int:    ", which is a whole number of up to 64 bits",
	Float:  " without loss",
	String: "; put it in quotes",
	Time:   "; give RFC 3339, a date such as 2011-12-01, or seconds since 1970",
}

// ID gives a string as it is, and an int or a whole float in decimal. A float
// past 2^53 is no id, as its last digits are already lost.
func (v Value) ID() (string, bool) {
	if v.typ == String {
		return v.Str(), true
	}
	if n := v.toInt(); n.typ == Int && v.typ != Time {
		return strconv.FormatInt(n.Int(), 10), true
	}
	return "", false
}

// number reads a string as a number, giving null if it is none.
func (v Value) number() Value {
	if v.typ == String {
		v, _ = ofNumber(v.Str())
	}
	return v
}

func (v Value) toInt() Value {
	if v.typ == Int {
		return v
	}
	if f := v.Float(); v.typ.IsNumber() && f == math.Trunc(f) && math.Abs(f) <= 1<<53 {
		return OfInt(int64(f))
	}
	return Value{}
}

func (v Value) toFloat() Value {
	f := v.Float()
	if !v.typ.IsNumber() || v.typ == Int && (f >= 1<<63 || int64(f) != v.Int()) {
		return Value{}
	}
	return OfFloat(f)
}

var timeLayouts = []string{time.RFC3339, time.DateOnly, "2006-01-02T15:04:05", time.DateTime, "2006-01-02 15:04:05Z07:00"}

// The seconds of the years 0 to 9999, which RFC 3339 can write. Milliseconds
// given by mistake fall outside.
const firstSecond, lastSecond = -62167219200, 253402300799

func (v Value) toTime() Value {
	if n := v.number(); n.typ.IsNumber() {
		if n.Float() < firstSecond || n.Float() > lastSecond {
			return Value{}
		}
		whole, fraction := math.Modf(n.Float())
		return OfTime(int64(whole)*1e6 + int64(math.Round(fraction*1e6)))
	}
	for _, layout := range timeLayouts {
		if t, err := time.Parse(layout, v.Str()); err == nil {
			return OfTime(t.UnixMicro())
		}
	}
	return Value{}
}

// describe shows the value, shortened, with its type.
func (v Value) describe() string {
	const longest = 60
	if v.typ.IsList() {
		return "a list"
	}
	text := v.String()
	if len(text) > longest {
		text = strings.ToValidUTF8(text[:longest], "") + "…"
	}
	return "the " + v.typ.String() + " " + text
}
