package cell

import (
	"fmt"
	"math"
	"regexp"
	"strings"
	"time"

	"github.com/itchyny/timefmt-go"

	"github.com/trawl/trawl/internal/base/value"
)

// notSeconds refuses a bare number that more likely stands for a date than for a moment around 1970.
func notSeconds(count float64) error {
	const firstDay, lastDay = 10959, 73050 // the years 1930 to 2099, in a spreadsheet
	const advice = "; set the table's time_format to %s, or the table's time_unit to s if it does count seconds"
	if count >= firstDay && count < lastDay+1 {
		return Ambiguous(fmt.Sprintf("looks like a spreadsheet's day number"+advice, "excel"))
	}
	if count >= 1900 && count < 2101 && count != math.Trunc(count) {
		return Ambiguous(fmt.Sprintf("looks like a year and a month"+advice, "%Y.%m"))
	}
	if count < 1000 || count >= 1e8 || count != math.Trunc(count) {
		return nil
	}
	for _, format := range [...]string{"%Y", "%Y%m", "%Y%m%d", "%y%m%d", "%d%m%Y", "%m%d%Y", "%Y%j"} {
		digits := len(timefmt.Format(time.Unix(0, 0), format))
		t, fits := parseFormatted(fmt.Sprintf("%0*d", digits, int(count)), format)
		if fits && t.Year() >= 1900 && t.Year() <= 2100 && count >= math.Pow10(digits-2) {
			return Ambiguous(fmt.Sprintf("looks like a date"+advice, format))
		}
	}
	return nil
}

// standardTime is how Trawl itself writes a time, as in an export.
var standardTime = regexp.MustCompile(`^-?\d{4,}-\d\d-\d\dT\d\d:\d\d:[\d.]+Z$`)

// formattedTime reads a time under a time_format. One that is written otherwise must leave no doubt.
func (p *Parser) formattedTime(c *Cell) (value.Value, error) {
	if c.Kind == String && standardTime.MatchString(c.Text) {
		return p.usualTime(c)
	}
	if t, fits := p.formatted(c); fits {
		return t, nil
	}
	_, notNumber := p.floatValue(c)
	if p.TimeUnit != "" || notNumber != nil && c.IsText() && isoDate.MatchString(c.Text) {
		if t, err := p.usualTime(c); err == nil {
			return t, nil
		}
	}
	return value.Value{}, fmt.Errorf("is not a time under time_format %s", p.TimeFormat)
}

var isoDate = regexp.MustCompile(`^\s*\d{4}-\d\d-\d\d`)

func (p *Parser) formatted(c *Cell) (_ value.Value, fits bool) {
	if p.TimeFormat == "excel" {
		return p.dayNumber(c)
	}
	text := strings.TrimSpace(c.String())
	if c.Kind == Number || c.Kind == Typed { // a data frame writes 20240305.0 once the column has a gap
		if digits, float := strings.CutSuffix(text, ".0"); float && isDigits(digits) {
			text = digits
		}
	}
	t, fits := parseFormatted(text, p.TimeFormat)
	return value.OfTime(t.UnixMicro()), fits
}

// parseFormatted is stricter than the library, which takes 30 February for 1 March, and 202435 for 20240305.
func parseFormatted(text, format string) (time.Time, bool) {
	t, err := timefmt.ParseInLocation(text, format, time.UTC)
	if err != nil {
		return t, false
	}
	written := timefmt.Format(t, format)
	if written == text || isDigits(text) {
		return t, written == text
	}
	// A day past the end of its month comes out as one of the first three of the next.
	_, _, day := t.Date()
	return t, day > 3 || sameNumbers(text, written)
}

var number = regexp.MustCompile(`\d+`)

// sameNumbers compares the numbers that two texts both have, but for padding with zeros.
func sameNumbers(a, b string) bool {
	x, y := number.FindAllString(a, -1), number.FindAllString(b, -1)
	for i := range min(len(x), len(y)) {
		if strings.Trim(x[i], "0") != strings.Trim(y[i], "0") {
			return false
		}
	}
	return true
}

// dayNumber reads a spreadsheet's count of days, to the millisecond. Those before March 1900 are
// refused, as spreadsheets disagree on them.
func (p *Parser) dayNumber(c *Cell) (_ value.Value, fits bool) {
	const march1900, year1970, year10000 = 61, 25569, 2958466
	plain := Parser{Decimal: p.Decimal}
	v, err := plain.floatValue(c)
	if err != nil || v.IsNull() || v.Float() < march1900 || v.Float() >= year10000 {
		return value.Value{}, false
	}
	return value.OfTime(1000 * int64(math.Round((v.Float()-year1970)*24*60*60*1000))), true
}
