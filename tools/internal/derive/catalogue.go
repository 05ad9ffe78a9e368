package derive

import (
	"context"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/config"
	"github.com/trawl/trawl/internal/source"
	"github.com/trawl/trawl/internal/table"
)

var notInNames = regexp.MustCompile(`[^\pL\p{Nd}_]+`)

// fieldName makes a name that expressions can use: "Unit Price (£)" gives Unit_Price.
func fieldName(column string) string {
	if config.CheckName(column) == nil {
		return column
	}
	const longest = 100 // leaves room for a prefix and a number
	name := strings.Trim(notInNames.ReplaceAllString(column, "_"), "_")
	name = strings.ToValidUTF8(name[:min(len(name), longest)], "")
	if config.CheckName(name) == nil {
		return name
	}
	return strings.TrimSuffix("field_"+name, "_")
}

// catalogueSchema gives each column but the key a field, with a name of its own in any letter case.
func catalogueSchema(key source.Column, offered []source.Column) (*table.Schema, []source.Column) {
	schema := &table.Schema{Kind: table.KV, Key: fieldName(key.Name)}
	columns, taken := []source.Column{key}, []string{schema.Key}
	for _, column := range offered {
		if strings.EqualFold(column.Name, key.Name) {
			continue
		}
		name := fieldName(column.Name)
		for n := 2; slices.ContainsFunc(taken, func(other string) bool { return strings.EqualFold(name, other) }); n++ {
			name = fmt.Sprintf("%s_%d", fieldName(column.Name), n)
		}
		schema.Fields = append(schema.Fields, table.Field{
			Name: name, Column: name, Type: column.Type, Invert: column.Type != value.Floats,
		})
		columns, taken = append(columns, column), append(taken, name)
	}
	return schema, columns
}

// copyCatalogue writes the items beside the other sources, already read and typed,
// so that the folder builds wherever it is moved.
func copyCatalogue(ctx context.Context, o Options, log *eventLog, out *folder, report *Report) (*table.Schema, error) {
	reading := o.Reading
	// these describe the log alone
	reading.Format = ""
	reading.Columns = nil
	reading.Where = ""
	reading.Latest = nil
	in, err := openInput([]string{o.Items}, reading, out)
	if err != nil {
		return nil, err
	}
	key := idColumn(o.Item)
	offered, err := in.Describe(ctx, key.Names()...)
	if err != nil {
		return nil, err
	}
	schema, columns := catalogueSchema(key, offered)
	for _, column := range columns {
		if column.Doubt != "" {
			report.note("the column %q of %s holds mostly numbers, but is read as text, as %s",
				column.Name, o.Items, column.Doubt)
		}
	}
	encoder := source.NewEncoder(schema, source.Options{})
	unlisted := slices.Clone(log.items.ids)
	noID := 0
	err = out.write("sources/items.jsonl", func(w io.Writer) error {
		var line []byte
		read, err := in.Records(ctx, columns, func(record *source.Record) error {
			if record.Values[0].IsNull() {
				noID++
				return nil
			}
			row := table.Row{Key: record.Values[0].Str(), Fields: record.Values[1:]}
			if number, logged := log.items.numbers[row.Key]; logged {
				unlisted[number] = ""
			}
			line = append(encoder.AppendRow(line[:0], &row), '\n')
			_, err := w.Write(line)
			return err
		})
		report.noteReading(read)
		return err
	})
	if noID > 0 {
		report.note("%d of the rows of %s have no %s, and are left out", noID, o.Items, key.Name)
	}
	unlisted = slices.DeleteFunc(unlisted, func(id string) bool { return id == "" })
	if len(unlisted) > 0 {
		report.note("%d of the log's items, such as %q, are not in %s; their fields are null",
			len(unlisted), unlisted[0], o.Items)
	}
	return schema, err
}
