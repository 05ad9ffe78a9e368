package dag

import (
	"fmt"
	"slices"
	"time"

	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/query"
)

// inquiry explains one node's output, after the real run and from its results.
type inquiry struct {
	*run
	x     *op.Context
	n     *node
	asked []string

	uncut *batch.Batch // the node run again with a higher limit
	depth int          // that limit
}

// why follows each id through the recall nodes and every node that received it. It
// has a deadline of its own, and each node a fresh allowance of entries.
func (r *run) why(x *op.Context, asked []string) (map[string][]query.Verdict, error) {
	r.Deadline = time.Now().Add(time.Duration(r.Limits.TimeoutMS) * time.Millisecond)
	asked, verdicts := distinct(slices.Clone(asked)), map[string][]query.Verdict{}
	for _, id := range asked {
		verdicts[id] = []query.Verdict{}
	}
	defer x.Temp.Reset()
	for _, n := range r.plan.nodes {
		if !r.records[n.index].ended.Load() {
			continue
		}
		q := inquiry{run: r, x: x, n: n, asked: asked}
		for _, id := range asked {
			h := x.Key(value.OfString(id))
			if !n.operator.Recall && !q.received(h) {
				continue
			}
			verdict, err := q.verdict(h)
			if err != nil {
				return nil, fault.At(n.name, fmt.Errorf("explaining %q: %w", id, err))
			}
			verdict.Node = n.name
			verdicts[id] = append(verdicts[id], verdict)
		}
	}
	return verdicts, nil
}

func (q *inquiry) received(h ids.Handle) bool {
	return slices.ContainsFunc(q.n.inputs, func(in op.Input) bool { return slices.Contains(q.Outputs[in.Node].IDs, h) })
}

// begin readies the context to run the node, or part of it, again.
func (q *inquiry) begin(need int) {
	x := q.x
	x.Temp.Reset()
	x.Node, x.Inputs, x.Need, x.Exhaustive = q.n.index, q.n.inputs, need, true
	q.Spent.Store(0)
}

func (q *inquiry) verdict(h ids.Handle) (query.Verdict, error) {
	out := q.Outputs[q.n.index]
	if row := slices.Index(out.IDs, h); row >= 0 {
		verdict := op.Verdict(query.Kept, "is at position %d of %d, with a score of %.6g", row+1, out.Len(), out.Scores[row])
		verdict.Position = row + 1
		return verdict, nil
	}
	q.begin(op.All)
	if record := &q.records[q.n.index]; record.skipped || record.err != nil {
		return q.skipped(h, record), nil //nolint:nilerr // the node's failure is the verdict
	}
	if q.n.away {
		return q.peerVerdict(h)
	}
	var verdict query.Verdict
	if q.n.explain != nil {
		var err error
		if verdict, err = q.n.explain(q.x, h); err != nil || verdict.Outcome != "" && verdict.Outcome != query.Cut {
			return verdict, err
		}
	}
	switch rank, err := q.rank(h); {
	case err != nil && fault.From(err).Code == fault.TooLarge && q.uncut != nil:
		return op.Verdict(query.Cut, "would come after the first %d, past the limit of %d", q.uncut.Len(), q.Count(q.n.limit)), nil
	case err != nil || rank > 0:
		return q.cutAt(rank), err
	case verdict.Outcome == "":
		return op.Verdict(query.Filtered, "was dropped because its new score is null or not finite"), nil
	}
	return verdict, nil
}

func (q *inquiry) skipped(h ids.Handle, record *record) query.Verdict {
	row := slices.Index(q.passedOn(q.x, q.n).IDs, h)
	switch offset := q.Count(q.n.offset); {
	case row >= 0 && q.gatesOpen() && (row < offset || row >= offset+q.Count(q.n.limit)):
		return q.cutAt(row + 1)
	case record.err != nil:
		return op.Verdict(query.Absent, "was not looked for, because this optional node failed: %v", record.err)
	}
	return op.Verdict(query.Absent, "was not looked for, because this node was skipped: a `when` is not true")
}

func (q *inquiry) gatesOpen() bool {
	open, _ := q.n.gatesOpen(q.x) // an error closed them in the real run too
	return open
}

// rank returns the position that an id would have with no offset or limit, or 0.
func (q *inquiry) rank(h ids.Handle) (int, error) {
	for {
		if q.uncut != nil {
			if row := slices.Index(q.uncut.IDs, h); row >= 0 || q.uncut.Len() < q.depth {
				return row + 1, nil
			}
		}
		depth := min(op.All, 16*max(q.depth, q.need(q.n), 64))
		q.begin(depth)
		uncut, err := q.n.run(q.x)
		if err != nil {
			return 0, err
		}
		q.uncut, q.depth = uncut, depth
	}
}

func (q *inquiry) cutAt(rank int) (verdict query.Verdict) {
	switch offset := q.Count(q.n.offset); {
	case rank <= offset:
		verdict = op.Verdict(query.Cut, "would be at position %d, within the offset of %d", rank, offset)
	case rank > q.need(q.n):
		verdict = op.Verdict(query.Cut, "would be at position %d, but only the first %d are kept", rank, q.need(q.n))
	case q.scattered(q.n) && (offset > 0 || q.n.scan == nil):
		verdict = op.Verdict(query.Cut, "would be at position %d among all shards, but its own shard left it out", rank)
	default:
		verdict = op.Verdict(query.Missed, "would be at position %d in an exact search, but the index did not find it", rank)
	}
	verdict.Position = rank
	return verdict
}
