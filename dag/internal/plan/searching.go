package plan

import (
	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

// The arguments and shard calls of the nodes that search, sort and count.

func (a *arguments) Weights(name string) map[string]float64 {
	raw, within := a.scope.structure(name, a.given[name])
	given, weights := must(objectOf(name, raw)), map[string]float64{}
	for _, key := range keysOf(given) {
		weight := given[key]
		if within != nil {
			weight, _ = within.structure(name, weight)
		}
		v, _ := value.Of(weight) // what is no value is no number
		if weights[key] = v.Float(); weights[key] <= 0 || weights[key] > op.MostWeight {
			bailOut(fault.Bad("%s gives %.80q the weight %.80v, but needs a number above 0 and up to %d",
				name, key, weight, op.MostWeight))
		}
	}
	return weights
}

func (a *arguments) Tuple(name string) *op.Term {
	t := tupleTerm(a.scope, name, a.given[name])
	a.node.dependOn(t)
	return t
}

// tupleTerm is scope.term for a list whose elements need not be of one type.
func tupleTerm(s *scope, what string, raw any) *op.Term {
	switch raw := raw.(type) {
	case []any:
		list := &op.Term{Kind: op.List}
		for _, item := range raw {
			list.Parts = append(list.Parts, s.term(what, item))
		}
		return list
	case string:
		name, column, ok := reference(raw)
		if !ok || column != "" {
			break
		}
		owner, i := s.parameterScope(name)
		if owner.parent == nil {
			s.Tuples = sortedSet(append(s.Tuples, i))
			return &op.Term{Kind: op.Parameter, Param: i}
		}
		if given, ok := owner.given[name]; ok {
			return tupleTerm(owner.parent, what, given)
		}
		if !owner.hidden {
			return tupleTerm(owner, what, literal(owner.body.params[i].Default))
		}
		return constant(value.Value{})
	}
	return s.term(what, raw)
}

// literal keeps the strings of a default from being read as references.
func literal(raw any) any {
	switch raw := raw.(type) {
	case string:
		return value.OfString(raw)
	case []any:
		list := make([]any, len(raw))
		for i := range raw {
			list[i] = literal(raw[i])
		}
		return list
	}
	return raw
}

// Tuple returns what is given as a list of mixed types.
func (b *Binding) Tuple() op.Tuple { return op.TupleOf(b.given) }

func (a *arguments) Summarizes(t op.Table, summary op.Summary) op.Summaries {
	n := a.node
	n.Summary = summary
	return func(x *op.Context, probe table.Probe) ([]*batch.Batch, error) {
		if x.Shards != nil && x.View.Remote(t.Index) {
			return x.SummarizeShards(x, n.Index, probe)
		}
		own, err := summary(x, probe)
		return []*batch.Batch{own}, err
	}
}
