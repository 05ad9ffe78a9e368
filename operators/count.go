package operators

import (
	"slices"
	"strings"

	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/expr"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/table"
)

var countOp = &op.Declaration{
	Name: "count",
	Doc: "[Counts](search.md#count) the rows of `table` that a `search` would find, or the candidates of `in`. It " +
		"gives the one candidate `all` or, with `by`, one for each value, sorted. The score is the number of rows, " +
		"or the total of `sum`.",
	Recall: true,
	Totals: true,
	Inputs: op.OptionalInput,
	Args: withFilterArgs(withMatchArgs(
		op.Arg{Name: "table", Type: op.TableName, Kinds: []table.Kind{table.KV}, Doc: "The rows, unless there is `in`."},
		op.Arg{Name: "by", Type: op.AnyExpression,
			Doc: "The value to count by. A list counts under each of its elements, and null under none."},
		op.Arg{Name: "sum", Type: op.NumberExpression, Doc: "What a row adds in place of 1. Null adds nothing."},
	)...),
	Compile: compileCount,
}

type countNode struct {
	selection // without a table, only its filter
	by, sum   *op.Expr
	shards    op.Summaries // nil without a table
}

func compileCount(c op.Compiler) op.Run {
	if c.Given("table") == (len(c.Inputs()) > 0) {
		c.Refuse(fault.Bad(`count needs either "table", to count rows, or "in", to count candidates`))
	}
	n, sees := new(countNode), op.Sees{Candidate: true}
	if c.Given("table") {
		if c.Name("table") == "" {
			c.Refuse(fault.Bad("table is empty, but needs %s", op.TableName))
		}
		n.selection = compileSelection(c)
		n.scanShards = c.Scans(n.table, n.scanOne)
		n.shards = c.Summarizes(n.table, n.countShard)
	} else {
		if slices.ContainsFunc([]string{"text", "field", "fields", "match"}, c.Given) {
			c.Refuse(fault.Bad(`words are matched only in a "table"; with "in", match them in a search before the count`))
		}
		sees = op.InputCandidates
		n.all = compileFilter(c, sees)
	}
	n.by, n.sum = c.Expression("by", sees), c.Expression("sum", sees)
	c.Explains(n.explain)
	return n.run
}

func (n *countNode) run(x *op.Context) (*batch.Batch, error) {
	totals := newGroupTotals(x, n.by != nil)
	add := n.countInput
	if n.shards != nil {
		add = n.countShards
	}
	if err := add(x, totals); err != nil {
		return nil, err
	}
	return totals.ranked(), nil
}

func (n *countNode) countInput(x *op.Context, totals *groupTotals) error {
	in := op.Of(x.In())
	f, err := n.all.prepare(x, in.Len)
	if err != nil {
		return err
	}
	pass, err := f.test(x, in)
	if err != nil {
		return err
	}
	return n.countRows(x, totals, in, pass)
}

func (n *countNode) countShards(x *op.Context, totals *groupTotals) error {
	shards, err := n.shards(x, table.Probe{K: 1})
	for i := 0; i < len(shards) && err == nil; i++ {
		err = totals.addSummary(shards[i])
	}
	return err
}

// countShard totals the rows held here. Every value goes back, as one that is rare here may be common elsewhere.
func (n *countNode) countShard(x *op.Context, probe table.Probe) (*batch.Batch, error) {
	search, err := n.newSearch(x, probe)
	if err != nil {
		return nil, err
	}
	search.Rescores, search.Visits, search.Unscored = true, true, true
	totals := newGroupTotals(x, n.by != nil)
	if field, plain := n.plainField(); plain && n.sum == nil && n.others.passesAll() {
		search.Counter = &table.Counter{By: field, Add: func(v value.Value, rows int) error {
			return totals.add(v, float64(rows))
		}}
	} else {
		err = n.judgeWith(x, search, func(rows op.Subject, pass []bool) error {
			return n.countRows(x, totals, rows, pass)
		})
	}
	if err == nil {
		_, err = n.search(x, search)
	}
	return totals.summary(), err
}

// plainField reports whether by is just a field of the table, or is absent, which gives -1.
func (n *countNode) plainField() (int, bool) {
	if n.by == nil {
		return -1, true
	}
	read := n.by.Sources(expr.Field)
	if len(read) != 1 || read[0].Table != n.table.Index || read[0].Label != strings.TrimSpace(n.by.Source()) {
		return 0, false
	}
	return read[0].Field, true
}

func (n *countNode) countRows(x *op.Context, totals *groupTotals, rows op.Subject, pass []bool) (err error) {
	var values value.Column // of type Null
	if n.by != nil {
		if values, err = x.Eval(n.by, rows); err != nil {
			return err
		}
	}
	amounts := batch.Repeat(x.Arena, 1.0, rows.Len)
	if n.sum != nil {
		if amounts, err = x.Numbers(n.sum, rows); err != nil {
			return err
		}
	}
	for i := 0; i < rows.Len && err == nil; i++ {
		if pass[i] {
			err = totals.add(values.At(i), amounts[i])
		}
	}
	return err
}

// scanOne tells an explanation whether one row matches.
func (n *countNode) scanOne(x *op.Context, probe table.Probe) ([][]table.Hit, error) {
	search, err := n.newSearch(x, probe)
	if err != nil {
		return nil, err
	}
	return n.search(x, search)
}

// explain takes an id as one of the values, and failing that as a row that may have been counted.
func (n *countNode) explain(x *op.Context, id ids.Handle) (query.Verdict, error) {
	if all, err := n.run(x); err != nil || slices.Contains(all.IDs, id) {
		return query.Verdict{}, err
	}
	rows, row, verdict, err := n.explainRow(x, id)
	if err != nil || verdict.Outcome != "" {
		return verdict, err
	}
	if n.by == nil {
		return op.Verdict(query.Absent, "is counted under `all`"), nil
	}
	values, err := x.Eval(n.by, rows)
	if err != nil {
		return query.Verdict{}, err
	}
	if v := values.At(row); v.Len() > 0 && !v.Equal(value.OfString("")) {
		return op.Verdict(query.Absent, "is counted under %.200s", v), nil
	}
	return op.Verdict(query.Filtered, "is not counted, because `%s` is null or empty", n.by.Source()), nil
}

// explainRow finds an id among some rows, or says why it is not counted.
func (n *countNode) explainRow(x *op.Context, id ids.Handle) (rows op.Subject, row int, v query.Verdict, err error) {
	if n.shards != nil {
		rows, v, err = n.selection.explain(x, id)
		return rows, 0, v, err
	}
	rows = op.Of(x.In())
	if row = slices.Index(rows.IDs, id); row < 0 {
		return rows, 0, op.Verdict(query.Absent, "is neither a value that was counted nor a candidate of the input"), nil
	}
	v, err = n.all.explain(x, rows, row)
	return rows, row, v, err
}
