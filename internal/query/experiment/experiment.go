// Package experiment chooses, for each caller, one of the stored DAGs that a name stands for.
package experiment

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/query"
)

// Experiment is one of trawl.yaml's, and of a release's.
type Experiment struct {
	By       string    `yaml:"by" json:"by" required:"true" doc:"The parameter whose value decides the variant, such as user."`
	Salt     string    `yaml:"salt" json:"salt" doc:"Another salt deals all callers out anew. Default: the experiment's name."`
	Variants []Variant `yaml:"variants" json:"variants" required:"true" doc:"The variants. A caller with no id gets the first."`
}

// Variant is one arm of an experiment.
type Variant struct {
	Name  string `yaml:"name" json:"name" doc:"Its name in responses, logs and metrics. Default: that of its DAG."`
	DAG   string `yaml:"dag" json:"dag" required:"true" doc:"The stored DAG that it runs."`
	Share int    `yaml:"share" json:"share" required:"true" doc:"Its part of the callers, out of the sum of all shares."`
}

// Choose returns the variant that a request forces, or else the one that its parameters lead to.
func (e *Experiment) Choose(forced string, params map[string]any) (*Variant, error) {
	if forced != "" {
		return e.named(forced)
	}
	given, err := value.Of(params[e.By])
	id, isID := given.ID()
	switch {
	case err != nil || !isID && !given.IsNull():
		return nil, fault.Bad("the parameter %q decides the variant, so it needs a string or a whole number", e.By)
	case id == "":
		return &e.Variants[0], nil
	}
	return e.variantOf(id), nil
}

func (e *Experiment) named(name string) (*Variant, error) {
	var names []string
	for i := range e.Variants {
		if e.Variants[i].Name == name {
			return &e.Variants[i], nil
		}
		names = append(names, e.Variants[i].Name)
	}
	return nil, fault.Unknown("variant", name, names)
}

// variantOf is weighted rendezvous hashing. Ranges of buckets would be simpler, but with
// three variants or more, one range cannot grow without moving another.
func (e *Experiment) variantOf(id string) *Variant {
	chosen, least := &e.Variants[0], math.Inf(1)
	for i := range e.Variants {
		v := &e.Variants[i]
		uniform := (float64(uint64(ids.Hash(e.Salt+":"+v.Name+":"+id))>>12) + 0.5) / (1 << 52)
		if wait := -math.Log(uniform) / float64(v.Share); wait < least {
			chosen, least = v, wait
		}
	}
	return chosen
}

// Check refuses an experiment in which a request could suit one variant and not another.
// dags has the text of the stored DAGs.
func (e *Experiment) Check(dags map[string]string) error {
	var first []string
	for i, v := range e.Variants {
		text, stored := dags[v.DAG]
		if !stored {
			return fault.Unknown("stored DAG", v.DAG, slices.Collect(maps.Keys(dags)))
		}
		params, err := query.ParamsOf(text)
		if err != nil {
			return fmt.Errorf("the stored DAG %s: %w", v.DAG, err)
		}
		var names []string
		for _, p := range params {
			names = append(names, p.Name)
		}
		if i == 0 {
			first = names
		}
		switch {
		case !slices.Contains(names, e.By):
			return fault.Bad("the stored DAG %s does not declare the parameter %q, which decides the variant", v.DAG, e.By)
		case !slices.Equal(names, first):
			return fault.Bad("its DAGs must declare the same parameters, but %s has %q and %s has %q",
				e.Variants[0].DAG, first, v.DAG, names)
		}
	}
	return nil
}
