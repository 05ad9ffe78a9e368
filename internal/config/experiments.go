package config

import (
	"cmp"
	"regexp"
	"slices"

	"github.com/trawl/trawl/internal/query/experiment"
)

var experimentName = regexp.MustCompile(`^[\pL\p{Nd}_.-]{1,128}$`)

// checkExperiments also fills in their defaults.
func (c *Config) checkExperiments(d *document) error {
	const needed = "use up to 128 letters, digits, _, . and -"
	for _, name := range inFileOrder(d, "experiments", c.Experiments) {
		e, path := c.Experiments[name], "experiments."+name
		if !experimentName.MatchString(name) {
			return d.wrongf(path, "%q cannot name an experiment: %s", name, needed)
		}
		e.Salt = cmp.Or(e.Salt, name)
		for i := range e.Variants {
			v := &e.Variants[i]
			v.Name = cmp.Or(v.Name, v.DAG)
			if !experimentName.MatchString(v.Name) {
				return d.wrongf(path+".variants", "%q cannot name a variant: %s", v.Name, needed)
			}
			if slices.ContainsFunc(e.Variants[:i], func(other experiment.Variant) bool { return other.Name == v.Name }) {
				return d.wrongf(path+".variants", "two variants are named %q; give one another name", v.Name)
			}
		}
		if !slices.ContainsFunc(e.Variants, func(v experiment.Variant) bool { return v.Share > 0 }) {
			return d.wrongf(path+".variants", "at least one variant needs a share above 0")
		}
		c.Experiments[name] = e
	}
	return nil
}
