package config

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/source/spec"
	"github.com/trawl/trawl/internal/table"
)

const shortestCount, longestCount = time.Second, 3650 * 24 * time.Hour

// Count is the settings of one count.
type Count struct {
	Window   time.Duration `yaml:"window" doc:"How long an event counts, such as 1h or 7d."`
	HalfLife time.Duration `yaml:"half_life" doc:"How long it takes for an event to count half as much."`
	Sum      string        `yaml:"sum" doc:"An int or float field that each event adds. Default: each adds 1."`
	Where    string        `yaml:"where" doc:"An expression over an event's fields and id columns. Only events that pass it count."`
}

var leadingDays = regexp.MustCompile(`^(\d+(?:\.\d+)?)d`)

// daysAsHours respells a length of time such as 1d12h for time.ParseDuration.
func daysAsHours(length string) string {
	match := leadingDays.FindStringSubmatch(length)
	if match == nil {
		return length
	}
	days, _ := strconv.ParseFloat(match[1], 64) // the pattern has checked it
	return strconv.FormatFloat(24*days, 'f', -1, 64) + "h" + length[len(match[0]):]
}

// counts checks the table's counts against its declared fields, and then adds them to its schema.
func (t tableCheck) counts() error {
	switch {
	case !t.has("counts") && t.has("time"):
		return t.wrongf("time", "only a table with counts has this setting")
	case !t.has("counts"):
		return nil
	case len(t.Counts) == 0:
		return t.wrongf("counts", "must name at least one count")
	case t.Envelope() != "":
		return t.wrongf("counts", "a table with stream.envelope cannot have counts, "+
			"since each update or new snapshot of a database's row would be counted again")
	}
	for _, setting := range []string{"version", "duplicates", "ttl", "partition"} {
		if t.has(setting) {
			return t.wrongf(setting, "a table with counts adds up its events and drops what has run out, "+
				"so it has no %s", setting)
		}
	}
	if slices.Contains(t.Key, table.EventIDColumn) || t.Value == table.EventIDColumn {
		return t.wrongf("counts", "in a table with counts, the column _id names an event, not a key or entry")
	}
	counting := &table.Counting{Time: t.Time, Keep: t.Keep}
	for _, name := range inFileOrder(t.doc, t.path+".counts", t.Counts) {
		c := t.Counts[name]
		if err := t.count(name, c); err != nil {
			return err
		}
		counting.Counts = append(counting.Counts,
			table.Count{Name: name, Window: c.Window, HalfLife: c.HalfLife, Sum: c.Sum, Where: c.Where})
	}
	if _, ordered := t.Counts[t.Score]; ordered {
		counting.Order, t.Schema.Score = t.Score, ""
	}
	t.Schema.Keep = 0 // an entry that was cut could never add up to a place
	t.Schema.SetCounting(counting)
	for i, f := range t.Schema.Readable() {
		if t.Schema.Field(f.Name) != i || strings.HasPrefix(f.Name, "_") {
			return t.wrongf("counts", "%q cannot name a field or count here: names must differ, and not start with _",
				f.Name)
		}
	}
	return nil
}

func (t tableCheck) count(name string, c Count) error {
	at := "counts." + name
	if err := CheckName(name); err != nil {
		return t.wrongf(at, "%v", err)
	}
	if (c.Window == 0) == (c.HalfLife == 0) {
		return t.wrongf(at, "a count has either a window or a half_life")
	}
	if length := cmp.Or(c.Window, c.HalfLife); length < shortestCount || length > longestCount {
		return t.wrongf(at, "a window or half_life must be from 1s to 3650d")
	}
	if c.Sum != "" {
		if err := t.uses(at+".sum", c.Sum, value.Int, value.Float); err != nil {
			return err
		}
	}
	if err := spec.CheckWhere(&t.Schema, c.Where, limits.Default()); err != nil {
		return t.wrongf(at+".where", "%s", strings.TrimPrefix(err.Error(), "where: "))
	}
	return nil
}
