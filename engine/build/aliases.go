package build

import (
	"errors"
	"maps"
	"slices"

	"github.com/trawl/trawl/engine/store"
	"github.com/trawl/trawl/internal/table"
)

// aliasNames lists aliases as a command line names them.
func aliasNames(aliases table.Aliases) (names []string) {
	for name := range aliases {
		names = append(names, "aliases/"+name)
	}
	return names
}

// switched lists the names that stand for another table in next than in current. An alias may
// also take the name of a table, or give it back.
func switched(current, next *store.Manifest) []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(current.Aliases)), maps.Keys(next.Aliases))
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool {
		from, to := current.Aliases.Resolve(name), next.Aliases.Resolve(name)
		_, existed := current.Tables[from]
		_, exists := next.Tables[to]
		return from == to || !existed || !exists
	})
}

// withSwitched returns two releases in which each name that is switched is a table of its own.
func withSwitched(current, next *store.Manifest) (before, after *store.Manifest) {
	before, after = current.Clone(), next.Clone()
	for _, name := range switched(current, next) {
		before.Tables[name] = current.Tables[current.Aliases.Resolve(name)]
		after.Tables[name] = next.Tables[next.Aliases.Resolve(name)]
	}
	return before, after
}

// switches objects to each alias that moves to another kind of table, or to one with under half the rows.
func (g *guard) switches(current, next *store.Manifest) error {
	var objections []error
	for _, name := range switched(current, next) {
		from, to := current.Aliases.Resolve(name), next.Aliases.Resolve(name)
		last, t := current.Tables[from], next.Tables[to]
		_, before, _ := last.Size()
		_, after, _ := t.Size()
		switch {
		case last.Schema.Kind != t.Schema.Kind:
			objections = append(objections, g.refuse("the name %s goes from the %s table %s to the %s table %s",
				name, last.Schema.Kind, from, t.Schema.Kind, to))
		case 2*after < before:
			objections = append(objections, g.refuse("the name %s goes from table %s with %d rows to table %s with %d, "+
				"a loss of more than half (updates count once trawl snapshot has stored them)", name, from, before, to, after))
		}
	}
	return errors.Join(objections...)
}
