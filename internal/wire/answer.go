package wire

import (
	"slices"
	"time"

	"github.com/trawl/trawl/internal/base/fault"
)

// The slots of a QueryReply.
const (
	replyFailure = iota
	replyMore
	replyChunks
	replyRelease
	replyShards
	replyAnswered
	replyDegraded
	replyWarnings
	replyTraceID
	replyTook
	replyTrace
	replyWhy
	replyVariant
)

// The slots of a Chunk.
const (
	chunkNode = iota
	chunkFirst
	chunkIDs
	chunkScores
	chunkChannels
	chunkFields
)

// The slots of a Channel.
const (
	channelName = iota
	channelRows
	channelScores
)

// Answer is the replies to one query, checked, and still in their messages.
type Answer struct {
	Chunks           []Chunk // those of a node are together and in order
	Release, Variant string
	Shards, Answered int
	Degraded         []fault.Error
	Warnings         []string
	TraceID          string
	Took             time.Duration
	Trace, Why       []byte // JSON
}

// Chunk is consecutive candidates of one output node.
type Chunk struct {
	Node     string
	First    int
	IDs      Column
	Scores   []float64
	Channels []Channel
	Fields   []Column
}

// Channel is the scores that a recall node gave to some rows of a chunk.
type Channel struct {
	Name   string
	Rows   []uint32
	Scores []float64
}

// Add reads the next QueryReply, and reports whether another follows.
func (a *Answer) Add(message []byte) (more bool, err error) {
	t := Root(message)
	known := len(a.Chunks)
	if chunks := Tables(t, replyChunks, readChunk); known == 0 {
		a.Chunks = chunks
	} else {
		a.Chunks = append(a.Chunks, chunks...)
	}
	for i := known; i < len(a.Chunks); i++ {
		t.Require(a.Chunks[i].First == 0 || i > 0 && a.Chunks[i].follows(&a.Chunks[i-1]))
	}
	a.Release = t.String(replyRelease)
	a.Variant = t.String(replyVariant)
	a.TraceID = t.String(replyTraceID)
	a.Took = Scalar[time.Duration](t, replyTook)
	a.Shards, a.Answered = int(Scalar[uint32](t, replyShards)), int(Scalar[uint32](t, replyAnswered))
	a.Degraded, a.Warnings = Tables(t, replyDegraded, readFailure), t.Strings(replyWarnings)
	a.Trace, a.Why = Vector[byte](t, replyTrace), Vector[byte](t, replyWhy)
	return t.Bool(replyMore), t.ReplyErr()
}

func (c *Chunk) follows(previous *Chunk) bool {
	return c.Node == previous.Node && c.First == previous.First+previous.IDs.Len
}

// Output returns the chunks of a node, or none if it is no output.
func (a *Answer) Output(node string) []Chunk {
	from := slices.IndexFunc(a.Chunks, func(c Chunk) bool { return c.Node == node })
	if from < 0 {
		return nil
	}
	to := from + 1
	for to < len(a.Chunks) && a.Chunks[to].First != 0 {
		to++
	}
	return a.Chunks[from:to]
}

func readChunk(t Table) Chunk {
	c := Chunk{
		Node: t.String(chunkNode), First: int(Scalar[uint32](t, chunkFirst)), IDs: ReadColumn(t.Table(chunkIDs)),
		Scores: Vector[float64](t, chunkScores), Channels: Tables(t, chunkChannels, readChannel),
		Fields: Tables(t, chunkFields, readField),
	}
	n := c.IDs.Len
	t.Require(c.IDs.Type.IsString() && len(c.Scores) == n)
	for i := range c.Fields {
		t.Require(c.Fields[i].Len == n)
	}
	for _, channel := range c.Channels {
		t.Require(len(channel.Rows) == 0 || int(slices.Max(channel.Rows)) < n)
	}
	return c
}

func readField(t Table) Column {
	t.Require(t.Has(columnName))
	return ReadColumn(t)
}

func readChannel(t Table) Channel {
	c := Channel{t.String(channelName), Vector[uint32](t, channelRows), Vector[float64](t, channelScores)}
	t.Require(c.Name != "" && len(c.Rows) == len(c.Scores))
	return c
}
