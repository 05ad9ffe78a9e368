package table

import (
	"cmp"
	"maps"
	"slices"
)

// Aliases maps other names for tables to the tables' own. No alias has a table's name, or names another alias.
type Aliases map[string]string

// Resolve returns the name of the table that an alias stands for, and any other name as it is.
func (a Aliases) Resolve(name string) string { return cmp.Or(a[name], name) }

// Index returns the index of the table that has a name or an alias, or -1.
func (c *Catalog) Index(name string) int { return slices.Index(c.Names, c.Aliases.Resolve(name)) }

// NamesAndAliases lists, in order, all that Index finds.
func (c *Catalog) NamesAndAliases() []string {
	names := slices.AppendSeq(slices.Clone(c.Names), maps.Keys(c.Aliases))
	slices.Sort(names)
	return slices.DeleteFunc(names, func(name string) bool { return c.Index(name) < 0 })
}
