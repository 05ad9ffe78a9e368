package cell

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"golang.org/x/text/width"

	"github.com/trawl/trawl/internal/base/value"
)

var (
	errNotNumber = errors.New("is not a number")
	errNotWhole  = errors.New("is not a whole number")
	errNotFinite = errors.New("is not a finite number")
	errIntRange  = errors.New("does not fit in a 64-bit int")
)

func (p *Parser) intValue(c *Cell) (value.Value, error) {
	switch c.Kind {
	case Int:
		return value.OfInt(c.Int), nil
	case Float:
		if c.Float != math.Trunc(c.Float) {
			return value.Value{}, errNotWhole
		}
		if c.Float < math.MinInt64 || c.Float >= math.MaxInt64 {
			return value.Value{}, errIntRange
		}
		return value.OfInt(int64(c.Float)), nil
	}
	text, err := p.numberText(c)
	if err != nil || isNaN(text) {
		return value.Value{}, err
	}
	digits, ok := whole(text)
	if !ok {
		return value.Value{}, errNotWhole
	}
	n, err := strconv.ParseInt(digits, 10, 64)
	if err != nil {
		return value.Value{}, errIntRange
	}
	return value.OfInt(n), nil
}

// floatValue reads NaN as null, which is what data frames mean by it.
func (p *Parser) floatValue(c *Cell) (value.Value, error) {
	f := c.float()
	if c.Kind == Int {
		f = float64(c.Int)
	} else if c.Kind != Float {
		text, err := p.numberText(c)
		if err != nil {
			return value.Value{}, err
		}
		f, err = strconv.ParseFloat(text, 64)
		if err != nil && !math.IsInf(f, 0) {
			return value.Value{}, errNotNumber
		}
	}
	switch {
	case math.IsNaN(f):
		return value.Value{}, nil
	case math.IsInf(f, 0):
		return value.Value{}, errNotFinite
	}
	return value.OfFloat(f), nil
}

func isNaN(text string) bool { return len(text) == 3 && strings.EqualFold(text, "nan") }

// numberText rewrites a number as people write it into the form that programs do.
func (p *Parser) numberText(c *Cell) (string, error) {
	if c.Kind == Number {
		return c.Text, nil
	}
	if !c.IsText() {
		return "", errNotNumber
	}
	text := strings.TrimSpace(c.Text)
	trustPoint := p.Decimal == "." || (p.Decimal == "" && !p.Semicolons)
	before, after, hasPoint := strings.Cut(strings.TrimPrefix(text, "-"), ".")
	if isDigits(before) && (!hasPoint || trustPoint && isDigits(after)) || isNaN(text) {
		return text, nil
	}
	text = plainSigns.Replace(width.Fold.String(text))
	withPoint, pointFits := ungroup(text, ".", ",")
	withComma, commaFits := ungroup(text, ",", ".")
	switch {
	case pointFits && commaFits && withPoint != withComma && p.Decimal == "" &&
		(!trustPoint || strings.Contains(text, ",")):
		return "", Ambiguous(fmt.Sprintf(`could be %s or %s; set the table's decimal to "." or ","`,
			withPoint, withComma))
	case pointFits && p.Decimal != ",":
		return withPoint, nil
	case commaFits && p.Decimal != ".":
		return withComma, nil
	case pointFits || commaFits:
		return "", fmt.Errorf("%w under decimal %q", errNotNumber, p.Decimal)
	}
	return "", errNotNumber
}

// plainSigns turns the typographic minus into ASCII, and the marks that can only
// group digits into a space.
var plainSigns = strings.NewReplacer("\u2212", "-", "\u00a0", " ", "\u202f", " ", "\u2009", " ", "'", " ",
	"\u2019", " ")

// ungroup reads text as having the given decimal mark and, perhaps, grouping mark.
func ungroup(text, decimal, grouping string) (string, bool) {
	sign, mantissa, exponent := splitNumber(text)
	if exponent != "" && !isDigits(trimSign(exponent[1:])) {
		return "", false
	}
	integer, fraction, _ := strings.Cut(mantissa, decimal)
	if strings.Contains(integer, " ") {
		grouping = " "
	}
	if first, rest, grouped := strings.Cut(integer, grouping); grouped {
		if first == "" || len(first) > 3 || first[0] == '0' || exponent != "" {
			return "", false
		}
		for group := range strings.SplitSeq(rest, grouping) {
			if len(group) != 3 {
				return "", false
			}
		}
		integer = strings.ReplaceAll(integer, grouping, "")
	}
	if !isDigits(integer + fraction) {
		return "", false
	}
	if fraction != "" {
		return sign + integer + "." + fraction + exponent, true
	}
	return sign + integer + exponent, true
}

// splitNumber leaves the e on the exponent, and drops a leading plus.
func splitNumber(text string) (sign, mantissa, exponent string) {
	if strings.HasPrefix(text, "-") {
		sign = "-"
	}
	mantissa = trimSign(text)
	if e := strings.IndexAny(mantissa, "eE"); e >= 0 {
		return sign, mantissa[:e], mantissa[e:]
	}
	return sign, mantissa, ""
}

func trimSign(text string) string {
	if text != "" && (text[0] == '-' || text[0] == '+') {
		return text[1:]
	}
	return text
}

// whole writes a number such as 3.0 or 1.5e3 as plain digits. It never goes through
// a float, so it is exact at any size.
func whole(text string) (string, bool) {
	const largestExponent = 1000
	if isDigits(strings.TrimPrefix(text, "-")) {
		return text, true
	}
	sign, mantissa, exponent := splitNumber(text)
	integer, fraction, _ := strings.Cut(mantissa, ".")
	fraction = strings.TrimRight(fraction, "0")
	shift := -len(fraction)
	if exponent != "" {
		n, err := strconv.Atoi(exponent[1:])
		if err != nil || n > largestExponent || n < -largestExponent {
			return "", false
		}
		shift += n
	}
	digits := strings.TrimLeft(integer+fraction, "0")
	switch {
	case digits == "":
		return "0", strings.Contains(mantissa, "0")
	case !isDigits(digits) || len(digits)-len(strings.TrimRight(digits, "0")) < -shift:
		return "", false
	case shift < 0:
		return sign + digits[:len(digits)+shift], true
	}
	return sign + digits + strings.Repeat("0", shift), true
}

func isDigits(text string) bool {
	for i := range len(text) {
		if text[i]-'0' > 9 {
			return false
		}
	}
	return text != ""
}
