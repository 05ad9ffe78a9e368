package operators

import (
	"slices"

	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/expr"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/table"
)

var x2iOp = &op.Declaration{
	Name: "x2i",
	Doc: "Follows each input candidate, a trigger, to its lists. An entry is worth the trigger's score times its " +
		"own, and the entries of one id are combined; the result is sorted. The column `trigger` names the trigger " +
		"that contributed most, the earliest on a tie. `where` also sees `entry.score` and `entry.FIELD`.",
	Recall: true,
	Limit:  recallLimit,
	Args: withFilterArgs(
		tableArg("The lists.", table.KVV),
		op.Arg{Name: "by", Type: op.KeysExpression, Doc: "A trigger's key or keys. Without it, the trigger's id."},
		op.Arg{Name: "per_trigger", Type: op.Count,
			Doc: "How many entries that pass to take from each list. Without it, all."},
		op.Arg{Name: "combine", Type: op.Choice, Choices: []string{"sum", "max"}, Default: "sum",
			Doc: "How the entries of one id are combined."},
	),
	Compile: func(c op.Compiler) op.Run {
		n := &x2iNode{
			table: c.Table("table"), by: c.Expression("by", op.InputCandidates),
			perTrigger: c.Operand("per_trigger"), combine: c.Operand("combine"),
			trigger: c.Makes("trigger", value.String),
		}
		n.spelled = op.KeySpelling(n.table.Schema)
		if n.by != nil && n.by.Source() != "id" {
			c.ReadsByOtherKeys(n.table)
		}
		n.filterSpec = compileFilter(c, op.Sees{Candidate: true, Entry: n.table.Schema})
		if where := n.filterSpec.where; where != nil {
			n.readsEntries = len(where.Sources(expr.EntryScore, expr.EntryField)) > 0
			for _, source := range where.Sources(expr.EntryField) {
				n.entryFields = append(n.entryFields, source.Field)
			}
		}
		c.Explains(n.explain)
		return n.run
	},
}

type x2iNode struct {
	table               op.Table
	spelled             op.Spelling
	by                  *op.Expr
	perTrigger, combine *op.Operand
	trigger             *op.Column
	filterSpec          *filterSpec
	readsEntries        bool
	entryFields         []int
}

func (n *x2iNode) run(x *op.Context) (*batch.Batch, error) {
	triggers, perTrigger := x.In(), x.Count(n.perTrigger)
	if triggers.Len() == 0 || perTrigger == 0 {
		return batch.None, nil
	}
	keys, sources, err := n.keys(x, triggers)
	if err != nil {
		return nil, err
	}
	// When whole lists are read and only ids are judged, judging each id once, after
	// the sums, gives the same result for less.
	judgeLast := n.filterSpec.passesAll() || perTrigger == op.All && !n.readsEntries
	var lists []table.List
	var excluded []ids.Handle
	if !judgeLast {
		lists, err = n.passingEntries(x, keys, perTrigger)
	} else {
		excluded, err = n.filterSpec.excludedIDs(x)
		if err != nil {
			return nil, err
		}
		lists, err = fetchLists(x, n.table, keys, perTrigger, nil)
	}
	if err != nil {
		return nil, err
	}

	sum := x.Value(n.combine).Str() == "sum"
	acc := newAccumulator(x, lists, excluded, sum, n.trigger.Wanted)
	for i := range lists {
		if err := x.Work(len(lists[i].Values) + 1); err != nil {
			return nil, err
		}
		prefetchAhead(lists[i:])
		acc.add(&lists[i], triggers.Scores[sources[i]], sources[i])
	}
	found, err := acc.combine(x)
	if err != nil {
		return nil, err
	}
	var f filter
	if judgeLast {
		f, err = n.filterSpec.prepareWhere(x, found)
		if err != nil {
			return nil, err
		}
	}
	return acc.best(x, &f, n.trigger, triggers.IDs)
}

// keys returns the keys to read, and for each the trigger that it comes from.
func (n *x2iNode) keys(x *op.Context, triggers *batch.Batch) ([]ids.Handle, []int32, error) {
	if n.by == nil {
		return n.spelled.Handles(x, triggers.IDs), batch.Sequence(x.Temp, triggers.Len()), nil
	}
	by, err := x.Eval(n.by, op.Of(triggers))
	if err != nil {
		return nil, nil, err
	}
	total := by.Elements()
	if err := x.Spend(total); err != nil {
		return nil, nil, err
	}
	keys, sources := arena.Dirty[ids.Handle](x.Temp, total)[:0], arena.Dirty[int32](x.Temp, total)[:0]
	for i := range by.Len {
		for list, j := by.At(i), 0; j < list.Len(); j++ {
			keys, sources = append(keys, n.spelled.Key(x, list.At(j))), append(sources, int32(i))
		}
	}
	return keys, sources, nil
}

// passingEntries returns the first entries of each key that pass. It reads further
// into only those lists that have not yet given enough.
func (n *x2iNode) passingEntries(x *op.Context, keys []ids.Handle, most int) ([]table.List, error) {
	f, err := n.filterSpec.prepare(x, len(keys)*min(2*most, recallLimit))
	if err != nil {
		return nil, err
	}
	passing, short := table.ListKind.Make(x.Temp, len(keys)), batch.Sequence(x.Temp, len(keys))
	err = widen(most, op.All, func(first int) (bool, error) {
		lists, err := fetchLists(x, n.table, batch.Gather(x.Temp, keys, short), first, n.entryFields)
		if err != nil {
			return false, err
		}
		entries := n.entriesOf(x, lists)
		pass, err := f.test(x, entries)
		if err != nil {
			return false, err
		}
		asked, at := short, 0
		short = short[:0]
		for i, key := range asked {
			end := at + len(lists[i].Values)
			rows := batch.Where(x.Temp, pass[at:end], most)
			passing[key] = table.List{
				Values: batch.Gather(x.Temp, entries.IDs[at:end], rows),
				Wide:   batch.Gather(x.Temp, entries.Scores[at:end], rows),
			}
			if len(rows) < most && end-at < lists[i].Total {
				short = append(short, key)
			}
			at = end
		}
		return len(short) == 0, nil
	})
	return passing, err
}

// entriesOf lays the entries of some lists end to end, to be judged in one go.
func (n *x2iNode) entriesOf(x *op.Context, lists []table.List) op.Subject {
	var all op.Subject
	for i := range lists {
		all.Len += len(lists[i].Values)
	}
	all.IDs, all.Scores = arena.Dirty[ids.Handle](x.Temp, all.Len)[:0], arena.Dirty[float64](x.Temp, all.Len)[:0]
	all.Entries = value.Columns.Make(x.Temp, len(n.table.Schema.Fields))
	for _, field := range n.entryFields {
		all.Entries[field] = value.NewColumn(x.Temp, n.table.Schema.Fields[field].Type, all.Len)
	}
	for i := range lists {
		list := &lists[i]
		for f, field := range n.entryFields {
			for j := range list.Values {
				all.Entries[field].Set(len(all.IDs)+j, list.Fields[f].At(j))
			}
		}
		all.IDs, all.Scores = append(all.IDs, list.Values...), append(all.Scores, entryScores(x.Temp, list)...)
	}
	return all
}

func (n *x2iNode) explain(x *op.Context, id ids.Handle) (query.Verdict, error) {
	verdict := op.Verdict(query.Absent, "is in none of the lists in %s that the %d triggers lead to",
		n.table.Name, x.In().Len())
	keys, _, err := n.keys(x, x.In())
	if err != nil {
		return verdict, err
	}
	lists, err := fetchLists(x, n.table, keys, op.All, n.entryFields)
	if err != nil {
		return verdict, err
	}
	for i := range lists {
		row := slices.Index(lists[i].Values, id)
		if row < 0 {
			continue
		}
		verdict, err = n.filterSpec.explain(x, n.entriesOf(x, lists[i:i+1]), row)
		if err != nil || verdict.Outcome == "" {
			break
		}
	}
	if perTrigger := x.Count(n.perTrigger); verdict.Outcome == "" && perTrigger < op.All {
		verdict = op.Verdict(query.Cut, "is not among the first %d entries (per_trigger) of any trigger's list",
			perTrigger)
	}
	return verdict, err
}
