package plan

import (
	"maps"

	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/value"
)

// columns is the columns of a node's output. Nodes share types until one adds to it.
type columns struct {
	types map[string]value.Type
	open  bool            // a parameter with no value hides what they are
	text  map[string]bool // the string columns that hold a text field
}

// clash is the type of a column to which a node's inputs give types that do not mix.
const clash = value.Type(255)

func (c columns) with(name string, t value.Type) columns {
	types := map[string]value.Type{}
	maps.Copy(types, c.types)
	text := map[string]bool{}
	maps.Copy(text, c.text)
	types[name], text[name] = t, t == value.Text
	if t == value.Text {
		types[name] = value.String
	}
	return columns{types, c.open, text}
}

// declared returns the type t of a column, or Text if it holds a text field.
func (c columns) declared(name string, t value.Type) value.Type {
	if c.text[name] && t == value.String {
		return value.Text
	}
	return t
}

func (c columns) union(other columns) columns {
	if len(c.types) == 0 {
		return columns{other.types, c.open || other.open, other.text}
	}
	types, text := maps.Clone(c.types), maps.Clone(c.text)
	for name, t := range other.types {
		common, ok := value.CommonType(types[name], t)
		if !ok || t == clash || types[name] == clash {
			common = clash
		}
		text[name] = other.text[name] && (text[name] || types[name] == value.Null)
		types[name] = common
	}
	return columns{types, c.open || other.open, text}
}

// ColumnType returns the type of a column of the node's output, if it has one that can be read.
func (n *Node) ColumnType(name string) (value.Type, bool) {
	t, has := n.columns.types[name]
	return t, has && t != clash
}

// columnType finds a column of some candidates, and notes that it is read.
func (c *compiler) columnType(of columns, name string) value.Type {
	switch name {
	case "id":
		return value.String
	case "score":
		return value.Float
	}
	t, known := of.types[name]
	if !known && !of.open {
		bailOut(fault.Unknown("column", name, append(keysOf(of.types), "id", "score")))
	}
	if t == clash {
		bailOut(fault.Bad("the column %q has types that do not mix in the inputs of a merge; rename it in one", name))
	}
	c.column(name).Wanted = true
	return t
}

// column returns the plan's one record of whether a column is read.
func (c *compiler) column(name string) *op.Column {
	if c.columns[name] == nil {
		c.columns[name] = &op.Column{Name: name}
	}
	return c.columns[name]
}
