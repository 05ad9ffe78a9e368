// Package source reads what tables are made from: files in every format, as people
// save them, and updates. Both follow one set of rules for values.
package source

import (
	"fmt"
	"slices"

	"golang.org/x/text/encoding/htmlindex"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/source/cell"
)

// Options are the settings of a table that say how its source is read.
type Options struct {
	Format     string   `yaml:"format,omitempty" json:"format,omitempty" choices:"csv,tsv,jsonl,json,parquet,coder-hnsw" doc:"The format of the files, in place of their extension: csv, tsv, jsonl, json, parquet or coder-hnsw."`
	Encoding   string   `yaml:"encoding,omitempty" json:"encoding,omitempty" doc:"The encoding of text files that are not UTF-8 and have no byte-order mark, such as windows-1252."`
	Decimal    string   `yaml:"decimal,omitempty" json:"decimal,omitempty" doc:"The decimal mark, \".\" or \",\", for numbers such as 1,234."`
	DateOrder  string   `yaml:"date_order,omitempty" json:"date_order,omitempty" choices:"dmy,mdy" doc:"How to read dates such as 03/04/2011: dmy or mdy."`
	TimeUnit   string   `yaml:"time_unit,omitempty" json:"time_unit,omitempty" choices:"s,ms,us" doc:"What a bare number counts since 1970 when it is a time: s, ms or us."`
	Columns    []string `yaml:"columns,omitempty" json:"columns,omitempty" doc:"The names of the columns of CSV files that have no header."`
	MaxBadRows int      `yaml:"max_bad_rows,omitempty" json:"max_bad_rows,omitempty" doc:"How many unreadable rows a build may skip and report."`
	Where      string   `yaml:"where,omitempty" json:"where,omitempty" doc:"An expression over a row's fields and id columns. Rows that fail it are left out."`
}

// Validate checks every setting but Where, which needs a schema: see CheckWhere.
func (o Options) Validate() error {
	for _, setting := range []struct {
		name, given string
		choices     []string
	}{
		{"format", o.Format, []string{"csv", "tsv", "jsonl", "json", "parquet", "coder-hnsw"}},
		{"date_order", o.DateOrder, []string{"dmy", "mdy"}},
		{"time_unit", o.TimeUnit, []string{"s", "ms", "us"}},
	} {
		if setting.given != "" && !slices.Contains(setting.choices, setting.given) {
			return fault.Unknown(setting.name, setting.given, setting.choices)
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
	if o.MaxBadRows < 0 {
		return fmt.Errorf("max_bad_rows must not be negative, but is %d", o.MaxBadRows)
	}
	return nil
}

func (o Options) parser(lim limits.Limits) cell.Parser {
	return cell.Parser{Decimal: o.Decimal, DateOrder: o.DateOrder, TimeUnit: o.TimeUnit, Dimensions: lim.Dimensions}
}
