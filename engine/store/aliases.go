package store

import (
	"maps"
	"slices"

	"github.com/trawl/trawl/internal/base/fault"
)

// CheckAliases refuses a release in which a name would stand for no table, or for two.
func (m *Manifest) CheckAliases() error {
	for _, name := range slices.Sorted(maps.Keys(m.Aliases)) {
		if _, taken := m.Tables[name]; taken {
			return fault.Bad("the release would have both a table and an alias called %s; "+
				"build or roll back everything, so that one replaces the other", name)
		}
		if _, found := m.Tables[m.Aliases[name]]; !found {
			return fault.Bad("the alias %s stands for table %s, which the release would not have; "+
				"name both %[2]s and aliases, so that they change together", name, m.Aliases[name])
		}
	}
	return nil
}

// TableNames lists the names of the release's tables, and then their aliases.
func (m *Manifest) TableNames() []string {
	return append(slices.Sorted(maps.Keys(m.Tables)), slices.Sorted(maps.Keys(m.Aliases))...)
}
