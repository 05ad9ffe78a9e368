package formats

import (
	"errors"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go"

	"github.com/trawl/trawl/internal/source/cell"
)

// parquetPath is the way from the top of a schema down to a column. It may end in a map,
// and then a nil stands for the key.
type parquetPath []*parquet.Column

// descend follows a name such as attrs.brand through structs, lists and maps. It returns nil if there is no way.
func descend(group *parquet.Column, name string) parquetPath {
	children := group.Columns()
	if isMap(group) {
		return parquetPath{children[0], nil}
	}
	for _, child := range children {
		if alike(child.Name(), name) {
			return parquetPath{child}
		}
	}
	for _, child := range children {
		rest, inside := under(name, child.Name())
		wrapsList := len(children) == 1 && group.Depth() > 0 && (group.Repeated() || child.Repeated())
		if wrapsList && !inside {
			rest, inside = name, true
		}
		if !inside || child.Leaf() {
			continue
		}
		if path := descend(child, rest); path != nil {
			return append(parquetPath{child}, path...)
		}
	}
	return nil
}

func isMap(group *parquet.Column) bool {
	children := group.Columns()
	return group.Depth() > 0 && len(children) == 1 && children[0].Repeated() && len(children[0].Columns()) == 2 &&
		children[0].Columns()[0].Name() == "key" && children[0].Columns()[1].Name() == "value"
}

// parquetColumn makes the cells of one wanted column.
type parquetColumn struct {
	name    string
	leaves  []*parquetLeaf // one, or a map's keys and values
	key     string         // in the map
	entries [2]cell.Cell   // the map's keys and values in the current row
}

// column returns nil unless the path leads to a value or a list of values.
func (p parquetPath) column(name string) *parquetColumn {
	c, last := &parquetColumn{name: name}, len(p)-1
	if p[last] != nil {
		c.leaves = append(c.leaves, p.leaf())
	} else {
		c.key = name
		for _, step := range p[:last-1] {
			c.key, _ = under(c.key, step.Name())
		}
		for _, side := range p[last-1].Columns() {
			c.leaves = append(c.leaves, append(p[:last:last], side).leaf())
		}
	}
	if slices.Contains(c.leaves, nil) {
		return nil
	}
	return c
}

// leaf goes on through a list's inner levels, in any of the layouts that writers have used.
func (p parquetPath) leaf() *parquetLeaf {
	leaf := p[len(p)-1]
	for depth := 0; !leaf.Leaf(); depth++ {
		if len(leaf.Columns()) != 1 || depth == 2 || depth == 0 && !leaf.Columns()[0].Repeated() {
			return nil
		}
		leaf = leaf.Columns()[0]
		p = append(slices.Clip(p), leaf)
	}
	if leaf.MaxRepetitionLevel() > 1 {
		return nil
	}
	l := &parquetLeaf{index: leaf.Index(), present: leaf.MaxDefinitionLevel(), convert: converter(leaf)}
	if i := slices.IndexFunc(p, (*parquet.Column).Repeated); i >= 0 {
		l.element = p[i].MaxDefinitionLevel()
	}
	return l
}

// read fills one row's cell, and takes its size from room. It stops once room is negative.
func (c *parquetColumn) read(into *cell.Cell, room *int) error {
	if len(c.leaves) == 1 {
		return c.leaves[0].read(into, room)
	}
	keys, values := &c.entries[0], &c.entries[1]
	if err := errors.Join(c.leaves[0].read(keys, room), c.leaves[1].read(values, room)); err != nil || *room < 0 {
		return err
	}
	*into = cell.Cell{Kind: cell.Null}
	i := slices.IndexFunc(keys.Items, func(key cell.Cell) bool { return key.String() == c.key })
	if i < 0 {
		i = slices.IndexFunc(keys.Items, func(key cell.Cell) bool { return alike(key.String(), c.key) })
	}
	if i >= 0 {
		*into = values.Items[i]
	}
	return nil
}

// parquetLeaf puts the values of one leaf together into cells.
type parquetLeaf struct {
	chunk   parquet.ValueReader
	index   int
	convert func(parquet.Value) cell.Cell
	present int // the definition level of a value that is not null
	element int // that from which a list has an element; 0 if the column is no list
	batch   [256]parquet.Value
	values  []parquet.Value // the unread part of batch
}

func (c *parquetLeaf) read(into *cell.Cell, room *int) error {
	const valueBytes = 4
	items := into.Items[:0]
	for first := true; *room >= 0; first = false {
		if len(c.values) == 0 {
			n, err := c.chunk.ReadValues(c.batch[:])
			if !first && errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				return err
			}
			c.values = c.batch[:n]
		}
		v := c.values[0]
		if !first && v.RepetitionLevel() == 0 {
			break
		}
		c.values = c.values[1:]
		item, level := cell.Cell{Kind: cell.Null}, v.DefinitionLevel()
		if level == c.present {
			item = c.convert(v)
		}
		*room -= max(valueBytes, len(item.Text))
		if c.element == 0 || level < c.element-1 {
			*into = item
			return nil
		}
		if level >= c.element {
			items = append(items, item)
		}
	}
	*into = cell.Cell{Kind: cell.List, Items: items}
	return nil
}
