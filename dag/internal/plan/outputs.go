package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/value"
)

// Output is a node whose candidates are returned.
type Output struct {
	Node     *Node
	Last     *Node // that node, or one after it that only adds features
	Fields   []OutputField
	Features []OutputFeature // those that are returned or logged
}

// OutputFeature is a feature, and the column that has its values.
type OutputFeature struct {
	Name, Column string
	Type         value.Type
}

// OutputField is a column of the given type or, if Fetch is not -1, a table field.
type OutputField struct {
	Name         string
	ColumnType   value.Type
	Fetch, Index int // in the plan's Fetches, and in that fetch's Fields
}

// TableFields is what a response fetches of one table.
type TableFields struct {
	Table  int
	Fields []int
}

func (c *compiler) compileOutputs(top *scope) {
	var all columns
	for _, name := range c.doc.outputs {
		err := catch(func() { c.Outputs = append(c.Outputs, Output{Node: top.node(name), Last: top.node(name)}) })
		if err != nil {
			bailOut(fmt.Errorf("outputs: %w", err))
		}
		all = all.union(top.node(name).columns)
	}
	fields, isFeature := compileFeatures(top, all)
	for _, name := range fields {
		if err := catch(func() { c.compileField(name, all, isFeature) }); err != nil {
			bailOut(fmt.Errorf("fields: %w", err))
		}
	}
}

func (c *compiler) compileField(name string, all columns, isFeature map[string]bool) {
	field := OutputField{Name: name, Fetch: -1}
	switch tableName, fieldName, dotted := strings.Cut(name, "."); {
	case isFeature[name]:
	case dotted && tableName == featuresKey && len(isFeature) > 0 && c.catalog.Index(tableName) < 0:
		bailOut(fault.Unknown("feature", name, keysOf(isFeature)))
	case dotted:
		t := c.outputTable(tableName)
		field.Fetch = slices.IndexFunc(c.Fetches, func(f TableFields) bool { return f.Table == t })
		if field.Fetch < 0 {
			field.Fetch = len(c.Fetches)
			c.Fetches = append(c.Fetches, TableFields{Table: t})
		}
		fetch := &c.Fetches[field.Fetch]
		field.Index = len(fetch.Fields)
		fetch.Fields = append(fetch.Fields, must(c.catalog.Schemas[t].FindField(tableName, fieldName)))
	case all.types[name] != clash:
		c.columnType(all, name) // some output must have it; in the others it is null
	}
	for i := range c.Outputs {
		out := &c.Outputs[i]
		if field.Fetch < 0 {
			field.ColumnType = c.columnType(columns{types: out.Last.columns.types, open: true}, name)
		}
		out.Fields = append(out.Fields, field)
	}
}
