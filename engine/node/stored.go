package node

import (
	"slices"

	"github.com/trawl/trawl/engine/store"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/query/experiment"
)

// DAG returns the JSON of a stored DAG or, for a name that only an experiment has, of its first variant.
func (v *View) DAG(name string) (string, error) {
	manifest := v.release.manifest
	if _, stored := manifest.DAGs[name]; !stored && manifest.Experiments[name].Variants != nil {
		name = manifest.Experiments[name].Variants[0].DAG
	}
	return storedDAG(manifest, name)
}

// Variants returns the variants of each experiment, which the caller must not change.
func (v *View) Variants() map[string][]experiment.Variant {
	variants := map[string][]experiment.Variant{}
	for name, e := range v.release.manifest.Experiments {
		variants[name] = e.Variants
	}
	return variants
}

// Resolve fills in the DAG of a request that gives a name and, if that is an experiment's, the variant.
// Every shard comes to the same choice, as all have the request's parameters and one release.
func (v *View) Resolve(req *query.Request) (err error) {
	manifest, name := v.release.manifest, req.Name
	req.Served = ""
	if e, found := manifest.Experiments[name]; found {
		variant, err := e.Choose(req.Variant, req.Params)
		if err != nil {
			return err
		}
		name, req.Served = variant.DAG, variant.Name
	}
	if name != "" {
		req.DAG, err = storedDAG(manifest, name)
	}
	if err == nil && req.Variant != "" && req.Served == "" {
		return fault.Bad("the request forces the variant %.200q, but its dag names no experiment", req.Variant)
	}
	return err
}

func storedDAG(manifest *store.Manifest, name string) (string, error) {
	text, ok := manifest.DAGs[name]
	if !ok {
		return "", notFound("stored DAG", name, dagNames(manifest))
	}
	return text, nil
}

// dagNames lists what a request may give as its dag.
func dagNames(manifest *store.Manifest) []string {
	names := append(sortedKeys(manifest.DAGs), sortedKeys(manifest.Experiments)...)
	slices.Sort(names)
	return slices.Compact(names)
}
