package cell

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/base/value"
)

var errNotList = errors.New("is not a list")

// listValue leaves out null elements, which a list cannot hold.
func (p *Parser) listValue(c *Cell, t value.Type, split string) (value.Value, error) {
	if len(c.Text) > 2*longList {
		p.makeRoom(t, strings.Count(c.Text, ",")+1)
	}
	defer p.leaveLongLists()
	strs := len(p.strings)
	ints := len(p.ints)
	floats := len(p.floats)
	err := p.elements(c, t, split, func(element Cell) error {
		v, err := p.Value(&element, t.Element(), "")
		switch v.Type() {
		case value.String:
			p.strings = append(p.strings, v.Str())
		case value.Int:
			p.ints = append(p.ints, v.Int())
		case value.Float:
			p.floats = append(p.floats, v.Float())
		}
		return inElement(&element, err)
	})
	switch {
	case err != nil:
		return value.Value{}, err
	case t == value.Strings:
		return value.OfStrings(p.strings[strs:]), nil
	case t == value.Ints:
		return value.OfInts(p.ints[ints:]), nil
	}
	return value.OfFloats(p.floats[floats:]), nil
}

// A list of more than longList elements keeps the memory that it was read into, which may be 8 times its text.
const longList = 1 << 14

func (p *Parser) makeRoom(t value.Type, elements int) {
	switch t {
	case value.Strings:
		p.strings = slices.Grow(p.strings, elements)
	case value.Ints:
		p.ints = slices.Grow(p.ints, elements)
	default:
		p.floats = slices.Grow(p.floats, elements)
	}
}

func (p *Parser) leaveLongLists() {
	if max(cap(p.strings), cap(p.ints), cap(p.floats)) > longList {
		p.strings, p.ints, p.floats = nil, nil, nil
	}
}

// Own is Clone for a value from a Parser.
func Own(v value.Value) value.Value {
	if v.Len() <= longList {
		return v.Clone()
	}
	for i, s := range v.Strings() {
		v.Strings()[i] = strings.Clone(s)
	}
	return v
}

func inElement(element *Cell, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("holds %s, which %w", Quote(element.String()), err)
}

// Vector reads a cell as finite numbers, or nil if it is empty. The result is valid
// until the next call.
func (p *Parser) Vector(c *Cell) ([]float32, error) {
	if c.IsEmpty() {
		return nil, nil
	}
	p.vector = p.vector[:0]
	err := p.elements(c, value.Floats, "", func(element Cell) error {
		if len(p.vector) == p.Dimensions {
			return limits.Exceeded("is a vector whose length", "dimensions", p.Dimensions)
		}
		f, err := p.float32Of(&element)
		p.vector = append(p.vector, f)
		return inElement(&element, err)
	})
	if err == nil && len(p.vector) == 0 {
		err = errors.New("is a vector with no numbers")
	}
	return p.vector, err
}

func (p *Parser) float32Of(c *Cell) (float32, error) {
	f := c.Float
	if c.Kind == Number {
		var err error // parsing as float64 first would round twice
		f, err = strconv.ParseFloat(c.Text, 32)
		if err != nil && !math.IsInf(f, 0) {
			return 0, errNotNumber
		}
	} else if c.Kind != Float {
		v, err := p.floatValue(c)
		if err != nil || v.IsNull() {
			return 0, errNotNumber
		}
		f = v.Float()
	}
	if math.IsNaN(f) || math.Abs(f) > math.MaxFloat32 {
		return 0, errNotFinite
	}
	return float32(f), nil
}

// elements visits the elements of a list of type t. A lone value is a list of one.
func (p *Parser) elements(c *Cell, t value.Type, split string, visit func(Cell) error) error {
	text := strings.TrimSpace(c.Text)
	switch {
	case c.Kind == Object:
		return errNotList
	case c.Kind == List:
		for i := range c.Items {
			if err := visit(c.Items[i]); err != nil {
				return err
			}
		}
		return nil
	case c.Kind == Array, (t == value.Strings || split != "") && IsJSONArray(text):
		return Members(text, func(_ string, element Cell) error { return visit(element) })
	case !c.IsText():
		return visit(*c)
	case c.Kind == String && t == value.Strings && split == "":
		return visit(*c) // its format has arrays, so a comma here is only a comma
	case split != "":
		return pieces(text, split, visit)
	case t == value.Strings:
		return stringElements(text, visit)
	}
	return p.numberElements(text, visit)
}

// IsJSONArray reports whether text is an array in valid JSON.
func IsJSONArray(text string) bool { return strings.HasPrefix(text, "[") && json.Valid([]byte(text)) }

func pieces(text, split string, visit func(Cell) error) error {
	for piece := range strings.SplitSeq(text, split) {
		piece = strings.TrimSpace(piece)
		if piece != "" {
			if err := visit(Cell{Kind: Typed, Text: piece}); err != nil {
				return err
			}
		}
	}
	return nil
}

// unbracket takes off the brackets of JSON and Python, or the braces of PostgreSQL.
func unbracket(text string) (string, bool) {
	if n := len(text); n >= 2 && (text[0] == '[' && text[n-1] == ']' || text[0] == '{' && text[n-1] == '}') {
		return strings.TrimSpace(text[1 : n-1]), true
	}
	return text, false
}

var (
	stringElement = regexp.MustCompile(`^(?s:'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)"|([^,]*))[\s,]*`)
	unescape      = strings.NewReplacer(`\\`, `\`, `\'`, `'`, `\"`, `"`, `\n`, "\n", `\t`, "\t")
)

// stringElements reads a,b and [a b], and the quoted lists of Python and PostgreSQL.
// A bare space separates nothing: New York is one element.
func stringElements(text string, visit func(Cell) error) error {
	text, bracketed := unbracket(text)
	if !bracketed {
		return pieces(text, ",", visit)
	}
	if !strings.ContainsAny(text, `,'"`) {
		return pieces(text, " ", visit)
	}
	for text != "" {
		match := stringElement.FindStringSubmatch(text)
		text = text[len(match[0]):]
		if element := unescape.Replace(match[1]+match[2]) + strings.TrimSpace(match[3]); element != "" {
			if err := visit(Cell{Kind: Typed, Text: element}); err != nil {
				return err
			}
		}
	}
	return nil
}

// numberElements splits at commas if there are any, and else at spaces.
func (p *Parser) numberElements(text string, visit func(Cell) error) error {
	text, _ = unbracket(text)
	commas := strings.Contains(text, ",")
	decimalCommas := commas && p.Decimal == "," && strings.Contains(text, " ") && !strings.Contains(text, ", ")
	parts := strings.FieldsSeq(text)
	if commas && !decimalCommas {
		parts = strings.SplitSeq(text, ",")
	}
	for part := range parts {
		element := Cell{Kind: Number, Text: strings.TrimSpace(part)}
		if decimalCommas {
			element.Kind = Typed
		} else if p.Decimal == "" && strings.Contains(element.Text, " ") {
			return Ambiguous(`has both commas and spaces between numbers; if the commas are decimal marks, ` +
				`set the table's decimal to ","`)
		}
		if err := visit(element); err != nil {
			return err
		}
	}
	return nil
}
