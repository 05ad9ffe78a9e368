package build

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/trawl/trawl/dag"
	"github.com/trawl/trawl/engine/internal/features"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/config"
	"github.com/trawl/trawl/internal/table"
	"github.com/trawl/trawl/operators"
)

// Checked names what Check found sound.
type Checked struct {
	Tables []string `json:"tables"`
	DAGs   []string `json:"dags"`
	Models []string `json:"models"`

	Warnings []string `json:"warnings,omitempty"`
}

// Check checks the models and stored DAGs against the config's tables, and reports
// every DAG that fails. It reads no source and no release.
func Check(cfg *config.Config) (*Checked, error) {
	if err := features.Check(cfg); err != nil {
		return nil, err
	}
	checked := &Checked{Tables: cfg.TableNames(), DAGs: []string{}, Models: []string{}}
	catalog := &table.Catalog{Names: checked.Tables, Aliases: cfg.Aliases, Models: map[string]table.Model{}}
	for _, name := range catalog.Names {
		catalog.Schemas = append(catalog.Schemas, &cfg.Tables[name].Schema)
	}
	for _, name := range slices.Sorted(maps.Keys(cfg.Models)) {
		_, model, err := readModel(name, cfg.Models[name])
		if err != nil {
			return nil, err
		}
		catalog.Models[name], checked.Models = model, append(checked.Models, name)
	}
	external, warnings := fetchExternal(cfg)
	external.addTo(catalog)
	checked.Warnings = warnings
	paths, err := listDAGs(cfg.DAGs)
	failures := []error{err}
	catalog.DAGs = map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(paths)) {
		if text, err := readDAG(name, paths[name]); err != nil {
			failures = append(failures, err)
		} else {
			catalog.DAGs[name] = text
		}
		checked.DAGs = append(checked.DAGs, name)
	}
	for _, name := range slices.Sorted(maps.Keys(catalog.DAGs)) {
		if err := dag.Check(operators.All(), catalog, cfg.Limits, catalog.DAGs[name]); err != nil {
			failures = append(failures, fmt.Errorf("DAG %s (%s): %w", name, paths[name], err))
		}
	}
	failures = append(failures, checkExperiments(cfg.Experiments, catalog.DAGs))
	for _, name := range slices.Sorted(maps.Keys(cfg.Shares)) {
		_, stored := paths[name]
		if _, experiment := cfg.Experiments[name]; !stored && !experiment && name != limits.Inline {
			failures = append(failures, fmt.Errorf("shares: %w", fault.Unknown("stored DAG", name, checked.DAGs)))
		}
	}
	return checked, errors.Join(failures...)
}
