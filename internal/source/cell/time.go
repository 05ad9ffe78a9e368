package cell

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/trawl/trawl/internal/base/value"
)

var (
	errNotTime   = errors.New("is not a time, such as 2011-12-25 or 2011-12-25T13:45:00Z; other forms need a time_format")
	errTimeRange = errors.New("is too far from 1970 to be a time")
)

func (p *Parser) timeValue(c *Cell) (value.Value, error) {
	if c.Kind == Time {
		return value.OfTime(c.Int), nil
	}
	if p.TimeFormat != "" {
		return p.formattedTime(c)
	}
	return p.usualTime(c)
}

func (p *Parser) usualTime(c *Cell) (value.Value, error) {
	if c.IsText() && !isDigits(c.Text) {
		micros, err := p.parseTime(strings.TrimSpace(c.Text))
		if err == nil {
			return value.OfTime(micros), nil
		}
		if !errors.Is(err, errNotTime) {
			return value.Value{}, err
		}
	}
	return p.countedTime(c)
}

// countedTime reads a bare number as time units since 1970.
func (p *Parser) countedTime(c *Cell) (value.Value, error) {
	const endOfYear3000 = 32535216000
	v, err := p.floatValue(c)
	if errors.Is(err, errNotNumber) {
		err = errNotTime
	}
	if err != nil || v.IsNull() {
		return value.Value{}, err
	}
	count, unit := v.Float(), 1e6
	switch {
	case p.TimeUnit == "ms":
		unit = 1e3
	case p.TimeUnit == "us":
		unit = 1
	case p.TimeUnit == "" && math.Abs(count) >= endOfYear3000:
		return value.Value{}, Ambiguous(
			"is past the year 3000 if it counts seconds; set the table's time_unit to s, ms or us, " +
				"or the table's time_format to a pattern such as %Y%m%d%H%M%S")
	case p.TimeUnit == "" && !p.Lenient:
		if err := notSeconds(count); err != nil {
			return value.Value{}, err
		}
	}
	if math.Abs(count*unit) >= math.MaxInt64 {
		return value.Value{}, errTimeRange
	}
	units, fraction := math.Modf(count)
	return value.OfTime(int64(units)*int64(unit) + int64(math.Round(fraction*unit))), nil
}

func (p *Parser) parseTime(text string) (int64, error) {
	// Programs mostly write RFC 3339, which the library reads several times faster than any other layout.
	if day := len(time.DateOnly); len(text) > day && text[day] == 'T' && text[len(text)-1] == 'Z' {
		if t, err := time.Parse(time.RFC3339, text); err == nil {
			return t.UnixMicro(), nil
		}
	}
	date, sinceMidnight := text, int64(0)
	if colon := strings.IndexByte(text, ':'); colon >= 0 {
		start := colon
		for start > 0 && isDigits(text[start-1:start]) {
			start--
		}
		var ok bool
		sinceMidnight, ok = p.parseClock(text[start:])
		if !ok {
			return 0, errNotTime
		}
		date = strings.TrimRight(text[:start], "Tt ,")
	}
	day, err := p.parseDate(date)
	if err != nil {
		return 0, err
	}
	const longestDay = 3 * 24 * 60 * 60 // with room for any zone
	if seconds := day.Unix(); max(seconds, -seconds) > math.MaxInt64/1_000_000-longestDay {
		return 0, errTimeRange
	}
	return day.UnixMicro() + sinceMidnight, nil
}

// clockLayouts name no zones: Go would read an unknown one as UTC.
var clockLayouts = func() (layouts []string) {
	for _, zone := range []string{"", "Z07:00", "Z0700", "Z07", " Z07:00", " Z0700", " Z07"} {
		for _, clock := range []string{"15:04:05", "15:04", "3:04:05 PM", "3:04 PM", "3:04:05PM", "3:04PM"} {
			layouts = append(layouts, clock+zone)
		}
	}
	return layouts
}()

// clockEpoch is the day on which time.Parse puts a clock with no date.
var clockEpoch = time.Date(0, 1, 1, 0, 0, 0, 0, time.UTC).UnixMicro()

// parseClock returns microseconds since midnight UTC.
func (p *Parser) parseClock(text string) (int64, bool) {
	text = strings.ToUpper(strings.ReplaceAll(text, "\u202f", " "))
	text = strings.TrimSuffix(strings.TrimSuffix(text, " UTC"), " GMT")
	for range clockLayouts {
		if t, err := time.Parse(clockLayouts[p.clock], text); err == nil {
			return t.UnixMicro() - clockEpoch, true
		}
		p.clock = (p.clock + 1) % len(clockLayouts)
	}
	return 0, false
}

var namedMonthLayouts = []string{
	"2 Jan 2006", "2 January 2006", "2-Jan-2006", "2-Jan-06", "Jan 2, 2006", "January 2, 2006", "Jan 2 2006",
	"January 2 2006", "Mon, 2 Jan 2006", "Monday, January 2, 2006", "Monday, 2 January 2006",
}

func (p *Parser) parseDate(text string) (time.Time, error) {
	parts, numbers, ok := splitDate(text)
	switch {
	case ok && len(parts[0]) >= 4:
		return calendarDay(numbers[0], numbers[1], numbers[2])
	case ok && len(parts[2]) == 4:
		return p.dayAndMonth(numbers[0], numbers[1], numbers[2])
	case ok && len(parts[2]) == 2 && p.DateOrder == "":
		return time.Time{}, Ambiguous(
			"has a two-digit year, so its order is unclear; set the table's date_order to dmy or mdy")
	case ok && len(parts[2]) == 2:
		return p.dayAndMonth(numbers[0], numbers[1], 1969+(numbers[2]+31)%100) // 69 to 68, as in POSIX
	case strings.ContainsAny(text, "JFMASONDjfmasond"):
		for _, layout := range namedMonthLayouts {
			if t, err := time.Parse(layout, text); err == nil {
				return t, nil
			}
		}
	}
	return time.Time{}, errNotTime
}

// splitDate finds three numbers with one kind of mark between them. The first may be negative.
func splitDate(text string) (parts [3]string, numbers [3]int, ok bool) {
	end := 1
	for end < len(text) && isDigits(text[end:end+1]) {
		end++
	}
	if end >= len(text) || (text[end] != '-' && text[end] != '/' && text[end] != '.') {
		return parts, numbers, false
	}
	parts[0] = text[:end]
	parts[1], parts[2], _ = strings.Cut(text[end+1:], text[end:end+1])
	for i, part := range parts {
		if len(part) > 7 || !isDigits(strings.TrimPrefix(part, "-")) || (i > 0 && part[0] == '-') {
			return parts, numbers, false
		}
		numbers[i], _ = strconv.Atoi(part) // checked just above
	}
	return parts, numbers, true
}

func (p *Parser) dayAndMonth(first, second, year int) (time.Time, error) {
	dayFirst, dayErr := calendarDay(year, second, first)
	monthFirst, monthErr := calendarDay(year, first, second)
	switch {
	case dayErr == nil && monthErr == nil && first != second && p.DateOrder == "":
		return time.Time{}, Ambiguous(fmt.Sprintf("could be %s or %s; set the table's date_order to dmy or mdy",
			dayFirst.Format("2 January"), monthFirst.Format("2 January")))
	case dayErr == nil && p.DateOrder != "mdy":
		return dayFirst, nil
	case monthErr == nil && p.DateOrder != "dmy":
		return monthFirst, nil
	case dayErr == nil || monthErr == nil:
		return time.Time{}, fmt.Errorf("is not a date under date_order %s", p.DateOrder)
	}
	return time.Time{}, errNotTime
}

func calendarDay(year, month, day int) (time.Time, error) {
	t := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	if _, m, d := t.Date(); int(m) != month || d != day {
		return time.Time{}, errNotTime
	}
	return t, nil
}
