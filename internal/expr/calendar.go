package expr

import (
	"math"
	"regexp"
	"strings"
	"time"
	_ "time/tzdata" // for machines with no zone files, such as the container image

	"github.com/expr-lang/expr/ast"
	"github.com/maypok86/otter/v2"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/simd"
	"github.com/trawl/trawl/internal/base/value"
)

// mostSeconds is about as far from 1970 as a time reaches.
const mostSeconds = math.MaxInt64 / 1_000_000

// calendar compiles hour or weekday.
func (c *compiler) calendar(at ast.Node, name string, args []ast.Node) *node {
	isZone := func(t value.Type) bool { return t == value.Null || t == value.String }
	t := c.operand(at, args[0], isNumber, name+" needs a time")
	zone := constant(value.OfString("UTC"))
	if len(args) > 1 {
		zone = c.operand(at, args[1], isZone, `a time zone is a string such as "Asia/Tokyo"`)
	}
	if zone.op == opConstant {
		if given := zone.constant.At(0); !given.IsNull() && zoneNamed(given.Str()) == nil {
			return c.fail(unknownZone(given.Str()))
		}
	}
	o := opHour
	if name == "weekday" {
		o = opWeekday
	}
	return shown(c.apply(o, value.Int, t, zone), at)
}

// calendar refuses an unknown zone in the request, but gives null for one in the data.
func (e *evaluator) calendar(n *node) value.Column {
	seconds := e.floats(n.args[0])
	names := e.as(n.args[1], value.String)
	out := value.NewColumn(e.arena, value.Int, max(len(seconds), names.Len))
	var zone *time.Location
	for row := range out.Ints {
		if row < names.Len {
			name := names.At(row)
			zone = zoneNamed(name.Str())
			if zone == nil && !name.IsNull() && !n.args[1].varies {
				return e.fail(unknownZone(name.Str()), value.Int)
			}
		}
		second := math.Floor(seconds[row&simd.IndexMask(seconds)])
		switch {
		case zone == nil || !(math.Abs(second) <= mostSeconds):
			out.Null[row] = true
		case n.op == opHour:
			out.Ints[row] = int64(time.Unix(int64(second), 0).In(zone).Hour())
		default:
			out.Ints[row] = int64(time.Unix(int64(second), 0).In(zone).Weekday()+6)%7 + 1
		}
	}
	return out
}

func unknownZone(name string) error {
	return fault.Bad(`unknown time zone %q; write a name such as "Asia/Tokyo" or "UTC"`, shorten(name))
}

var (
	// zoneName leaves out the other files among a machine's zones, such as localtime.
	zoneName = regexp.MustCompile(`^[A-Z][\w+-]{0,30}(/[A-Z][\w+-]{0,30}){0,2}$`)

	// zones also remembers the names that are none, since finding that out reads files.
	zones = otter.Must(&otter.Options[string, *time.Location]{MaximumSize: 4096})
)

// zoneNamed returns nil unless the name means the same zone on every machine.
func zoneNamed(name string) *time.Location {
	if zone, known := zones.GetIfPresent(name); known {
		return zone
	}
	if name == "Local" || !zoneName.MatchString(name) {
		return nil
	}
	name = strings.Clone(name) // it may lie in a table or an arena
	zone, _ := time.LoadLocation(name)
	zones.Set(name, zone)
	return zone
}
