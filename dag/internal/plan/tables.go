package plan

import (
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/expr"
)

// tableCollector lists the tables that a node or definition names, before any catalog is
// chosen. It stops at what is wrong or unknown, which compiling then reports. It implements
// expr.Scope, giving every name the type that fits anywhere.
type tableCollector struct {
	scope *scope
	names *[]string
}

// tablesOfNode returns the tables that a node's arguments and expressions name.
func (s *scope) tablesOfNode(spec *nodeSpec) (names []string) {
	for _, filter := range filtersOf(s, s.prefix+spec.id) {
		tableCollector{filter, &names}.addExpression(filter.body.where)
	}
	if spec.readsFeatures() {
		tableCollector{s, &names}.addFeatures(spec)
	}
	args := &arguments{scope: s, declared: spec.operator.Args, given: spec.args}
	_ = catch(func() { tableCollector{s, &names}.addArguments(args) })
	return names
}

func (s *scope) tablesOfDefinition(name string) (names []string) {
	tableCollector{s, &names}.addExpression(s.body.definitions[name])
	return names
}

func (c tableCollector) addArguments(args *arguments) {
	for _, arg := range args.declared {
		raw := args.given[arg.Name]
		if raw == nil {
			raw = arg.Default
		}
		switch arg.Type {
		case op.TableName:
			if name := args.Name(arg.Name); name != "" {
				*c.names = append(*c.names, name)
			}
		case op.TableNames:
			*c.names = append(*c.names, args.Names(arg.Name)...)
		case op.Objects:
			for _, inner := range args.Objects(arg.Name) {
				c.addArguments(inner.(*arguments))
			}
		case op.Features:
			sources := must(objectOf(arg.Name, raw))
			for _, key := range keysOf(sources) {
				c.addExpression(sources[key])
			}
		case op.Condition, op.NumberExpression, op.KeyExpression, op.KeysExpression, op.AnyExpression:
			c.addExpression(raw)
		case op.Count:
			if arg.Varies {
				c.addExpression(raw)
			}
		}
	}
}

func (c tableCollector) addExpression(raw any) {
	if source, ok := raw.(string); ok {
		c.scope.spend(len(source))
		_, _ = expr.Compile(source, c, *c.scope.limits) // run for its calls of Resolve
	}
}

func (c tableCollector) IsNode(name string) bool { return c.scope.isNode(name) }

func (c tableCollector) Resolve(ref expr.Ref) (expr.Binding, error) {
	switch ref.Kind {
	case expr.Field, expr.Exists:
		*c.names = append(*c.names, ref.Owner)
	case expr.Dollar:
		if owner := c.scope.owner(ref.Name); owner != nil {
			if definition, ok := owner.body.definitions[ref.Name]; ok {
				return expr.Binding{Definition: definition, Scope: tableCollector{owner, c.names}}, nil
			}
		}
	}
	return expr.Binding{}, nil
}
