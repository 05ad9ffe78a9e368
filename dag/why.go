package dag

import (
	"fmt"
	"slices"
	"time"

	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/dag/internal/plan"
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/query"
)

// explainer explains one node's output, after the real run and from its results.
type explainer struct {
	run   *run
	x     *op.Context
	n     *plan.Node
	asked []string

	deeper *batch.Batch // the node run again with a higher limit
	depth  int          // that limit
}

// why follows each id through the recall nodes and every node that received it. It
// has a deadline of its own, and each node a fresh allowance of entries.
func (r *run) why(x *op.Context, asked []string) (map[string][]query.Verdict, error) {
	r.Deadline = time.Now().Add(time.Duration(r.Limits.TimeoutMS) * time.Millisecond)
	asked = plan.Distinct(slices.Clone(asked))
	verdicts := map[string][]query.Verdict{}
	for _, id := range asked {
		verdicts[id] = []query.Verdict{}
	}
	spellings := []op.Spelling{op.AsWritten}
	for _, n := range r.plan.Nodes {
		if !slices.Contains(spellings, n.Spelling) {
			spellings = append(spellings, n.Spelling)
		}
	}
	defer x.Temp.Reset()
	for _, n := range r.plan.Nodes {
		if !r.records[n.Index].ended.Load() {
			continue
		}
		e := explainer{run: r, x: x, n: n, asked: asked}
		for _, id := range asked {
			h, concerned := e.handle(id, spellings)
			if !concerned {
				continue
			}
			verdict, err := e.verdict(id, h)
			if err != nil {
				return nil, fault.At(n.Name, fmt.Errorf("explaining %q: %w", id, err))
			}
			verdict.Node = n.Name
			verdicts[id] = append(verdicts[id], verdict)
		}
	}
	return verdicts, nil
}

// handle returns an id as the node spells it. A node that only passes candidates on must have received
// it, in one of the plan's spellings.
func (e *explainer) handle(id string, spellings []op.Spelling) (h ids.Handle, concerned bool) {
	if e.n.Operator.Recall {
		return e.spelled(id, e.n.Spelling), true
	}
	for _, spelling := range spellings {
		if h = e.spelled(id, spelling); e.received(h) {
			return h, true
		}
	}
	return h, false
}

func (e *explainer) spelled(id string, spelling op.Spelling) ids.Handle {
	return spelling.Handles(e.x, []ids.Handle{e.x.Key(value.OfString(id))})[0]
}

func (e *explainer) received(h ids.Handle) bool {
	return slices.ContainsFunc(e.n.Inputs, func(in op.Input) bool {
		return slices.Contains(e.x.Outputs[in.Node].IDs, h)
	})
}

// begin readies the context to run the node, or part of it, again.
func (e *explainer) begin(need int) {
	x := e.x
	x.Temp.Reset()
	x.Node, x.Inputs = e.n.Index, e.n.Inputs
	x.Need, x.Exhaustive = need, true
	e.x.Spent.Store(0)
}

func (e *explainer) verdict(id string, h ids.Handle) (query.Verdict, error) {
	out := e.x.Outputs[e.n.Index]
	if row := slices.Index(out.IDs, h); row >= 0 {
		verdict := op.Verdict(query.Kept, "is at position %d of %d, with a score of %.6g", row+1, out.Len(), out.Scores[row])
		verdict.Position = row + 1
		return verdict, nil
	}
	e.begin(op.All)
	if record := &e.run.records[e.n.Index]; record.skipped || record.err != nil {
		return e.skipped(h, record), nil //nolint:nilerr // the node's failure is the verdict
	}
	if e.n.Remote {
		return e.run.peers.verdict(e.x, e.n, e.asked, id)
	}
	var verdict query.Verdict
	if e.n.Explain != nil {
		var err error
		verdict, err = e.n.Explain(e.x, h)
		if err != nil || verdict.Outcome != "" && verdict.Outcome != query.Cut {
			return verdict, err
		}
	}
	switch rank, err := e.rank(h); {
	case err != nil && fault.From(err).Code == fault.TooLarge && e.deeper != nil:
		return op.Verdict(query.Cut, "would come after the first %d, past the limit of %d",
			e.deeper.Len(), e.x.Count(e.n.Limit)), nil
	case err != nil || rank > 0:
		return e.cutAt(rank), err
	case verdict.Outcome == "":
		return op.Verdict(query.Filtered, "was dropped because its new score is null or not finite"), nil
	}
	return verdict, nil
}

func (e *explainer) skipped(h ids.Handle, record *record) query.Verdict {
	row := slices.Index(passedOn(e.x, e.n).IDs, h)
	switch offset := e.x.Count(e.n.Offset); {
	case row >= 0 && e.gatesOpen() && (row < offset || row >= offset+e.x.Count(e.n.Limit)):
		return e.cutAt(row + 1)
	case !chosen(e.x, e.n):
		return op.Verdict(query.Absent, "was not looked for, because the switch %s chose no case that needs this node",
			e.n.Cases[0].Switch.Name)
	case record.err != nil:
		return op.Verdict(query.Absent, "was not looked for, because this optional node failed: %v", record.err)
	}
	return op.Verdict(query.Absent, "was not looked for, because this node was skipped: a `when` is not true")
}

func (e *explainer) gatesOpen() bool {
	open, _ := gatesOpen(e.x, e.n) // an error closed them in the real run too
	return open
}

// rank returns the position that an id would have with no offset or limit, or 0.
func (e *explainer) rank(h ids.Handle) (int, error) {
	for {
		if e.deeper != nil {
			if row := slices.Index(e.deeper.IDs, h); row >= 0 || e.deeper.Len() < e.depth {
				return row + 1, nil
			}
		}
		depth := min(op.All, 16*max(e.depth, need(e.x, e.n), 64))
		e.begin(depth)
		deeper, err := e.n.Run(e.x)
		if err != nil {
			return 0, err
		}
		e.deeper, e.depth = deeper, depth
	}
}

func (e *explainer) cutAt(rank int) (verdict query.Verdict) {
	switch offset := e.x.Count(e.n.Offset); {
	case rank <= offset:
		verdict = op.Verdict(query.Cut, "would be at position %d, within the offset of %d", rank, offset)
	case rank > need(e.x, e.n):
		verdict = op.Verdict(query.Cut, "would be at position %d, but only the first %d are kept", rank, need(e.x, e.n))
	case e.n.Scattered() && (offset > 0 || e.n.Scan == nil):
		verdict = op.Verdict(query.Cut, "would be at position %d among all shards, but its own shard left it out", rank)
	default:
		verdict = op.Verdict(query.Missed, "would be at position %d in an exact search, but the index did not find it", rank)
	}
	verdict.Position = rank
	return verdict
}
