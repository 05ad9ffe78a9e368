package config

import (
	"fmt"
	"slices"

	"github.com/trawl/trawl/internal/base/fault"
)

func checkTableName(name string) error {
	if slices.Contains([]string{"id", "score", "position", "entry"}, name) {
		return fmt.Errorf("%q cannot name a table: in expressions it is a candidate's own %s", name, name)
	}
	return CheckName(name)
}

func (c *Config) checkAliases(d *document) error {
	for _, name := range inFileOrder(d, "aliases", c.Aliases) {
		target, path := c.Aliases[name], "aliases."+name
		_, chained := c.Aliases[target]
		switch err := checkTableName(name); {
		case err != nil:
			return d.wrong(path, err)
		case c.Tables[name] != nil:
			return d.wrongf(path, "%q is the name of a table, so it cannot be an alias too", name)
		case c.Tables[target] == nil && chained:
			return d.wrongf(path, "%q is an alias, and an alias must name a table", target)
		case c.Tables[target] == nil:
			return d.wrong(path, fault.Unknown("table", target, c.TableNames()))
		}
	}
	return nil
}
