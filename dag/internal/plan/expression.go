package plan

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/expr"
	"github.com/trawl/trawl/internal/table"
)

// resolver gives the names in one expression their sources.
type resolver struct {
	needs    *needs
	sees     op.Sees
	columns  columns
	spelling op.Spelling    // of id
	meets    *[]op.Spelling // unless nil, gets the spelling of each table that is read by id
	anyEntry bool           // for a definition checked on its own
	sources  []op.Source
	slots    map[op.Source]int
}

func (s *scope) expression(what string, want op.ArgType, raw any, r *resolver) *op.Expr {
	program := r.compile(s, what, want, raw)
	return op.NewExpr(program, r.sources, s.catalog)
}

// compile reads an expression that is written in a scope. All that one resolver compiles share its slots.
func (r *resolver) compile(s *scope, what string, want op.ArgType, raw any) *expr.Program {
	if r.slots == nil {
		r.slots = map[op.Source]int{}
	}
	source := must(sourceOf(what, raw))
	s.spendOnExpression(len(source))
	if what != op.When.Name { // that of an inner instance may come from a parameter
		s.written += len(source)
	}
	program, err := expr.Compile(source, namesIn{s, r}, *s.limits)
	if err != nil {
		bailOut(fmt.Errorf("%s: %w", what, err))
	}
	if !want.Accepts(program.Type()) {
		bailOut(fault.Bad("%s is `%.80s`, of type %s, but needs %s", what, source, program.Type(), want))
	}
	return program
}

// checkDefinition finds the faults that a definition would have wherever it is used.
func (s *scope) checkDefinition(name string) {
	if s.catalog == nil {
		return
	}
	s.expression("its expression", op.AnyExpression, s.body.definitions[name],
		&resolver{needs: new(needs), sees: op.InputCandidates, columns: columns{open: true}, anyEntry: true})
}

// namesIn resolves names as written in one scope. It implements expr.Scope.
type namesIn struct {
	scope *scope
	*resolver
}

var labels = map[expr.Kind]string{
	expr.ID: "id", expr.Score: "score", expr.Position: "position", expr.Column: "NAME", expr.Field: "OWNER.NAME",
	expr.Exists: "exists(OWNER)", expr.Channel: `channel("NAME")`, expr.EntryScore: "entry.score",
	expr.EntryField: "entry.NAME", expr.Dollar: "$NAME", expr.NodeFirst: "$OWNER.NAME", expr.NodeLen: "len($OWNER)",
	expr.NodeValues: "values($OWNER.NAME)", expr.Now: "now()",
}

func (n namesIn) IsNode(name string) bool { return n.scope.isNode(name) }

func (n namesIn) Resolve(ref expr.Ref) (b expr.Binding, err error) {
	if owner := n.scope.owner(ref.Name); ref.Kind == expr.Dollar && owner != nil {
		if definition, ok := owner.body.definitions[ref.Name]; ok {
			err := catch(func() { owner.spendOnExpression(len(definition)) })
			return expr.Binding{Definition: definition, Scope: namesIn{owner, n.resolver}}, err
		}
	}
	err = catch(func() {
		source := n.source(ref)
		source.Kind = ref.Kind
		source.Label = strings.NewReplacer("OWNER", ref.Owner, "NAME", ref.Name).Replace(labels[ref.Kind])
		declared := source.Type
		if source.Type == value.Text {
			source.Type = value.String
		}
		slot, known := n.slots[source]
		if !known {
			slot = len(n.sources)
			n.slots[source] = slot
			n.sources = append(n.sources, source)
		}
		b = expr.Binding{Type: declared, Slot: slot, Table: source.Table, Field: source.Field}
		if ref.Kind == expr.ID && n.spelling != op.AsWritten {
			b.Spell = n.spelling.Of
		}
	})
	return b, err
}

func (n namesIn) source(ref expr.Ref) op.Source {
	switch ref.Kind {
	case expr.Now:
		return op.Source{Type: value.Time}
	case expr.Dollar:
		return n.termSource(n.scope.parameter(ref.Name))
	case expr.NodeFirst:
		source := n.termSource(n.scope.first(ref.Owner, ref.Name))
		source.Type = n.scope.node(ref.Owner).columns.declared(ref.Name, source.Type)
		return source
	case expr.NodeValues:
		source := n.termSource(n.scope.first(ref.Owner, ref.Name))
		if source.Type == value.Bool {
			bailOut(fault.Bad("values($%s.%s) would be a list of bools, and there is no such type", ref.Owner, ref.Name))
		}
		source.Node, source.Column = source.Term.Node, ref.Name
		source.Type = source.Type.List()
		return source
	case expr.NodeLen:
		return op.Source{Type: value.Int, Node: n.node(ref.Owner)}
	case expr.NodeLookup:
		column := n.scope.first(ref.Owner, cmp.Or(ref.Name, "score"))
		n.needs.dependOn(column)
		n.scope.node(ref.Owner).noteReadAsText()
		return op.Source{Type: column.Type, Node: column.Node, Column: column.Column}
	case expr.EntryScore, expr.EntryField:
		return n.entry(ref)
	}
	return n.candidate(ref)
}

func (n namesIn) termSource(t *op.Term) op.Source {
	n.needs.dependOn(t)
	return op.Source{Type: t.Type, Term: t}
}

func (n namesIn) node(name string) int {
	index := n.scope.node(name).Index
	n.needs.After = append(n.needs.After, index)
	return index
}

func (n namesIn) entry(ref expr.Ref) op.Source {
	switch {
	case n.sees.Entry == nil && !n.anyEntry:
		bailOut(fault.Bad("there is no list entry here; only the where of x2i sees one"))
	case ref.Kind == expr.EntryScore:
		return op.Source{Type: value.Float}
	case n.anyEntry:
		return op.Source{}
	}
	field := must(n.sees.Entry.FindField("entry", ref.Name))
	return op.Source{Type: n.sees.Entry.Fields[field].Type, Field: field}
}

func (n namesIn) candidate(ref expr.Ref) op.Source {
	need := func(seen bool, what string) {
		switch {
		case !n.sees.Candidate:
			bailOut(fault.Bad("%s belongs to a candidate, and there is none here; read a parameter or $node.column", what))
		case !seen:
			bailOut(fault.Bad("%s is not known yet here; use a filter or score node after this one", what))
		}
	}
	switch ref.Kind {
	case expr.ID:
		need(true, "id")
		return op.Source{Type: value.String}
	case expr.Score:
		need(n.sees.Score, "score")
		return op.Source{Type: value.Float}
	case expr.Position:
		need(n.sees.Input, "position")
		return op.Source{Type: value.Int}
	case expr.Channel:
		need(n.sees.Input, fmt.Sprintf("channel(%q)", ref.Name))
		return op.Source{Type: value.Float, Node: n.scope.channel(ref.Name)}
	case expr.Column:
		need(true, ref.Name)
		return op.Source{Type: n.columns.declared(ref.Name, n.scope.columnType(n.columns, ref.Name)), Column: ref.Name}
	case expr.Exists:
		need(true, "exists("+ref.Owner+")")
		return op.Source{Type: value.Bool, Table: n.table(ref.Owner, table.KV, table.KVV, table.Dense)}
	}
	need(true, ref.Owner+"."+ref.Name)
	t := n.table(ref.Owner, table.KV)
	schema := n.scope.catalog.Schemas[t]
	field := must(schema.FindField(ref.Owner, ref.Name))
	n.needs.fields = append(n.needs.fields, tableField{t, field})
	return op.Source{Type: schema.Fields[field].Type, Table: t, Field: field}
}

func (n namesIn) table(name string, kinds ...table.Kind) int {
	t := must(n.scope.catalog.Find(name, kinds...))
	n.needs.tables = append(n.needs.tables, t)
	if n.meets != nil {
		*n.meets = append(*n.meets, op.KeySpelling(n.scope.catalog.Schemas[t]))
	}
	return t
}
