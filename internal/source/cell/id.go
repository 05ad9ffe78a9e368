package cell

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

var (
	errNotID       = errors.New("is not an id, which is text or a whole number")
	errSpreadsheet = errors.New("is an id that a spreadsheet has rounded; export the column again as text")
	errInexact     = errors.New("is an id in a float too large to be exact, so its last digits may be lost; " +
		"export the column again as whole numbers or text")
)

// ID reads a cell as an id, which is empty if the cell is. With asInt it must be
// a whole number, and is written as one.
func (p *Parser) ID(c *Cell, asInt bool) (string, error) {
	switch {
	case c.IsEmpty():
		return "", nil
	case c.Kind == Typed && rounded(c.Text):
		return "", errSpreadsheet
	case !p.Lenient && inexact(c):
		return "", errInexact
	case asInt || c.Kind == Int:
		n, err := p.intValue(c)
		if err != nil || n.IsNull() {
			return "", err
		}
		p.bytes = strconv.AppendInt(p.bytes[:0], n.Int(), 10)
		if string(p.bytes) == c.Text {
			return c.Text, nil
		}
		return p.ids.Of(p.bytes), nil
	case c.Kind == Typed:
		return c.Text, nil
	case c.Kind == String && !utf8.ValidString(c.Text):
		return "", errNotUTF8
	case c.Kind == String || c.Kind == Time || c.Kind == Bool:
		return strings.TrimSpace(c.String()), nil
	case c.Kind == Float && c.Float == math.Trunc(c.Float) && !math.IsInf(c.Float, 0):
		return strconv.FormatFloat(c.Float, 'f', 0, 64), nil
	case c.Kind == Number:
		if digits, ok := whole(c.Text); ok {
			return digits, nil
		}
	}
	return "", errNotID
}

// rounded recognises 1.2E+11, as spreadsheets show twelve digits or more.
func rounded(text string) bool {
	n := len(text)
	if n < 5 || text[n-4:n-2] != "E+" || !isDigits(text[:1]) {
		return false
	}
	fraction := text[1 : n-4]
	if fraction != "" {
		if fraction[0] != '.' && fraction[0] != ',' || !isDigits(fraction[1:]) {
			return false
		}
		fraction = fraction[1:]
	}
	exponent, err := strconv.Atoi(text[n-2:])
	return err == nil && exponent >= 11 && len(fraction) < exponent
}

// floatText is a float as programs print it.
var floatText = regexp.MustCompile(`^-?\d+(\.0|\.\d+[eE]\+?\d+|[eE]\+\d+)$`)

// inexact reports whether a cell is a float so large that other whole numbers round to it.
func inexact(c *Cell) bool {
	switch {
	case c.Kind == Float:
		return math.Abs(c.Float) >= 1<<53 || c.Narrow && math.Abs(c.Float) >= 1<<24
	case c.Kind != Number && c.Kind != Typed, strings.IndexByte(c.Text, '.') < 0 && strings.IndexByte(c.Text, '+') < 0:
		return false
	case len(c.Text) < 16 && !strings.ContainsAny(c.Text, "eE"), !floatText.MatchString(c.Text):
		return false
	}
	f, _ := strconv.ParseFloat(c.Text, 64) // infinite if out of range
	return math.Abs(f) >= 1<<53
}

// IntID writes an id as a table whose key is declared int holds it. What is no whole number stays as it is.
func IntID(id string) string {
	if isDigits(id) && id[0] != '0' {
		return id
	}
	if plain, err := new(Parser).ID(&Cell{Kind: String, Text: id}, true); err == nil && plain != "" {
		return plain
	}
	return id
}

// JoinID makes the id of a key of several columns. So that no two keys share one, a backslash
// goes before each colon and backslash in all parts but the last.
func (p *Parser) JoinID(parts []string) string {
	last := len(parts) - 1
	p.bytes = p.bytes[:0]
	for _, part := range parts[:last] {
		for i := range len(part) {
			if part[i] == ':' || part[i] == '\\' {
				p.bytes = append(p.bytes, '\\')
			}
			p.bytes = append(p.bytes, part[i])
		}
		p.bytes = append(p.bytes, ':')
	}
	p.bytes = append(p.bytes, parts[last]...)
	return p.ids.Of(p.bytes)
}

// SplitID undoes JoinID for a key of n columns. The parts that the id lacks are empty.
func SplitID(id string, n int) []string {
	parts, at := make([]string, n), 0
	for i := range n - 1 {
		var part []byte
		for ; at < len(id) && id[at] != ':'; at++ {
			if id[at] == '\\' && at+1 < len(id) {
				at++
			}
			part = append(part, id[at])
		}
		parts[i], at = string(part), min(at+1, len(id))
	}
	parts[n-1] = id[at:]
	return parts
}
