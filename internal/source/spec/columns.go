package spec

import (
	"slices"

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
	Split    string // what separates the elements of a list in one cell
	As       string // its name in Options.Where, if not Name
	Optional bool   // a file may lack it
	Doubt    string // from Describe: why a column of mostly numbers is suggested as text
}

// ColumnsOf returns the columns of a schema: the key, then such of value, score and vector
// as it has, then its fields.
func ColumnsOf(schema *table.Schema) (columns []Column) {
	// add gives the column the type t if a field declares it so.
	add := func(name string, role Role, t value.Type) {
		if !slices.ContainsFunc(schema.Fields, func(f table.Field) bool { return f.Column == name && f.Type == t }) {
			t = value.Null
		}
		columns = append(columns, Column{Name: name, Role: role, Type: t})
	}
	add(schema.Key, ID, value.Int)
	if schema.Kind == table.KVV {
		add(schema.Value, ID, value.Int)
	}
	if schema.Score != "" {
		add(schema.Score, Score, value.Time)
	}
	if schema.Kind == table.Dense {
		add(schema.Vector, Vector, value.Null)
	}
	for _, field := range schema.Fields {
		columns = append(columns, Column{Name: field.Column, Type: field.Type, Split: field.Split, As: field.Name})
	}
	return columns
}
