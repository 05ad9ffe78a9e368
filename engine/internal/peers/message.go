package peers

import (
	"encoding/json"
	"time"

	"github.com/trawl/trawl/dag/remote"
	"github.com/trawl/trawl/internal/base/bit"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/wire"
)

// The calls between clusters. Their messages are FlatBuffers tables with the slots below,
// which are only ever added to. Slot 0 of a reply is its failure.
const (
	runMethod     = "/trawl.v1.Peer/Run"
	outlineMethod = "/trawl.v1.Peer/Outline"
)

// outlineJSON is the slot of the reply to Outline.
const outlineJSON = 1

// The slots of an errand.
const (
	errandRequest = iota
	errandNumbers
	errandInputs
	errandTraceID
	errandWhy
	errandNode
	errandPlan
)

// The slots of a report.
const (
	reportNumbers = iota + 1
	reportNodes
	reportWarnings
	reportWhy // JSON
)

// The slots of a node's output.
const (
	carriedDegraded = iota
	carriedNode
	carriedNumbers
	carriedKeys
	carriedText
	carriedScores
	carriedColumns
	carriedChannels // their names
	carriedChannelScores
	carriedMember
)

func encodeErrand(request []byte, e *remote.FragmentRequest, traceID string, patience time.Duration) []byte {
	b := wire.NewBuilder()
	b.Finish(b.PutTable([]wire.Offset{
		errandRequest: wire.PutVector(b, request),
		errandNumbers: wire.PutVector(b, []int64{e.Now, e.Spent, int64(bit.Of(e.Traced)), int64(patience)}),
		errandInputs:  putCarried(b, e.Inputs),
		errandTraceID: b.PutString(traceID),
		errandNode:    b.PutString(e.Node),
		errandPlan:    b.PutString(e.Plan),
		errandWhy:     b.PutStrings(e.Why),
	}))
	return b.Take()
}

// decodeErrand returns a request and its fragment, with the caller's patience as its timeout.
func decodeErrand(message []byte) (*query.Request, *remote.FragmentRequest, error) {
	t := wire.Root(message)
	n, encoded := t.Numbers(errandNumbers, 4), wire.Vector[byte](t, errandRequest)
	errand := &remote.FragmentRequest{
		Kind: remote.Peer, Now: n[0], Spent: max(n[1], 0), Traced: n[2] != 0,
		Inputs: wire.Tables(t, errandInputs, readCarried), Node: t.String(errandNode), Plan: t.String(errandPlan),
	}
	traceID := t.String(errandTraceID)
	if why := t.Strings(errandWhy); t.Require(len(why) <= query.MaxWhy) && len(why) > 0 {
		errand.Why = why
	}
	if err := t.Err(); err != nil {
		return nil, nil, err
	}
	request, _, err := wire.DecodeQuery(encoded)
	if err != nil {
		return nil, nil, err
	}
	request.TraceID, request.Timeout = traceID, max(time.Duration(n[3]), 1)
	return request, errand, nil
}

func encodeReport(r *remote.FragmentResult) *wire.Builder {
	var why []byte
	if r.Why != nil {
		why, _ = json.Marshal(r.Why) // strings and ints
	}
	b := wire.NewBuilder()
	b.Finish(b.PutTable([]wire.Offset{
		reportNumbers:  wire.PutVector(b, []int64{r.Spent}),
		reportNodes:    putCarried(b, r.Outputs),
		reportWarnings: b.PutStrings(r.Warnings),
		reportWhy:      wire.PutVector(b, why),
	}))
	return b
}

func decodeReport(message []byte) (*remote.FragmentResult, error) {
	t := wire.Root(message)
	if err := t.ReplyErr(); err != nil {
		return nil, err
	}
	r := &remote.FragmentResult{Spent: t.Numbers(reportNumbers, 1)[0], Outputs: wire.Tables(t, reportNodes, readCarried), Warnings: t.Strings(reportWarnings)}
	why := wire.Vector[byte](t, reportWhy)
	t.Require(len(why) == 0 || json.Unmarshal(why, &r.Why) == nil)
	return r, t.ReplyErr()
}

func putCarried(b *wire.Builder, lists []remote.NodeOutput) wire.Offset {
	return b.PutEach(len(lists), func(i int) wire.Offset {
		c := &lists[i]
		names, scores := make([]string, len(c.Channels)), make([]float64, 0, len(c.Channels)*len(c.Scores))
		for j, channel := range c.Channels {
			names[j], scores = channel.Name, append(scores, channel.Scores...)
		}
		slots := []wire.Offset{
			carriedNode:          b.PutString(c.Node),
			carriedNumbers:       wire.PutVector(b, []int64{int64(c.Dropped), int64(bit.Of(c.Skipped)), int64(c.Start), int64(c.End)}),
			carriedKeys:          wire.PutVector(b, c.IDs.Keys),
			carriedText:          wire.PutVector(b, c.IDs.Text),
			carriedScores:        wire.PutVector(b, c.Scores),
			carriedColumns:       b.PutEach(len(c.Columns), func(j int) wire.Offset { return b.PutColumn(c.Columns[j].Name, &c.Columns[j].Values) }),
			carriedChannels:      b.PutStrings(names),
			carriedChannelScores: wire.PutVector(b, scores),
			carriedMember:        b.PutString(c.Member),
		}
		if c.Degraded != nil {
			slots[carriedDegraded] = b.PutFailure(c.Degraded)
		}
		return b.PutTable(slots)
	})
}

func readCarried(t wire.Table) remote.NodeOutput {
	n := t.Numbers(carriedNumbers, 4)
	c := remote.NodeOutput{
		Node: t.String(carriedNode), Member: t.String(carriedMember), Scores: wire.Vector[float64](t, carriedScores),
		IDs:     ids.Packed{Keys: wire.Vector[uint64](t, carriedKeys), Text: wire.Vector[byte](t, carriedText)},
		Dropped: int(n[0]), Skipped: n[1] != 0, Start: time.Duration(n[2]), End: time.Duration(n[3]),
	}
	rows, names, scores := len(c.Scores), t.Strings(carriedChannels), wire.Vector[float64](t, carriedChannelScores)
	if !t.Require(len(c.IDs.Keys) == rows && len(scores) == len(names)*rows) {
		return c
	}
	for i, name := range names {
		c.Channels = append(c.Channels, query.Channel{Name: name, Scores: scores[i*rows:][:rows]})
	}
	for _, column := range wire.Tables(t, carriedColumns, wire.ReadColumn) {
		if t.Require(column.Len == rows) {
			c.Columns = append(c.Columns, query.Field{Name: column.Name, Values: column.Values(nil)})
		}
	}
	if err := t.ReplyErr(); err != nil {
		c.Degraded = fault.From(err)
	}
	return c
}
