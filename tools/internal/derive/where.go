package derive

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/parser"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/source"
)

// isFormula tells an expression from the name of a column, which may look like one, as play-count does.
func isFormula(ctx context.Context, in source.Input, idColumns []source.Column, text string) bool {
	if plainName.MatchString(text) && !unicode.IsDigit(rune(text[0])) {
		return false
	}
	return !hasColumns(ctx, in, idColumns, []source.Column{{Name: text, Type: value.String}})
}

var plainName = regexp.MustCompile(`^[\pL\p{Nd}_]+$`)

// hasColumns reports whether some row has a value in each of the named columns, or there is no row.
func hasColumns(ctx context.Context, in source.Input, idColumns, named []source.Column) bool {
	in.Options.Where = ""
	found := errors.New("a row has them all")
	read, err := in.Records(ctx, slices.Concat(idColumns, named), func(r *source.Record) error {
		if slices.ContainsFunc(r.Values[len(idColumns):], value.Value.IsNull) {
			return nil
		}
		return found
	})
	return errors.Is(err, found) || (err == nil && read.Rows == 0)
}

// withColumnsOf adds the columns that an expression names. No config gives their
// types, so each is read as what it is compared with, or else as it looks.
func withColumnsOf(
	ctx context.Context, in source.Input, columns []source.Column, flag, expression string,
) ([]source.Column, error) {
	if expression == "" {
		return columns, nil
	}
	tree, err := parser.Parse(expression)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	uses := columnUses{types: map[string]value.Type{}, operands: map[string]bool{}, times: timeColumns(columns)}
	ast.Walk(&tree.Node, uses)
	offered, err := uses.offeredColumns(ctx, in, columns[:2])
	if err != nil {
		return nil, err
	}
	names := make([]string, len(offered))
	for i, column := range offered {
		names[i] = fieldName(column.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(uses.types)) {
		at := slices.Index(names, name)
		if at < 0 {
			at = slices.IndexFunc(names, func(other string) bool { return strings.EqualFold(name, other) })
		}
		if at < 0 {
			return nil, fmt.Errorf("%s: %w", flag, fault.Unknown("column", name, names))
		}
		column := offered[at]
		if t := uses.types[name]; t != value.Null {
			column = source.Column{Name: column.Name, Type: t}
		} else if column.Type == value.String && uses.operands[name] { // so that the cell that is no number is named
			column = source.Column{Name: column.Name, Type: value.Float}
		}
		column.As = name
		// The time and the weight keep their types, and so does an id that is compared with nothing.
		taken := slices.IndexFunc(columns, func(c source.Column) bool { return c.As == name })
		if taken < 0 || (columns[taken].Role == source.ID && uses.types[name] != value.Null) {
			columns = append(columns, column)
		}
	}
	return columns, nil
}

// offeredColumns lists columns of the files, those that the expression names among them.
// Describe reads every row, so it is spared where the names and their types are plain.
func (u columnUses) offeredColumns(
	ctx context.Context, in source.Input, idColumns []source.Column,
) ([]source.Column, error) {
	in.Options.Where = ""
	var named []source.Column
	for _, name := range slices.Sorted(maps.Keys(u.types)) {
		if t := u.types[name]; t != value.Null {
			named = append(named, source.Column{Name: name, Type: t})
		}
	}
	if len(named) == len(u.types) && hasColumns(ctx, in, idColumns, named) {
		return named, nil
	}
	return in.Describe(ctx, append(idColumns[0].Names(), idColumns[1].Names()...)...)
}

func timeColumns(columns []source.Column) (names []string) {
	for _, column := range columns {
		if column.Type == value.Time {
			names = append(names, column.As)
		}
	}
	return names
}

// columnUses finds the names in an expression and the type that its use gives each, if any.
type columnUses struct {
	types    map[string]value.Type
	operands map[string]bool // of arithmetic
	times    []string
}

// Visit meets each node after its children.
func (u columnUses) Visit(node *ast.Node) {
	switch n := (*node).(type) {
	case *ast.IdentifierNode:
		if _, met := u.types[n.Value]; !met {
			u.types[n.Value] = value.Null
		}
	case *ast.CallNode:
		delete(u.types, n.Callee.String())
	case *ast.BinaryNode:
		if n.Operator == "in" {
			u.use(n.Left, u.typeOf(n.Right))
		} else if slices.Contains([]string{"==", "!=", "<", "<=", ">", ">=", "??"}, n.Operator) {
			u.use(n.Left, u.typeOf(n.Right))
			u.use(n.Right, u.typeOf(n.Left))
		} else if slices.Contains([]string{"+", "-", "*", "/"}, n.Operator) {
			for _, side := range []ast.Node{n.Left, n.Right} {
				if name, ok := side.(*ast.IdentifierNode); ok {
					u.operands[name.Value] = true
				}
			}
		}
	}
}

func (u columnUses) use(node ast.Node, t value.Type) {
	if name, ok := node.(*ast.IdentifierNode); ok && t != value.Null {
		u.types[name.Value] = t
	}
}

// typeOf returns the type of a literal or of a list's first element; Null if it cannot tell.
func (u columnUses) typeOf(node ast.Node) value.Type {
	switch n := node.(type) {
	case *ast.IntegerNode, *ast.FloatNode:
		return value.Float
	case *ast.StringNode:
		return value.String
	case *ast.BoolNode:
		return value.Bool
	case *ast.UnaryNode:
		return u.typeOf(n.Node)
	case *ast.ArrayNode:
		if len(n.Nodes) > 0 {
			return u.typeOf(n.Nodes[0])
		}
	case *ast.BuiltinNode:
		if n.Name == "date" || n.Name == "now" {
			return value.Time
		}
	case *ast.IdentifierNode:
		if slices.Contains(u.times, n.Value) {
			return value.Time
		}
	}
	return value.Null
}
