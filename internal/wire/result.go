package wire

import (
	"encoding/json"
	"math"
	"slices"

	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/wire/fb"
)

// chunkBytes is about how large a chunk is: enough to be worth a goroutine, and little
// enough to stay in a core's cache along with the structs that it fills.
const chunkBytes = 128 << 10

// chunk is consecutive candidates of an output.
type chunk struct {
	*query.Output
	from, to int
}

// EncodeResult appends the QueryReply messages of a result: one if it is small.
func EncodeResult(replies []*Builder, r *query.Result) []*Builder {
	total := 0
	for i := range r.Outputs {
		total += size(&r.Outputs[i])
	}
	if total <= chunkBytes {
		return append(replies, encodeLast(r, r.Outputs))
	}
	chunks := split(r.Outputs)
	messages := make([]*Builder, len(chunks))
	InParallel(len(chunks), func(i int) {
		b := NewBuilder()
		one := b.PutEach(1, func(int) Offset { return b.putChunk(chunks[i]) })
		fb.QueryReplyStart(b.Builder)
		fb.QueryReplyAddChunks(b.Builder, one)
		fb.QueryReplyAddMore(b.Builder, true)
		b.Finish(fb.QueryReplyEnd(b.Builder))
		messages[i] = b
	})
	return append(append(replies, messages...), encodeLast(r, nil))
}

// size estimates an output's bytes from a few of its candidates.
func size(o *query.Output) int {
	const samples, width = 4, 8
	n, sampled := len(o.IDs), 0
	for s := range min(n, samples) {
		i := s * n / min(n, samples)
		sampled += len(o.IDs[i]) + 3*width
		for f := range o.Fields {
			v := o.Fields[f].Values.At(i)
			sampled += len(v.Str()) + width*max(v.Len(), 1)
		}
	}
	return sampled * max(n, samples) / samples
}

func split(outputs []query.Output) (chunks []chunk) {
	const mostRows = 2048 // bounds the harm of a low estimate
	for i := range outputs {
		o := &outputs[i]
		n := len(o.IDs)
		count := max(1, min(n, size(o)/chunkBytes+1), n/mostRows)
		for c := range count {
			chunks = append(chunks, chunk{o, c * n / count, (c + 1) * n / count})
		}
	}
	return chunks
}

func encodeLast(r *query.Result, outputs []query.Output) *Builder {
	b := NewBuilder()
	chunks := b.PutEach(len(outputs), func(i int) Offset {
		return b.putChunk(chunk{&outputs[i], 0, len(outputs[i].IDs)})
	})
	degraded := b.PutEach(len(r.Degraded), func(i int) Offset { return b.PutFailure(&r.Degraded[i]) })
	release := b.PutString(r.Release)
	variant := b.PutString(r.Variant)
	warnings := b.PutStrings(r.Warnings)
	traceID := b.PutString(r.TraceID)
	var trace, why Offset
	if r.Trace != nil {
		trace = b.putJSON(r.Trace)
	}
	if r.Why != nil {
		why = b.putJSON(r.Why)
	}
	fb.QueryReplyStart(b.Builder)
	fb.QueryReplyAddTookNs(b.Builder, int64(r.Took))
	fb.QueryReplyAddChunks(b.Builder, chunks)
	fb.QueryReplyAddRelease(b.Builder, release)
	fb.QueryReplyAddShards(b.Builder, uint32(r.Shards))
	fb.QueryReplyAddAnswered(b.Builder, uint32(r.Answered))
	fb.QueryReplyAddDegraded(b.Builder, degraded)
	fb.QueryReplyAddWarnings(b.Builder, warnings)
	fb.QueryReplyAddTraceId(b.Builder, traceID)
	fb.QueryReplyAddTrace(b.Builder, trace)
	fb.QueryReplyAddWhy(b.Builder, why)
	fb.QueryReplyAddVariant(b.Builder, variant)
	b.Finish(fb.QueryReplyEnd(b.Builder))
	return b
}

// EncodeQueryFailure writes the QueryReply of an error, with its trace and trace id if it has them.
func EncodeQueryFailure(err error) *Builder {
	b, f := NewBuilder(), query.FailureOf(err)
	failure := b.PutFailure(f.Error)
	traceID := b.PutString(f.TraceID)
	trace := Offset(0)
	if f.Trace != nil {
		trace = b.putJSON(f.Trace)
	}
	fb.QueryReplyStart(b.Builder)
	fb.QueryReplyAddFailure(b.Builder, failure)
	fb.QueryReplyAddTraceId(b.Builder, traceID)
	fb.QueryReplyAddTrace(b.Builder, trace)
	b.Finish(fb.QueryReplyEnd(b.Builder))
	return b
}

func (b *Builder) putJSON(v any) Offset {
	text, _ := json.Marshal(v) // traces and verdicts hold strings and finite numbers
	return b.CreateByteString(text)
}

func (b *Builder) putChunk(p chunk) Offset {
	fields := b.PutEach(len(p.Fields), func(i int) Offset {
		values := p.Fields[i].Values.Slice(p.from, p.to)
		return b.PutColumn(p.Fields[i].Name, &values)
	})
	channels := b.PutEach(len(p.Channels), func(i int) Offset {
		return b.putChannel(p.Channels[i].Name, p.Channels[i].Scores[p.from:p.to])
	})
	ids := b.PutColumn("", &value.Column{Type: value.String, Len: p.to - p.from, Strings: p.IDs[p.from:p.to]})
	node, scores := b.PutString(p.Node), PutVector(b, p.Scores[p.from:p.to])
	fb.ChunkStart(b.Builder)
	fb.ChunkAddNode(b.Builder, node)
	fb.ChunkAddFirst(b.Builder, uint32(p.from))
	fb.ChunkAddIds(b.Builder, ids)
	fb.ChunkAddScores(b.Builder, scores)
	fb.ChunkAddChannels(b.Builder, channels)
	fb.ChunkAddFields(b.Builder, fields)
	return fb.ChunkEnd(b.Builder)
}

func (b *Builder) putChannel(name string, all []float64) Offset {
	b.counts, b.floats = slices.Grow(b.counts[:0], len(all)), slices.Grow(b.floats[:0], len(all))
	rows := b.counts[:len(all)]
	scores := b.floats[:len(all)]
	found := 0
	for row, score := range all {
		rows[found], scores[found] = uint32(row), score // whether it is kept would be a mispredicted branch
		if !math.IsNaN(score) {
			found++
		}
	}
	nameAt := b.CreateString(name)
	rowsAt := PutVector(b, rows[:found])
	scoresAt := PutVector(b, scores[:found])
	fb.ChannelStart(b.Builder)
	fb.ChannelAddName(b.Builder, nameAt)
	fb.ChannelAddRows(b.Builder, rowsAt)
	fb.ChannelAddScores(b.Builder, scoresAt)
	return fb.ChannelEnd(b.Builder)
}
