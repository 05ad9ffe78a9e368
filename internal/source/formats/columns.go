package formats

import (
	"fmt"
	"slices"
	"strings"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/source/cell"
)

// mostOthers bounds the names that are remembered without being asked for.
const mostOthers = 1000

// Columns is the columns wanted from all files of a source, and what was seen of them.
type Columns struct {
	Names []string
	All   bool // whether the other columns that files have are added to Names

	// Unwanted, unless nil, hears each other name that a header or an object has. It must not keep the name.
	Unwanted func(name string)

	required []bool
	seen     []bool
	others   []string
	dotted   []int             // the positions of names that may reach into a nested value
	inFolder map[int]cell.Cell // by position, those that the path of the current file gives
	exact    []bool            // for the JSON object being read: which cells had the very name
}

// Add asks for a column, and returns its position among a row's cells.
func (c *Columns) Add(name string, required bool) int {
	i := slices.Index(c.Names, name)
	if i < 0 {
		i = len(c.Names)
		c.Names = append(c.Names, name)
		c.required = append(c.required, false)
		c.seen = append(c.seen, false)
		if strings.Contains(name, ".") {
			c.dotted = append(c.dotted, i)
		}
	}
	c.required[i] = c.required[i] || required
	return i
}

// Unseen explains that no file had column i, or returns nil if one had.
func (c *Columns) Unseen(i int) error {
	switch {
	case c.seen[i]:
		return nil
	case len(c.others) == 0:
		return fmt.Errorf("unknown column %q", c.Names[i])
	}
	return unknownColumn(c.Names[i], c.others)
}

// unknownColumn suggests among names from a file, escaped for a terminal.
func unknownColumn(name string, names []string) error {
	var shown []string
	for _, other := range names[:min(len(names), mostOthers)] {
		if quoted := cell.Quote(other); other != "" {
			shown = append(shown, quoted[1:len(quoted)-1])
		}
	}
	return fault.Unknown("column", name, shown)
}

// alike reports whether two names differ only in letter case and spaces around them.
func alike(a, b string) bool { return strings.EqualFold(strings.TrimSpace(a), strings.TrimSpace(b)) }

// under returns the rest of a name such as attrs.brand, if it starts with the given one and a dot.
func under(name, outer string) (rest string, ok bool) {
	if len(name) > len(outer) && name[len(outer)] == '.' && alike(name[:len(outer)], outer) {
		return name[len(outer)+1:], true
	}
	return name, false
}

// leadsToWanted reports whether a wanted column lies inside the one of this name.
func (c *Columns) leadsToWanted(name string) bool {
	return slices.ContainsFunc(c.dotted, func(i int) bool {
		_, inside := under(c.Names[i], name)
		return inside
	})
}

// keyAndVector takes the first two columns for those of a file that names none.
func (c *Columns) keyAndVector(file string) error {
	if len(c.Names) < 2 || c.missing(c.Names[:2]) != nil {
		return fmt.Errorf("%s holds only keys and vectors, so it makes a dense table with no other fields", file)
	}
	c.seen[0], c.seen[1] = true, true
	return nil
}

// missing lists the required columns that a header lacks.
func (c *Columns) missing(header []string) (names []string) {
	for i, name := range c.Names {
		_, given := c.inFolder[i]
		if c.required[i] && !given &&
			!slices.ContainsFunc(header, func(other string) bool { return alike(name, other) }) {
			names = append(names, name)
		}
	}
	return names
}

// locate finds each column in a header, or -1 for an optional one that it lacks.
func (c *Columns) locate(header []string) ([]int, error) {
	if names := c.missing(header); names != nil {
		return nil, unknownColumn(names[0], header)
	}
	for _, name := range header {
		c.find(name)
	}
	positions := make([]int, len(c.Names))
	for i, name := range c.Names {
		same := alike
		if slices.Contains(header, name) {
			same = func(a, b string) bool { return a == b }
		}
		positions[i] = -1
		for position, other := range header {
			if !same(name, other) {
				continue
			}
			if positions[i] < 0 {
				positions[i] = position
			} else if c.required[i] || !c.All {
				return nil, fmt.Errorf("columns %d and %d are both named %q; rename one",
					positions[i]+1, position+1, name)
			} else {
				positions[i] = -1 // no table could name it, so it is not offered
				break
			}
		}
		c.seen[i] = c.seen[i] || positions[i] >= 0
	}
	return positions, nil
}

// find returns the position of the column that a file's name stands for, or -1.
func (c *Columns) find(name string) (position int, exact bool) {
	if i := slices.Index(c.Names, name); i >= 0 {
		return i, true
	}
	if i := slices.IndexFunc(c.Names, func(other string) bool { return alike(name, other) }); i >= 0 {
		return i, false
	}
	if c.All && name != "" && len(c.Names) < mostOthers {
		return c.Add(strings.Clone(name), false), true
	}
	if c.Unwanted != nil && !c.leadsToWanted(name) {
		c.Unwanted(name)
	}
	if len(c.others) < mostOthers && slices.Contains(c.seen, false) && !slices.Contains(c.others, name) {
		c.others = append(c.others, strings.Clone(name))
	}
	return -1, false
}
