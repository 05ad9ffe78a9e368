// Package spec says how a table's source is to be read: its settings, its columns and its
// where condition. It reads no file, so that checking a config links no format's library.
package spec

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/itchyny/timefmt-go"
	"golang.org/x/text/encoding/htmlindex"

	"github.com/trawl/trawl/internal/base/fault"
)

// Options are the settings of a table that say how its source is read.
type Options struct {
	Format     string   `yaml:"format,omitempty" json:"format,omitempty" doc:"The format of the files, in place of their extension: {choices}."`
	Encoding   string   `yaml:"encoding,omitempty" json:"encoding,omitempty" doc:"The encoding of text files that are not UTF-8 and have no byte-order mark, such as windows-1252."`
	Decimal    string   `yaml:"decimal,omitempty" json:"decimal,omitempty" doc:"The decimal mark, \".\" or \",\", for numbers such as 1,234."`
	DateOrder  string   `yaml:"date_order,omitempty" json:"date_order,omitempty" doc:"How to read dates such as 03/04/2011: dmy or mdy."`
	TimeUnit   string   `yaml:"time_unit,omitempty" json:"time_unit,omitempty" doc:"What a bare number counts since 1970 when it is a time: s, ms or us."`
	TimeFormat string   `yaml:"time_format,omitempty" json:"time_format,omitempty" doc:"How times are written, such as %Y%m%d, or excel for a spreadsheet's day numbers."`
	Columns    []string `yaml:"columns,omitempty" json:"columns,omitempty" doc:"The names of the columns of CSV files that have no header."`
	Separator  string   `yaml:"separator,omitempty" json:"separator,omitempty" doc:"What stands between the cells of CSV, such as ::. Default: whichever of , ; | and tab the header has."`
	Quote      string   `yaml:"quote,omitempty" json:"quote,omitempty" doc:"What encloses a cell of CSV: \" (the default), ' or none."`
	Escape     string   `yaml:"escape,omitempty" json:"escape,omitempty" doc:"backslash, if one stands before a quote or separator inside a cell of CSV."`
	NullValues []string `yaml:"null_values,omitempty" json:"null_values,omitempty" words:"true" doc:"The words that stand for null, such as NULL."`
	Totals     string   `yaml:"totals,omitempty" json:"totals,omitempty" doc:"What to do with a row of CSV whose id is Total or the like: skip or keep. Default: refuse the file."`
	Latest     []string `yaml:"latest,omitempty" json:"latest,omitempty" doc:"The column of folders such as dt=2024-05-02, of which only the newest is read; or several, such as year, month and day."`
	MaxBadRows int      `yaml:"max_bad_rows,omitempty" json:"max_bad_rows,omitempty" doc:"How many unreadable rows a build may skip and report."`
	Where      string   `yaml:"where,omitempty" json:"where,omitempty" doc:"An expression over a row's fields and id columns. Rows that fail it are left out, in sources and updates alike."`

	UnknownColumns string `yaml:"unknown_columns,omitempty" json:"unknown_columns,omitempty" doc:"What an update with a column that the table does not have meets: ignore (the default) or error."`

	// LastWins is set by an explicit duplicates: last, under which a later row wins even over a later time.
	LastWins bool `yaml:"-" json:"last_wins,omitempty"`
}

var formatNames []string

// RegisterFormat allows a value of Options.Format. Package formats calls it from init for each
// format that it reads, so a program accepts the formats that it links, as with package image.
func RegisterFormat(name string) { formatNames = append(formatNames, name) }

// Choices returns the values that a setting may have, or nil if they are not a list.
func (Options) Choices(setting string) []string {
	switch setting {
	case "format":
		return slices.Clone(formatNames)
	case "date_order":
		return []string{"dmy", "mdy"}
	case "unknown_columns":
		return []string{"ignore", "error"}
	case "time_unit":
		return []string{"s", "ms", "us"}
	case "quote":
		return []string{`"`, "'", "none"}
	case "escape":
		return []string{"backslash"}
	case "totals":
		return []string{"skip", "keep"}
	}
	return nil
}

// Enumerate writes a list for a message, as in "a, b or c".
func Enumerate(words []string, conjunction string) string {
	last := len(words) - 1
	if last < 1 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:last], ", ") + " " + conjunction + " " + words[last]
}

// Validate checks every setting but Where, which needs a schema: see CheckWhere.
func (o Options) Validate() error {
	for _, setting := range []struct{ name, given string }{
		{"format", o.Format}, {"date_order", o.DateOrder}, {"time_unit", o.TimeUnit},
		{"unknown_columns", o.UnknownColumns},
		{"quote", o.Quote}, {"escape", o.Escape}, {"totals", o.Totals},
	} {
		if choices := o.Choices(setting.name); setting.given != "" && !slices.Contains(choices, setting.given) {
			return fault.Unknown(setting.name, setting.given, choices)
		}
	}
	if o.Decimal != "" && o.Decimal != "." && o.Decimal != "," {
		return fmt.Errorf(`decimal must be "." or ",", not %q`, o.Decimal)
	}
	if o.Encoding != "" {
		if _, err := htmlindex.Get(o.Encoding); err != nil {
			return fmt.Errorf("unknown encoding %q; use a name such as windows-1252, utf-16le or shift_jis", o.Encoding)
		}
	}
	if strings.ContainsAny(o.Separator, "\r\n") || strings.Contains(o.Separator, cmp.Or(o.Quote, `"`)) {
		return fmt.Errorf("separator must hold no quote or line break, but is %q", o.Separator)
	}
	if err := checkTimeFormat(o.TimeFormat); err != nil {
		return err
	}
	if o.MaxBadRows < 0 {
		return fmt.Errorf("max_bad_rows must not be negative, but is %d", o.MaxBadRows)
	}
	return nil
}

var (
	yearDirective = regexp.MustCompile(`%[YyGgFDxcvs]`)
	zoneDirective = regexp.MustCompile(`%[Z+]`)
)

func checkTimeFormat(format string) error {
	switch {
	case format == "" || format == "excel":
		return nil
	case !yearDirective.MatchString(format):
		return fmt.Errorf("time_format must be excel or a pattern with a year, such as %%Y%%m%%d, not %q", format)
	case zoneDirective.MatchString(format): // the library would read an unknown one as UTC
		return fmt.Errorf("time_format %q reads the name of a zone, which is ambiguous; use %%z for an offset", format)
	}
	if _, err := timefmt.Parse(timefmt.Format(time.Unix(1e9, 0).UTC(), format), format); err != nil {
		return fmt.Errorf("time_format: %w", err)
	}
	return nil
}
