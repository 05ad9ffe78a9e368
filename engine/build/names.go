package build

import (
	"maps"
	"slices"
	"strings"

	"github.com/trawl/trawl/internal/base/fault"
)

// group is the chosen tables, DAGs or models.
type group struct {
	all   bool
	names []string
}

func (g group) has(name string) bool { return g.all || slices.Contains(g.names, name) }

// selection is what the names on a command line stand for.
type selection struct{ tables, dags, models, experiments, aliases group }

// namesOf lists tables, DAGs and models as a command line names them.
func namesOf[T, D, M any](tables map[string]T, dags map[string]D, models map[string]M) []string {
	names := slices.Collect(maps.Keys(tables))
	for name := range dags {
		names = append(names, "dags/"+name)
	}
	for name := range models {
		names = append(names, "models/"+name)
	}
	return names
}

// choose reads names. A table called dags or models takes that name, and leaves
// "dags/" or "models/" to the group.
func choose(names, known []string) (selection, error) {
	everything := group{all: len(names) == 0}
	s := selection{everything, everything, everything, everything, everything}
	for _, name := range names {
		folder, member, nested := strings.Cut(name, "/")
		g := map[string]*group{
			"dags": &s.dags, "models": &s.models, "experiments": &s.experiments, "aliases": &s.aliases,
		}[folder]
		switch isKnown := slices.Contains(known, name); {
		case isKnown && nested:
			g.names = append(g.names, member)
		case isKnown:
			s.tables.names = append(s.tables.names, name)
		case g != nil && member == "":
			g.all = true
		case slices.Contains(known, "aliases/"+name):
			return s, fault.Bad("%s is an alias: name aliases/%[1]s to change what it stands for, or else its table", name)
		default:
			return s, fault.Unknown("table, DAG or model", name, append(known, "dags", "models", "experiments", "aliases"))
		}
	}
	return s, nil
}

// replace makes the chosen entries of into follow from, in name order. Those that
// from lacks are removed.
func replace[V, S any](
	into map[string]V, chosen group, from map[string]S, convert func(string, S) (V, error),
) (err error) {
	maps.DeleteFunc(into, func(name string, _ V) bool { return chosen.has(name) })
	for _, name := range slices.Sorted(maps.Keys(from)) {
		if chosen.has(name) {
			into[name], err = convert(name, from[name])
			if err != nil {
				return err
			}
		}
	}
	return nil
}
