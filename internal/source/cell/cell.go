// Package cell turns what a file holds in one place into an id, a score, a vector
// or a value of a field's type. No cell is read by looking at another row.
package cell

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/trawl/trawl/internal/base/value"
)

// Kind is how a format holds a value.
type Kind uint8

// The kinds.
const (
	Absent Kind = iota // the row does not mention the column
	Null
	Typed  // Text, from a CSV file, where it may stand for anything
	String // Text, from a format that has other kinds too
	Number // Text, with a decimal point and no grouping
	Array  // Text, in valid JSON
	Object // Text, in valid JSON
	Bool   // Int, 0 or 1
	Int    // Int
	Time   // Int, in microseconds
	Float  // Float
	List   // Items
)

// Cell is one value as its file holds it.
type Cell struct {
	Kind    Kind
	Narrow  bool // Float was a float32
	Escaped bool // a backslash in Text was escaped, so it is no word for null
	Text    string
	Int     int64
	Float   float64
	Items   []Cell
}

// IsText reports whether the cell is text that may need parsing.
func (c *Cell) IsText() bool { return c.Kind == Typed || c.Kind == String }

// IsEmpty reports whether the cell is null to any type but a string.
func (c *Cell) IsEmpty() bool {
	return c.Kind <= Null || (c.Kind == String && strings.TrimSpace(c.Text) == "") ||
		(c.Kind == Float && math.IsNaN(c.Float))
}

// String writes the cell as text.
func (c *Cell) String() string {
	switch c.Kind {
	case Bool:
		return strconv.FormatBool(c.Int != 0)
	case Int:
		return strconv.FormatInt(c.Int, 10)
	case Time:
		return strings.Trim(value.OfTime(c.Int).String(), `"`)
	case Float:
		return strconv.FormatFloat(c.float(), 'f', -1, 64)
	case List:
		items := make([]string, len(c.Items))
		for i := range c.Items {
			items[i] = c.Items[i].String()
		}
		return "[" + strings.Join(items, ", ") + "]"
	}
	return c.Text
}

// float returns a Float. A float32 stands for the shortest decimal that gives it, so 19.99 is 19.99.
func (c *Cell) float() float64 {
	if !c.Narrow || c.Float == math.Trunc(c.Float) {
		return c.Float
	}
	var digits [32]byte
	f, _ := strconv.ParseFloat(string(strconv.AppendFloat(digits[:0], c.Float, 'e', -1, 32)), 64) // cannot fail
	return f
}

// Quote shows users' text in a message: escaped, and cut short.
func Quote(text string) string {
	const longest = 80
	if utf8.RuneCountInString(text) > longest {
		text = string([]rune(text[:min(len(text), 4*longest)])[:longest]) + "…"
	}
	return strconv.Quote(text)
}

// Ambiguous is the error for what could be read two ways. It names the setting
// that settles it, and is never a row to skip.
type Ambiguous string

func (a Ambiguous) Error() string { return string(a) }

// IsAmbiguous reports whether err is or wraps an Ambiguous.
func IsAmbiguous(err error) bool {
	_, ok := errors.AsType[Ambiguous](err)
	return ok
}

// Each error goes on from the cell's text in a message.
var (
	errNotString = errors.New("is not a string")
	errNotUTF8   = errors.New("is not UTF-8 text")
	errNotBool   = errors.New("is not a bool, such as true, no or 1")
	errNotScore  = errors.New("is neither a number nor a time")
)

// Parser reads cells. What it returns borrows from the cell and from the parser,
// until Reset.
type Parser struct {
	Decimal, DateOrder, TimeUnit string   // the table's settings
	TimeFormat                   string   // likewise
	NullValues                   []string // likewise
	FormatsScore                 bool     // TimeFormat is meant for the score, as no field is a time
	Lenient                      bool     // numbers that may not be what they seem are taken as they are
	Dimensions                   int      // limits.dimensions
	Semicolons                   bool     // in a file separated by them, 1.234 may be a whole number

	clock   int    // the clock layout to try first
	bytes   []byte // of the id being written
	ids     Texts
	strings []string
	ints    []int64
	floats  []float64
	vector  []float32
}

// Reset lets the parser reuse its memory.
func (p *Parser) Reset() {
	p.strings = p.strings[:0]
	p.ints = p.ints[:0]
	p.floats = p.floats[:0]
}

// OrNull returns a null cell in place of one of the table's words for null.
func (p *Parser) OrNull(c *Cell) *Cell {
	if p.NullValues != nil && c.Kind > Null && c.Kind != List && !c.Escaped &&
		slices.Contains(p.NullValues, strings.TrimSpace(c.String())) {
		return &null
	}
	return c
}

var null = Cell{Kind: Null}

// Value reads a cell as a value of type t. Split separates the elements of a list.
func (p *Parser) Value(c *Cell, t value.Type, split string) (value.Value, error) {
	if t.IsString() {
		return stringValue(c, t)
	}
	if c.IsEmpty() {
		return value.Value{}, nil
	}
	switch t {
	case value.Bool:
		return p.boolValue(c)
	case value.Int:
		return p.intValue(c)
	case value.Float:
		return p.floatValue(c)
	case value.Time:
		return p.timeValue(c)
	}
	return p.listValue(c, t, split)
}

// stringValue keeps a string exactly, as it may name an id. Text is prose, so its
// spaces and accents are made plain.
func stringValue(c *Cell, t value.Type) (value.Value, error) {
	switch {
	case c.Kind != String && c.IsEmpty():
		return value.Value{}, nil
	case c.Kind == Array || c.Kind == Object || c.Kind == List:
		return value.Value{}, errNotString
	case c.Kind == String && !utf8.ValidString(c.Text):
		return value.Value{}, errNotUTF8
	case t == value.Text:
		return value.OfString(value.PlainText(c.String())), nil
	}
	return value.OfString(c.String()), nil
}

// boolWords are pairs of false and true, with those that spreadsheets save in other languages.
var boolWords = strings.Fields("false true no yes f t n y falsch wahr faux vrai falso verdadero falso verdadeiro " +
	"falso vero onwaar waar falskt sant falsk sand usann sann epätosi tosi fałsz prawda nepravda pravda hamis igaz " +
	"ложь истина")

func (p *Parser) boolValue(c *Cell) (value.Value, error) {
	if c.Kind == Bool {
		return value.OfBool(c.Int != 0), nil
	}
	if text := strings.TrimSpace(c.Text); c.IsText() && !isDigits(text) {
		for i, word := range boolWords {
			if strings.EqualFold(text, word) {
				return value.OfBool(i%2 == 1), nil
			}
		}
	}
	n, err := p.intValue(c)
	if err != nil || n.IsNull() || (n.Int() != 0 && n.Int() != 1) {
		return value.Value{}, errNotBool
	}
	return value.OfBool(n.Int() == 1), nil
}

// Score reads a cell as a finite float, or null. A time gives its seconds, and timed is then true.
// Declared is the type of a field of the same column, if there is one.
func (p *Parser) Score(c *Cell, declared value.Type) (v value.Value, timed bool, err error) {
	if c.IsEmpty() {
		return value.Value{}, false, nil
	}
	if p.FormatsScore {
		if t, fits := p.formatted(c); fits {
			return value.OfFloat(t.Float()), true, nil
		}
	}
	if declared != value.Time && c.Kind != Time && strings.IndexByte(c.Text, ':') < 0 {
		v, err := p.floatValue(c)
		if err == nil && v.IsNull() {
			err = errNotFinite
		}
		if !errors.Is(err, errNotNumber) {
			return v, false, err
		}
	}
	v, err = p.timeValue(c)
	if errors.Is(err, errNotTime) {
		err = errNotScore
	}
	if err != nil || v.IsNull() {
		return value.Value{}, false, err
	}
	return value.OfFloat(v.Float()), true, nil
}
