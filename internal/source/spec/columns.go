package spec

import (
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

// Role is what a column is read as.
type Role uint8

// The roles. In each of them an empty cell gives null.
const (
	Field  Role = iota // a value of Column.Type
	ID                 // a trimmed string; with Column.Type Int, that of the whole number
	Score              // a finite float, from a number or from a time as seconds
	Vector             // a record's Vector; its slot in Values stays null
)

// Column is a column to read. Several may have the same Name.
type Column struct {
	Name     string // in the files
	Role     Role
	Type     value.Type
	Split    string   // what separates the elements of a list in one cell
	As       string   // its name in Options.Where, if not Name
	Optional bool     // a file may lack it
	Doubt    string   // from Describe: why a column of mostly numbers is suggested as text
	Parts    []Column // of an ID that is several columns joined; Name is then only for messages
}

// Names lists the columns of the files that c reads.
func (c Column) Names() (names []string) {
	if c.Parts == nil {
		return []string{c.Name}
	}
	for _, part := range c.Parts {
		names = append(names, part.Name)
	}
	return names
}

// ColumnsOf returns the columns of a schema: the key, then such of value, score and vector
// as it has, then its fields.
func ColumnsOf(schema *table.Schema) (columns []Column) {
	key := idColumn(schema, schema.Key)
	for _, name := range schema.KeyParts {
		key.Parts = append(key.Parts, idColumn(schema, name))
	}
	columns = append(columns, key)
	if schema.Kind == table.KVV {
		columns = append(columns, idColumn(schema, schema.Value))
	}
	if schema.Score != "" {
		columns = append(columns, Column{Name: schema.Score, Role: Score, Type: schema.Declared(schema.Score, value.Time)})
	}
	if schema.Kind == table.Dense {
		columns = append(columns, Column{Name: schema.Vector, Role: Vector})
	}
	counted := schema.CountFields()
	for i, field := range schema.Fields {
		columns = append(columns, Column{
			Name: field.Column, Type: field.Type, Split: field.Split, As: field.Name,
			Optional: i >= counted.Counts && (i != counted.Time || schema.Counting.Time == ""),
		})
	}
	return columns
}

func idColumn(schema *table.Schema, name string) Column {
	return Column{Name: name, Role: ID, Type: schema.Declared(name, value.Int, value.String)}
}
