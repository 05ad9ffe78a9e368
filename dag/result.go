package dag

import (
	"fmt"
	"slices"
	"strings"

	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/query"
)

// output is a node whose candidates are returned.
type output struct {
	node   *node
	fields []outputField
}

// outputField is a column of the given type or, if fetch is not -1, a table field.
type outputField struct {
	name         string
	columnType   value.Type
	fetch, place int
}

type tableFields struct {
	table  int
	fields []int
}

func (c *compiler) compileOutputs(top *scope) {
	var all columns
	for _, name := range c.doc.outputs {
		err := attempt(func() { c.outputs = append(c.outputs, output{node: top.node(name)}) })
		if err != nil {
			refuse(fmt.Errorf("outputs: %w", err))
		}
		all = all.union(top.node(name).columns)
	}
	for _, name := range c.doc.fields {
		if err := attempt(func() { c.compileField(name, all) }); err != nil {
			refuse(fmt.Errorf("fields: %w", err))
		}
	}
}

func (c *compiler) compileField(name string, all columns) {
	field := outputField{name: name, fetch: -1}
	if tableName, fieldName, dotted := strings.Cut(name, "."); dotted {
		t := c.outputTable(tableName)
		if field.fetch = slices.IndexFunc(c.fetches, func(f tableFields) bool { return f.table == t }); field.fetch < 0 {
			field.fetch, c.fetches = len(c.fetches), append(c.fetches, tableFields{table: t})
		}
		fetch := &c.fetches[field.fetch]
		field.place = len(fetch.fields)
		fetch.fields = append(fetch.fields, must(c.catalog.Schemas[t].FindField(tableName, fieldName)))
	} else if all.types[name] != clash {
		c.columnType(all, name) // some output must have it; in the others it is null
	}
	for i := range c.outputs {
		out := &c.outputs[i]
		if field.fetch < 0 {
			field.columnType = c.columnType(columns{out.node.columns.types, true}, name)
		}
		out.fields = append(out.fields, field)
	}
}

var (
	outputKind  = arena.NewKind[query.Output]()
	channelKind = arena.NewKind[query.Channel]()
	fieldKind   = arena.NewKind[query.Field]()
	scoresKind  = arena.NewKind[[]float64]()
	fetchedKind = arena.NewKind[[]value.Column]()
)

// collect gathers the answer once every node has ended.
func (r *run) collect(x *op.Context) error {
	r.result.Outputs = outputKind.Make(x.Arena, len(r.plan.outputs))
	for i, out := range r.plan.outputs {
		b, to := r.Outputs[out.node.index], &r.result.Outputs[i]
		to.Node, to.IDs, to.Scores = out.node.name, x.Column(b, "id", value.String).Strings, b.Scores
		limit := r.Count(out.node.limit)
		to.Short = b.Len() < limit && limit < op.All
		channels, err := channelsOf(x, b)
		if err != nil {
			return err
		}
		to.Channels = channels
		if err := r.collectFields(x, b, out.fields, to); err != nil {
			return err
		}
	}
	if r.noted.Load() {
		r.collectNotes()
	}
	if r.sending != nil {
		r.collectPeerWarnings()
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

func (r *run) collectFields(x *op.Context, b *batch.Batch, fields []outputField, to *query.Output) (err error) {
	if b.Len()*len(fields) > r.Limits.Entries {
		return r.TooManyEntries()
	}
	fetched := fetchedKind.Make(x.Arena, len(r.plan.fetches))
	for i, fetch := range r.plan.fetches {
		if _, fetched[i], err = r.View.Rows(fetch.table).Fetch(&x.Call, b.IDs, fetch.fields); err != nil {
			return err
		}
	}
	to.Fields = fieldKind.Make(x.Arena, len(fields))
	for i, field := range fields {
		to.Fields[i].Name = field.name
		if field.fetch < 0 {
			to.Fields[i].Values = x.Column(b, field.name, field.columnType)
		} else {
			to.Fields[i].Values = fetched[field.fetch][field.place]
		}
	}
	return nil
}

func (r *run) collectNotes() {
	for i, note := range r.notes {
		name := r.plan.nodes[i].name
		if note.degraded != nil {
			r.result.Degraded = append(r.result.Degraded, *fault.From(fault.At(name, note.degraded)))
		}
		if note.dropped > 0 {
			r.result.Warnings = append(r.result.Warnings,
				fmt.Sprintf("node %s: dropped %d candidates whose score was null or not finite", name, note.dropped))
		}
	}
}
