package connect

import (
	"strconv"
	"time"

	"github.com/trawl/trawl/internal/source/cell"
)

const (
	day = 24 * time.Hour

	// The first and last microsecond of the years 1 to 9999, which also stand for the infinities.
	firstMicro, lastMicro = -62135596800_000000, 253402300799_999999
)

// units gives what each logical type of a time counts since 1970.
var units = map[string]time.Duration{
	"io.debezium.time.Date":                   day,
	"io.debezium.time.Timestamp":              time.Millisecond,
	"io.debezium.time.MicroTimestamp":         time.Microsecond,
	"io.debezium.time.NanoTimestamp":          time.Nanosecond,
	"org.apache.kafka.connect.data.Date":      day,
	"org.apache.kafka.connect.data.Timestamp": time.Millisecond,
}

// statedUnits are the values of a stream's time_units.
var statedUnits = map[string]time.Duration{
	"days": day, "s": time.Second, "ms": time.Millisecond, "us": time.Microsecond, "ns": time.Nanosecond,
}

const errNoUnit = cell.Ambiguous("may count days, seconds or any part of one, as the message has no schema to give its " +
	"unit; give the column's in stream.time_units, or set the connector's value.converter.schemas.enable to true")

// countedTime returns a number as it is, unless its schema says that it is a time or, with none, the table does.
func countedTime(c cell.Cell, schema *Schema, target Target, timeUnit string) (cell.Cell, error) {
	unit := statedUnits[timeUnit]
	if schema != nil {
		unit = units[schema.Name]
	}
	if unit == 0 && (schema != nil || target != Time) {
		return c, nil
	}
	count, whole := parseWhole(c.Text)
	if !whole {
		return c, nil
	}
	if unit == 0 {
		if unit = onlyUnit(count); unit == 0 {
			return cell.Cell{}, errNoUnit
		}
	}
	micros := toMicros(count, unit)
	if unit == day && target == Text {
		return cell.Cell{Kind: cell.String, Text: time.UnixMicro(micros).UTC().Format(time.DateOnly)}, nil
	}
	return cell.Cell{Kind: cell.Time, Int: micros}, nil
}

func parseWhole(text string) (int64, bool) {
	n, err := strconv.ParseInt(text, 10, 64)
	return n, err == nil
}

func toMicros(count int64, unit time.Duration) int64 {
	if isInfinite(count) {
		unit = day
	}
	if unit == time.Nanosecond {
		return time.Unix(0, count).UnixMicro()
	}
	switch each := unit.Microseconds(); {
	case count > lastMicro/each:
		return lastMicro
	case count < firstMicro/each:
		return firstMicro
	default:
		return count * each
	}
}

// isInfinite recognises what PostgreSQL's connector writes for the timestamps infinity and -infinity.
func isInfinite(count int64) bool {
	return count == 9223372036825200000 || count == -9223372036832400000
}

// onlyUnit returns the unit of a count that means the same in every unit which puts it in the years 1 to 9999, or else 0.
func onlyUnit(count int64) time.Duration {
	if count == 0 || count < firstMicro || count > lastMicro {
		return time.Nanosecond
	}
	return 0
}

// parseTime reads a ZonedTimestamp, and the forms of time.precision.mode=isostring.
func parseTime(text string) (micros int64, ok bool) {
	switch text {
	case "infinity":
		return lastMicro, true
	case "-infinity":
		return firstMicro, true
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02Z07:00"} {
		if t, err := time.Parse(layout, text); err == nil {
			return t.UnixMicro(), true
		}
	}
	return 0, false
}
