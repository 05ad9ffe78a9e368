package derive

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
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

// catalogue is the table items. It reads the columns of the user's own file, so that they can push one like it.
type catalogue struct {
	*table.Schema
	Keys []table.Field // which only declare the key's type, and do not come back with the feed
}

// catalogueSchema gives each column but the key a field, with a name of its own in any letter case.
func catalogueSchema(key source.Column, offered []source.Column) (*table.Schema, []source.Column) {
	schema := &table.Schema{Kind: table.KV, Key: key.Name}
	if key.Parts != nil {
		schema.KeyParts = key.Names()
	}
	columns, taken := []source.Column{key}, []string{key.As}
	for _, column := range offered {
		if strings.EqualFold(column.Name, key.Name) {
			continue
		}
		if slices.ContainsFunc(key.Parts, func(p source.Column) bool { return p.Name == column.Name && p.Type == value.Int }) {
			column.Type = value.Int
		}
		name := fieldName(column.Name)
		for n := 2; slices.ContainsFunc(taken, func(other string) bool { return strings.EqualFold(name, other) }); n++ {
			name = fmt.Sprintf("%s_%d", fieldName(column.Name), n)
		}
		field := table.Field{
			Name: name, Column: column.Name, Type: column.Type, Split: column.Split, Invert: column.Type != value.Floats,
		}
		if column.Name == "_op" || column.Name == "_entries" { // which belong to updates
			field.Column = name
		}
		schema.Fields = append(schema.Fields, field)
		columns, taken = append(columns, column), append(taken, name)
	}
	return schema, columns
}

// asKept returns the schema with the columns that an existing config reads, and names those that it does not read.
func asKept(schema *table.Schema, o Options, report *Report) *table.Schema {
	path := filepath.Join(o.Out, configName)
	kept, err := config.Load(path)
	if err != nil { // there is none, or the next build will say what is wrong with it
		return schema
	}
	items, written := kept.Tables["items"], *schema
	if items == nil {
		report.note("%s has no table items, so the catalogue is not served; delete that file to get a new one", path)
		return schema
	}
	if items.Schema.Key == fieldName(schema.Key) {
		written.Key, written.KeyParts = items.Schema.Key, nil
	}
	written.Fields = slices.Clone(schema.Fields)
	for i, field := range written.Fields {
		reads := func(column string) bool {
			same := func(f table.Field) bool { return strings.EqualFold(f.Column, column) }
			return slices.ContainsFunc(items.Schema.Fields, same)
		}
		if reads(field.Column) {
			continue
		}
		if reads(field.Name) {
			written.Fields[i].Column = field.Name
			continue
		}
		line, _ := deployment{}.Field(field) // any text can be written
		report.note("the column %q of %s is not served, as %s lacks it; add %s to the fields of items there, "+
			"and items.%s to those of the DAGs", field.Column, o.Items, path, line, field.Name)
	}
	return &written
}

// copyCatalogue writes the items beside the other sources, already read and typed,
// so that the folder builds wherever it is moved.
func copyCatalogue(ctx context.Context, o Options, log *eventLog, out *folder, report *Report) (*catalogue, error) {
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
	spelled := log.items.spelling
	key := idColumn(o.Item)
	offered, err := in.Describe(ctx, key.Names()...)
	if err != nil {
		return nil, err
	}
	schema, columns := catalogueSchema(spelled.declare(key), offered)
	columns[0] = key
	for _, column := range columns {
		if column.Doubt != "" {
			report.note("the column %q of %s holds mostly numbers, but is read as text, as %s",
				column.Name, o.Items, column.Doubt)
		}
	}
	encoder := source.NewEncoder(asKept(schema, o, report), source.Options{NullValues: o.Reading.NullValues})
	unlisted := slices.Clone(log.items.ids)
	noID := 0
	err = out.write("sources/items.jsonl", func(w io.Writer) error {
		var line []byte
		if o.Reading.Encoding != "" { // which the table has too, and a byte-order mark overrides
			if _, err := io.WriteString(w, "\ufeff"); err != nil {
				return err
			}
		}
		read, err := in.Records(ctx, columns, func(record *source.Record) error {
			if record.Values[0].IsNull() {
				noID++
				return nil
			}
			spelled.see(record.Values[0].Str())
			row := table.Row{Key: spelled.plain(record.Values[0].Str()), Fields: record.Values[1:]}
			if number, logged := log.items.numbers[row.Key]; logged {
				unlisted[number] = ""
			}
			line = append(encoder.AppendRow(line[:0], &row), '\n')
			_, err := w.Write(line)
			return err
		})
		report.noteReading(read, key.Names())
		return err
	})
	if err != nil {
		return nil, err
	}
	if noID > 0 {
		report.note("%d of the rows of %s have no %s, and are left out", noID, o.Items, key.Name)
	}
	unlisted = slices.DeleteFunc(unlisted, func(id string) bool { return id == "" })
	if len(unlisted) == len(log.items.ids) {
		return nil, fmt.Errorf("%s has none of the log's items, such as %q, so there would be nothing to recommend",
			o.Items, unlisted[0])
	}
	if len(unlisted) > 0 {
		report.note("%d of the log's items, such as %q, are not in %s, and will not be recommended",
			len(unlisted), unlisted[0], o.Items)
	}
	items := &catalogue{Schema: schema}
	if spelled.isInt() {
		items.Keys = []table.Field{{Name: key.As, Column: key.Name, Type: value.Int}}
	}
	return items, nil
}
