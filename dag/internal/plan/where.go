package plan

import (
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/expr"
)

// whereKey names a DAG's own condition, and the argument of recall nodes that it is added to.
const whereKey = "where"

// filtering says that the where of a scope, given by its prefix, applies to a node.
type filtering struct{ scope, node string }

// findFiltered finds, for each scope with a where, the recall nodes whose candidates can reach its outputs.
func findFiltered(c *compiler) map[filtering]bool {
	filtered := map[filtering]bool{}
	for _, s := range c.withWhere {
		seen := map[*Node]bool{}
		var visit func(n *Node)
		visit = func(n *Node) {
			if seen[n] || n.Operator == nil { // the input of a template that is only checked
				return
			}
			seen[n] = true
			c.spend(1 + len(n.feeders))
			if countsInput := n.Operator.Totals && n.Inputs != nil; n.Operator.Recall && !countsInput {
				filtered[filtering{s.prefix, n.Name}] = true
			}
			for _, feeder := range n.feeders {
				visit(feeder)
			}
		}
		outputs := []string{s.body.last()}
		if s.parent == nil {
			outputs = c.doc.outputs
		}
		for _, name := range outputs {
			visit(s.node(name))
		}
	}
	return filtered
}

// filtersOf returns the scopes whose where applies to a node of s.
func filtersOf(s *scope, name string) (filters []*scope) {
	for at := s; at != nil; at = at.parent {
		if s.filtered[filtering{at.prefix, name}] {
			filters = append(filters, at)
		}
	}
	return filters
}

// compileWhere joins a recall node's own where, which may be nil, to those of the DAGs around it.
func compileWhere(a *arguments, own any, names *resolver) *op.Expr {
	var program *expr.Program
	if own != nil {
		program = names.compile(a.scope, whereKey, op.Condition, own)
	}
	names.sees = op.Sees{Candidate: true}
	names.columns = columns{}
	for _, s := range a.filters {
		program = expr.Both(program, names.compile(s, "the DAG's where", op.Condition, s.body.where))
	}
	return op.NewExpr(program, names.sources, a.scope.catalog)
}
