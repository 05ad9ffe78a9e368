package operators

import (
	"math"
	"regexp"
	"slices"

	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/query"
)

var asArg = op.Arg{Name: "as", Type: op.Name,
	Doc: "A column to put the value in. Scores and order then stay as they are."}

var scoreOp = &op.Declaration{
	Name: "score",
	Doc:  "Gives each candidate a new score, and sorts.",
	Args: []op.Arg{
		{Name: "expr", Type: op.AnyExpression, Required: true, Doc: "The score; with `as`, a value of any type."},
		asArg,
	},
	Compile: func(c op.Compiler) op.Run {
		e := c.Expression("expr", op.InputCandidates)
		as := compileAs(c, e.Type())
		if as == nil && !op.NumberExpression.Accepts(e.Type()) {
			c.Refuse(fault.Bad("expr is `%.80s`, of type %s, but a score needs a number", e.Source(), e.Type()))
		}
		if as == nil {
			c.Explains(func(x *op.Context, id ids.Handle) (query.Verdict, error) {
				row := slices.Index(x.In().IDs, id)
				if scores, err := x.Numbers(e, op.Of(x.In())); err != nil || !math.IsNaN(scores[row]) {
					return query.Verdict{}, err
				}
				return nullScore(x, e, op.Of(x.In()), row)
			})
		}
		return func(x *op.Context) (*batch.Batch, error) {
			in := as.input(x)
			if as != nil {
				values, err := x.Eval(e, op.Of(in))
				return as.add(x, in, values), err
			}
			scores, err := x.Numbers(e, op.Of(in))
			if err != nil {
				return nil, err
			}
			return x.Rescore(in, scores), nil
		}
	},
}

func nullScore(x *op.Context, e *op.Expr, subject op.Subject, row int) (query.Verdict, error) {
	readings, err := op.Readings(x, e, subject, row)
	return op.Verdict(query.Filtered, "was dropped because its score, `%s`, is null%s", e.Source(), readings), err
}

// destination is the column that takes a scoring operator's values; nil is the score.
type destination struct{ *op.Column }

var columnName = regexp.MustCompile(`^[\p{L}_][\p{L}\p{N}_]*$`)

func compileAs(c op.Compiler, t value.Type) *destination {
	name := c.Name("as")
	if name == "" {
		return nil
	}
	if !columnName.MatchString(name) || name == "id" || name == "score" || name == "position" {
		c.Refuse(fault.Bad("as is %q, but needs a name of letters, digits and _ other than id, score and position",
			name))
	}
	return &destination{c.Makes(name, t)}
}

// input returns the candidates to score: all, unless their order will stay.
func (d *destination) input(x *op.Context) *batch.Batch {
	if d == nil {
		return x.In()
	}
	return x.In().Head(x.Arena, x.Need)
}

func (d *destination) add(x *op.Context, in *batch.Batch, values value.Column) *batch.Batch {
	out := in.Slice(x.Arena, 0, in.Len())
	out.AddColumn(x.Arena, d.Name, values)
	return out
}

// deliver takes a number for each candidate, in lasting memory, with NaN for null.
func (d *destination) deliver(x *op.Context, in *batch.Batch, numbers []float64) *batch.Batch {
	if d == nil {
		return x.Rescore(in, numbers)
	}
	null := arena.Dirty[bool](x.Arena, len(numbers))
	for i, number := range numbers {
		null[i] = math.IsNaN(number) || math.IsInf(number, 0)
	}
	return d.add(x, in, value.Column{Type: value.Float, Len: len(numbers), Null: null, Floats: numbers})
}
