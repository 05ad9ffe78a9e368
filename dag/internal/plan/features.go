package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/base/fault"
)

// A DAG's features are expressions, compiled where they are read: in a model node, or else in a node that the
// planner adds after an output. Those that are returned or logged go on from there as columns.

const (
	featuresKey   = "features"
	featurePrefix = featuresKey + "."
)

// featureSet has the scope in which each feature is written, or nil if two templates give one name. It never changes.
type featureSet map[string]*scope

// featuring is what comes down to a node with its candidates.
type featuring struct {
	features featureSet // of the stored DAGs that they came through
	rankers  []string   // the nearest nodes that read the DAG's features
}

func (f *featuring) inherit(from featuring) {
	if from.rankers != nil {
		f.rankers = sortedSet(slices.Concat(f.rankers, from.rankers))
	}
	if f.features == nil {
		f.features = from.features
	} else if from.features != nil {
		f.features = maps.Clone(f.features)
		for name, owner := range from.features {
			if other, has := f.features[name]; has && other != owner {
				owner = nil
			}
			f.features[name] = owner
		}
	}
}

// under returns the set with a scope's own features in place of any of their names.
func (set featureSet) under(s *scope) featureSet {
	if len(s.body.features) == 0 {
		return set
	}
	s.spend(len(set) + len(s.body.features))
	all := featureSet{}
	maps.Copy(all, set)
	for name := range s.body.features {
		all[name] = s
	}
	return all
}

// seenFrom adds the features of a scope and of those around it, the nearest last.
func (set featureSet) seenFrom(s *scope) featureSet {
	if s == nil {
		return set
	}
	return set.seenFrom(s.parent).under(s)
}

func parseFeatures(raw any) (map[string]string, error) {
	given, err := objectOf(featuresKey, raw)
	if err != nil {
		return nil, err
	}
	features := map[string]string{}
	for _, name := range keysOf(given) {
		if name == "" {
			return nil, fault.Bad("a feature needs a name")
		}
		if features[name], err = sourceOf("feature "+name, given[name]); err != nil {
			return nil, err
		}
	}
	return features, nil
}

// readsFeatures reports whether a node takes the DAG's features, as it gives none of its own.
func (n *nodeSpec) readsFeatures() bool {
	return slices.ContainsFunc(n.operator.Args, func(arg op.Arg) bool {
		return arg.Type == op.Features && n.args[arg.Name] == nil
	})
}

// addFeatures collects the tables of the features that a node may read.
func (c tableCollector) addFeatures(spec *nodeSpec) {
	input := spec.from
	if names, _ := namesOf("in", spec.args["in"]); len(names) == 1 {
		input = c.scope.node(names[0])
	}
	if input == nil {
		return
	}
	set := input.features.seenFrom(c.scope)
	for _, name := range keysOf(set) {
		if owner := set[name]; owner != nil {
			tableCollector{owner, c.names}.addExpression(owner.body.features[name])
		}
	}
}

// checkFeatures finds the faults that a scope's features would have wherever they are read.
func checkFeatures(s *scope) {
	for _, name := range keysOf(s.body.features) {
		var tables []string
		tableCollector{s, &tables}.addExpression(s.body.features[name])
		cluster, err := s.clusterWith(tables)
		if err == nil && s.clusters[cluster] != nil {
			err = s.compileIn(cluster, func() {
				s.expression("its expression", op.Features, s.body.features[name],
					&resolver{needs: new(needs), sees: op.InputCandidates, columns: columns{open: true}})
			})
		}
		if err != nil {
			bailOut(fmt.Errorf("feature %s%s: %w", s.prefix, name, err))
		}
	}
}

// Features implements op.Compiler.
func (a *arguments) Features(arg string, needed []string) (features []op.Feature) {
	if a.Given(arg) {
		return ownFeatures(a, arg, needed)
	}
	set := a.node.features.seenFrom(a.scope)
	for _, name := range needed {
		if _, has := set[name]; !has {
			bailOut(fault.Bad(`the DAG's features lack the model's feature %q; give "nil" if it is always missing`, name))
		}
	}
	var kept []string
	if a.scope.keepers[a.node.Name] {
		kept = a.scope.kept
	}
	names := slices.Clone(needed)
	for _, name := range kept {
		if _, has := set[name]; has && !slices.Contains(needed, name) {
			names = append(names, name)
		}
	}
	for _, name := range names {
		if set[name] == nil {
			bailOut(fault.Bad("the feature %q comes from several templates: name it in this DAG's features", name))
		}
		owner := set[name]
		f := op.Feature{Name: name, Expr: owner.expression("feature "+owner.prefix+name, op.Features,
			owner.body.features[name], newResolver(a.node, a.input, op.InputCandidates))}
		if _, isKept := slices.BinarySearch(kept, name); isKept {
			f.Column = a.Makes(featurePrefix+name, f.ValueType()).Name
		}
		features = append(features, f)
	}
	return features
}

func ownFeatures(a *arguments, arg string, needed []string) (features []op.Feature) {
	given := must(objectOf(arg, a.given[arg]))
	for _, name := range keysOf(given) {
		if !slices.Contains(needed, name) {
			bailOut(fault.Unknown("feature", name, needed))
		}
	}
	for _, name := range needed {
		raw, has := given[name]
		if !has {
			bailOut(fault.Bad(`%s lacks the model's feature %q; give "nil" if it is always missing`, arg, name))
		}
		e := a.scope.expression(arg+"."+name, op.Features, raw, newResolver(a.node, a.input, op.InputCandidates))
		features = append(features, op.Feature{Name: name, Expr: e})
	}
	return features
}

// compileFeatures has the outputs carry the features that are returned or logged. It returns the DAG's fields, with
// "features" spelled out, and marks those that are features.
func compileFeatures(top *scope, all columns) (fields []string, isFeature map[string]bool) {
	c := top.compiler
	var inherited featuring
	for _, out := range c.Outputs {
		inherited.inherit(out.Node.featuring)
	}
	names := keysOf(inherited.features.under(top))
	isFeature = map[string]bool{}
	c.kept = nil
	var every []string
	for _, name := range names {
		every = append(every, featurePrefix+name)
		isFeature[featurePrefix+name] = true
	}
	for _, field := range c.doc.fields {
		if field == featuresKey && names != nil {
			fields = append(fields, every...)
		} else {
			fields = append(fields, field)
		}
	}
	fields = Distinct(fields)
	returned := false
	for i, name := range names {
		asked := slices.Contains(fields, every[i])
		returned = returned || asked
		if asked || c.doc.log != nil {
			c.kept = append(c.kept, name)
		}
	}
	for i := 0; i < len(c.Outputs) && c.kept != nil; i++ {
		keepFeatures(top, &c.Outputs[i], all, returned)
	}
	return fields, isFeature
}

// keepFeatures finds or adds the nodes that evaluate an output's features. A model node learns of it in the next pass.
func keepFeatures(top *scope, out *Output, all columns, returned bool) {
	c, keepers, added := top.compiler, out.Node.rankers, out.Node.Name+"."+featuresKey
	if keepers == nil {
		keepers = []string{added}
	}
	if c.keepers == nil {
		c.keepers = map[string]bool{}
	}
	for _, name := range keepers {
		c.keepers[name] = true
	}
	if out.Node.rankers == nil {
		spec := &nodeSpec{id: added, operator: featuresAlone(all, returned), from: out.Node}
		if err := catch(func() { out.Last = top.placeNode(added, spec) }); err != nil {
			bailOut(fault.At(added, err))
		}
		out.Last.KeepsAll = true
	}
	for _, name := range c.kept {
		t := c.columnType(columns{types: out.Last.columns.types, open: true}, featurePrefix+name)
		out.Features = append(out.Features, OutputFeature{Name: name, Column: featurePrefix + name, Type: t})
	}
}

// featuresAlone evaluates the features where no model does. They may read a column that any output has.
func featuresAlone(all columns, returned bool) *op.Declaration {
	return &op.Declaration{
		Name: "dag_features", Inputs: op.OptionalInput, Args: []op.Arg{{Name: featuresKey, Type: op.Features}},
		Compile: func(c op.Compiler) op.Run {
			a := c.(*arguments)
			a.input = all
			features := c.Features(featuresKey, nil)
			if returned || a.node.Cluster != local { // a peer is not told which requests are logged
				return func(x *op.Context) (*batch.Batch, error) { return op.WithFeatures(x, x.In(), features) }
			}
			return func(x *op.Context) (*batch.Batch, error) {
				if !x.Logged {
					return x.In(), nil
				}
				out, err := op.WithFeatures(x, x.In(), features)
				if err != nil { // the log loses the page, and the caller does not
					x.FeaturesLost.Store(true)
				}
				return cmp.Or(out, x.In()), nil
			}
		},
	}
}
