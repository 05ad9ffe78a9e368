package formats

import (
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/trawl/trawl/internal/source/cell"
)

// FolderColumn is a column that a folder such as dt=2024-05-02 gives to the files below it.
type FolderColumn struct {
	Name string
	Cell cell.Cell
}

// FolderColumns lists the columns in a file's path, the outermost first.
func FolderColumns(file string) (columns []FolderColumn) {
	for folder := range strings.SplitSeq(path.Dir(file), "/") {
		name, text, found := strings.Cut(folder, "=")
		if !found || name == "" {
			continue
		}
		c := cell.Cell{Kind: cell.Typed, Text: strings.TrimSpace(unescapeHive(text))}
		if c.Text == "" || c.Text == "__HIVE_DEFAULT_PARTITION__" {
			c = cell.Cell{Kind: cell.Null}
		}
		columns = append(columns, FolderColumn{unescapeHive(name), c})
	}
	return columns
}

// unescapeHive reads %2F and the like. A percent sign that starts no such code is itself, and so is a plus.
func unescapeHive(text string) string {
	var plain strings.Builder
	for i := 0; i < len(text); i++ {
		if code, err := url.PathUnescape(text[i:min(i+3, len(text))]); text[i] == '%' && err == nil {
			plain.WriteString(code)
			i += 2
		} else {
			plain.WriteByte(text[i])
		}
	}
	return plain.String()
}

// enterFolder notes the wanted columns that a file's path gives. It returns a visitor that
// puts them in the rows that lack them.
func (c *Columns) enterFolder(file string, visit Visitor) Visitor {
	c.inFolder = map[int]cell.Cell{}
	for _, column := range FolderColumns(file) {
		if !c.All && !slices.ContainsFunc(c.Names, func(name string) bool { return alike(name, column.Name) }) {
			continue // a folder that no one asks for is no unknown column
		}
		if i, _ := c.find(column.Name); i >= 0 {
			c.inFolder[i] = column.Cell
			c.seen[i] = true
		}
	}
	if len(c.inFolder) == 0 {
		return visit
	}
	given := make([]cell.Cell, len(c.Names))
	for i, value := range c.inFolder {
		given[i] = value
	}
	return func(row *Row) error {
		for i := 0; row.Bad == nil && i < len(given); i++ {
			if row.Cells[i].Kind == cell.Absent {
				row.Cells[i] = given[i]
			}
		}
		return visit(row)
	}
}
