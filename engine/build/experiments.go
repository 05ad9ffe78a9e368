package build

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/trawl/trawl/engine/store"
	"github.com/trawl/trawl/internal/query/experiment"
)

// experimentNames lists experiments as a command line names them.
func experimentNames(experiments map[string]experiment.Experiment) (names []string) {
	for name := range experiments {
		names = append(names, "experiments/"+name)
	}
	return names
}

// checkExperiments reports every experiment that does not fit the stored DAGs.
func checkExperiments(experiments map[string]experiment.Experiment, dags map[string]string) error {
	var failures []error
	for _, name := range slices.Sorted(maps.Keys(experiments)) {
		if err := new(experiments[name]).Check(dags); err != nil {
			failures = append(failures, fmt.Errorf("experiment %s: %w", name, err))
		}
	}
	return errors.Join(failures...)
}

// experiments refuses each experiment that fails in next, unless it was forced in before.
func (g *guard) experiments(current, next *store.Manifest) error {
	var objections []error
	for _, name := range slices.Sorted(maps.Keys(next.Experiments)) {
		err := new(next.Experiments[name]).Check(next.DAGs)
		if err == nil {
			continue
		}
		if before := new(current.Experiments[name]).Check(current.DAGs); before != nil && before.Error() == err.Error() {
			g.warn("the experiment %s is still broken: %v", name, err)
		} else {
			objections = append(objections, g.refuse("the release breaks the experiment %s: %v", name, err))
		}
	}
	return errors.Join(objections...)
}
