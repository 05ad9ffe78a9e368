package operators

import (
	"encoding/json"
	"strconv"

	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/table"
)

var sortOp = &op.Declaration{
	Name: "sort",
	Doc:  "Sorts by score, highest first, or by the keys of `sort`; then by id. Scores stay as they are.",
	Args: []op.Arg{sortArg, {Name: "after", Type: op.Position, Doc: "With `sort`, the last candidate of the page " +
		"before: a value for each key, then its id. Only candidates that sort after it are given."}},
	Compile: func(c op.Compiler) op.Run {
		spec := compileSort(c, op.InputCandidates)
		if spec == nil {
			if c.Given("after") {
				c.Refuse(fault.Bad(`after needs "sort"; to page by score, give {"by": "score", "order": "desc"}`))
			}
			return sortInput
		}
		c.Explains(spec.explain)
		return spec.sortInput
	},
}

func sortInput(x *op.Context) (*batch.Batch, error) {
	in := x.In()
	if batch.Sorted(x.IDs, in.IDs, in.Scores) {
		return in, nil
	}
	return in.Pick(x.Arena, x.Rank(in.IDs, in.Scores, x.Need), in.Scores), nil
}

var sortArg = op.Arg{
	Name: "sort", Type: op.Objects, Doc: "The [keys to sort by](search.md#sort-and-page), in place of the score.",
	Items: []op.Arg{
		{Name: "by", Type: op.AnyExpression, Required: true, Doc: "A value of any type. Nulls come last."},
		{Name: "order", Type: op.Choice, Choices: []string{"asc", "desc"}, Default: "asc", Doc: "Lowest or highest first."},
	},
}

// sortSpec is a node's sort and after.
type sortSpec struct {
	keys   []*op.Expr
	orders []*op.Operand
	after  *op.Term
}

// compileSort returns nil for a node with no keys.
func compileSort(c op.Compiler, sees op.Sees) *sortSpec {
	var spec sortSpec
	for _, key := range c.Objects("sort") {
		spec.keys = append(spec.keys, key.Expression("by", sees))
		spec.orders = append(spec.orders, key.Operand("order"))
	}
	if spec.keys == nil {
		return nil
	}
	spec.after = c.Tuple("after")
	return &spec
}

// begin starts to look for the first k rows of a page.
func (s *sortSpec) begin(x *op.Context, k int) (_ *firstRows, err error) {
	first := firstRowsKind.New(x.Arena)
	*first = firstRows{x: x, keys: s.keys, k: k, memory: x.Arena, descending: arena.Dirty[bool](x.Arena, len(s.keys))}
	for key, order := range s.orders {
		first.descending[key] = x.Value(order).Str() == "desc"
	}
	first.after, err = s.position(x)
	return first, err
}

// position reads after. It is nil for the first page, of which every part is null.
func (s *sortSpec) position(x *op.Context) (*sortRow, error) {
	given, err := op.EvalTuple(x, s.after)
	if err != nil {
		return nil, fault.Bad("after: %v", err)
	}
	firstPage := true
	for _, v := range given {
		firstPage = firstPage && v.IsNull()
	}
	if firstPage {
		return nil, nil
	}
	id, isID := given[len(given)-1].ID()
	if len(given) != len(s.keys)+1 || !isID {
		return nil, fault.Bad("after is %.200s, but needs a value for each of the %d keys of sort, and then an id",
			showTuple(given), len(s.keys))
	}
	row := &sortRow{id: table.Key{ID: id}}
	if id == "" {
		row.id.Handle = x.IDs.Handle(id)
	}
	for i, key := range s.keys {
		v, err := asKey(given[i], key.Type())
		if err != nil {
			return nil, fault.Bad("after, for the key `%s`: %v", key.Source(), err)
		}
		row.keys = append(row.keys, v)
	}
	return row, nil
}

// asKey reads a value as a response wrote it. JSON writes a large float as digits that no float holds exactly.
func asKey(v value.Value, t value.Type) (value.Value, error) {
	converted, err := v.Convert(t)
	if digits, ok := v.ID(); err != nil && ok && t == value.Float {
		if f, parseErr := strconv.ParseFloat(digits, 64); parseErr == nil {
			return value.Of(f)
		}
	}
	if t == value.Null || t == value.Empty {
		return v, nil
	}
	return converted, err
}

func showTuple(values []value.Value) string {
	text, _ := json.Marshal(values) // any value has a JSON form
	return string(text)
}

func (s *sortSpec) sortInput(x *op.Context) (*batch.Batch, error) {
	first, err := s.begin(x, x.Need)
	if err != nil || x.Need == 0 {
		return batch.None, err
	}
	in := x.In()
	if err := first.offerSubject(op.Of(in)); err != nil {
		return nil, err
	}
	first.trim()
	rows := arena.Dirty[int32](x.Temp, len(first.rows))
	for i, row := range first.rows {
		rows[i] = row.index
	}
	return in.Pick(x.Arena, rows, in.Scores), nil
}

// explain is for an id that has no rank, and so can only be on an earlier page.
func (s *sortSpec) explain(x *op.Context, _ ids.Handle) (query.Verdict, error) {
	after, err := op.EvalTuple(x, s.after)
	return earlierPage(showTuple(after)), err
}
