package dag

import (
	"fmt"
	"slices"

	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/dag/internal/plan"
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/query"
)

var (
	outputKind  = arena.NewKind[query.Output]()
	channelKind = arena.NewKind[query.Channel]()
	fieldKind   = arena.NewKind[query.Field]()
	scoresKind  = arena.NewKind[[]float64]()
	fetchedKind = arena.NewKind[[]value.Column]()
)

// More than prefetchedIDs would leave the cache before they were read.
const prefetchedIDs = 1 << 10

// collect gathers the answer once every node has ended.
func (r *run) collect(x *op.Context) error {
	r.result.Outputs = outputKind.Make(x.Arena, len(r.plan.Outputs))
	for i, out := range r.plan.Outputs {
		b, to := r.Outputs[out.Last.Index], &r.result.Outputs[i]
		to.Node = out.Node.Name
		x.IDs.Prefetch(b.IDs[:min(b.Len(), prefetchedIDs)])
		limit := r.Count(out.Node.Limit)
		to.Short = b.Len() < limit && limit < op.All
		channels, err := channelsOf(x, b)
		if err != nil {
			return err
		}
		to.Channels = channels
		if err := collectFields(x, r.plan, b, out.Fields, to); err != nil {
			return err
		}
		to.IDs, to.Scores = x.Column(b, "id", value.String).Strings, b.Scores
		r.result.Size = to.AddSize(r.result.Size, r.Limits.ResponseBytes)
		if r.result.Size > r.Limits.ResponseBytes {
			return limits.Exceeded("the size of the response", "response_bytes", r.Limits.ResponseBytes)
		}
		if err := x.Work(1 + b.Len()); err != nil {
			return err
		}
	}
	if r.Logged {
		r.result.Logged = logged(x, r)
	}
	if r.noted.Load() || r.AnyIncomplete.Load() {
		r.collectNotes()
	}
	if r.peers != nil {
		r.result.Warnings = append(r.result.Warnings, slices.Concat(r.peers.warnings...)...)
	}
	return nil
}

// channelsOf returns the scores that each recall node gave some candidates.
func channelsOf(x *op.Context, b *batch.Batch) ([]query.Channel, error) {
	byNode := scoresKind.Make(x.Arena, len(x.NodeNames))
	if !b.Channels(x.Arena, byNode, x.Limits.Entries) {
		return nil, x.TooManyEntries()
	}
	found := 0
	for _, scores := range byNode {
		found += min(len(scores), 1)
	}
	channels := channelKind.Make(x.Arena, found)[:0]
	for node, scores := range byNode {
		if scores != nil {
			channels = append(channels, query.Channel{Name: x.NodeNames[node], Scores: scores})
		}
	}
	return channels, nil
}

func collectFields(x *op.Context, p *plan.Plan, b *batch.Batch, fields []plan.OutputField, to *query.Output) error {
	if b.Len()*len(fields) > x.Limits.Entries {
		return x.TooManyEntries()
	}
	fetched := fetchedKind.Make(x.Arena, len(p.Fetches))
	for i, fetch := range p.Fetches {
		_, columns, err := x.View.Rows(fetch.Table).Fetch(&x.Call, b.IDs, fetch.Fields)
		if err != nil {
			return err
		}
		fetched[i] = columns
	}
	to.Fields = fieldKind.Make(x.Arena, len(fields))
	for i, field := range fields {
		to.Fields[i].Name = field.Name
		if field.Fetch < 0 {
			to.Fields[i].Values = x.Column(b, field.Name, field.ColumnType)
		} else {
			to.Fields[i].Values = fetched[field.Fetch][field.Index]
		}
	}
	return nil
}

func (r *run) collectNotes() {
	for i, note := range r.notes {
		name := r.plan.Nodes[i].Name
		if note.degraded != nil {
			r.result.Degraded = append(r.result.Degraded, *fault.From(fault.At(name, note.degraded)))
		}
		if r.Incomplete[i] && r.anyIncomplete(r.plan.Nodes[i].Checks) {
			r.result.Warnings = append(r.result.Warnings,
				fmt.Sprintf("node %s: passed nothing, as it checks candidates against a node that lacks a shard", name))
		}
		if note.dropped > 0 {
			r.result.Warnings = append(r.result.Warnings,
				fmt.Sprintf("node %s: dropped %d candidates whose score was null or not finite", name, note.dropped))
		}
	}
}
