package operators

import (
	"math"
	"slices"

	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/base/simd"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

// The arguments with which ann and similarity form a query.
var (
	vectorArg = op.Arg{Name: "vector", Type: op.Numbers, Doc: "The query vector."}
	fromArg   = op.Arg{Name: "from", Type: op.TableName, Kinds: []table.Kind{table.Dense}, OfTriggers: true,
		Doc: "The table that holds the triggers' vectors. Without it, `table`."}
	weightedArg = op.Arg{Name: "weighted", Type: op.Flag, Default: false,
		Doc: "Weigh the triggers by their scores, and leave out those not above 0."}
)

// vectorQuery forms query vectors for a table, from a given vector or from triggers.
type vectorQuery struct {
	table, from      op.Table
	spelled          op.Spelling // of the keys of from
	vector, weighted *op.Operand // vector is nil when there are triggers
}

// compileVectorQuery takes the name of the argument that gives the triggers.
func compileVectorQuery(c op.Compiler, triggers string) *vectorQuery {
	q := &vectorQuery{table: c.Table("table"), from: c.Table("from"), weighted: c.Operand("weighted")}
	switch {
	case c.Given("vector") && c.Given(triggers):
		c.Refuse(fault.Bad(`give either "vector" or %q, not both`, triggers))
	case c.Given(triggers):
	case !c.Mentions("vector"):
		c.Refuse(fault.Bad(`it needs a query: "vector", or %q to take the vectors of a node's candidates`, triggers))
	default:
		q.vector = c.Operand("vector")
		if q.vector.Term == nil {
			_, err := q.check(nil, q.vector.Constant, q.table.Schema.Dim)
			c.Refuse(err)
		}
	}
	if q.from.Schema == nil {
		q.from = q.table
	}
	q.spelled = op.KeySpelling(q.from.Schema)
	c.Refuse(q.checkDims(q.from.Schema.Dim, q.table.Schema.Dim))
	return q
}

// checkDims passes a table that has never held a vector, whose length is 0.
func (q *vectorQuery) checkDims(from, dim int) error {
	if from != dim && from != 0 && dim != 0 {
		return fault.Bad("the vectors of %s have %d dimensions, but those of %s have %d",
			q.from.Name, from, q.table.Name, dim)
	}
	return nil
}

// check turns a given vector into a query; null gives nil.
func (q *vectorQuery) check(a *arena.Arena, given value.Value, dim int) ([]float32, error) {
	if given.IsNull() {
		return nil, nil
	}
	query := convert[float32](a, given.Floats())
	switch {
	case len(query) != dim && dim != 0:
		return nil, fault.Bad("vector has %d numbers, but the vectors of %s have %d", len(query), q.table.Name, dim)
	case slices.ContainsFunc(query, func(f float32) bool { return math.IsInf(float64(f), 0) }):
		return nil, fault.Bad("vector holds a number too large for float32")
	case !q.usable(query):
		return nil, fault.Bad("vector is all zeros, and so has no cosine with anything")
	}
	return query, nil
}

func (q *vectorQuery) usable(vector []float32) bool {
	return q.table.Schema.Metric != table.Cosine || slices.ContainsFunc(vector, func(f float32) bool { return f != 0 })
}

func (q *vectorQuery) given(x *op.Context) ([]float32, error) {
	given := x.Value(q.vector)
	if given.Len() > x.Limits.Dimensions {
		return nil, limits.Exceeded("the length of vector", "dimensions", x.Limits.Dimensions)
	}
	return q.check(x.Temp, given, x.View.Vectors(q.table.Index).Dim())
}

// ofTriggers returns the vectors of the triggers that count, and their rows.
func (q *vectorQuery) ofTriggers(x *op.Context, triggers *batch.Batch) ([][]float32, []int32, error) {
	from := x.View.Vectors(q.from.Index)
	if err := q.checkDims(from.Dim(), x.View.Vectors(q.table.Index).Dim()); err != nil {
		return nil, nil, err
	}
	all, err := from.Fetch(&x.Call, q.spelled.Handles(x, triggers.IDs))
	vectors, rows := table.VectorKind.Make(x.Temp, len(all))[:0], arena.Dirty[int32](x.Temp, len(all))[:0]
	weighted := x.Value(q.weighted).Bool()
	for i, vector := range all {
		if vector != nil && q.usable(vector) && (!weighted || triggers.Scores[i] > 0) {
			vectors, rows = append(vectors, vector), append(rows, int32(i))
		}
	}
	return vectors, rows, err
}

// mean returns the mean of the triggers' vectors, or nil if it gives no query.
func (q *vectorQuery) mean(x *op.Context, triggers *batch.Batch) ([]float32, error) {
	vectors, rows, err := q.ofTriggers(x, triggers)
	if err != nil || len(vectors) == 0 {
		return nil, err
	}
	weights := batch.Repeat(x.Temp, 1.0, len(rows))
	if x.Value(q.weighted).Bool() {
		weights = batch.Gather(x.Temp, triggers.Scores, rows)
	}
	// Weights are taken as shares of the largest, so that no sum overflows.
	sum := arena.Make[float64](x.Temp, len(vectors[0]))
	total := 0.0
	largest := slices.Max(weights)
	for i, vector := range vectors {
		weight := weights[i] / largest
		total += weight
		if q.table.Schema.Metric == table.Cosine {
			weight /= math.Sqrt(simd.Dot(vector, vector))
		}
		for d, f := range vector[:len(sum)] {
			sum[d] += float64(weight * float64(f))
		}
	}
	for d := range sum {
		sum[d] /= total
	}
	if query := convert[float32](x.Temp, sum); q.usable(query) {
		return query, nil
	}
	return nil, nil
}
