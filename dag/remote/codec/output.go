package codec

import (
	"time"

	"github.com/trawl/trawl/dag/remote"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/wire"
	"github.com/trawl/trawl/internal/wire/fb"
)

// The slots of a NodeOutput, after degraded, which stands where a reply has its failure.
const (
	outputNode = iota + 1
	outputIDs
	outputScores
	outputColumns
	outputChannels
	outputDropped
	outputSkipped
	outputMember
	outputStart
	outputEnd
	outputIncomplete
)

func putOutputs(b *wire.Builder, outputs []remote.NodeOutput) wire.Offset {
	return b.PutEach(len(outputs), func(i int) wire.Offset { return putOutput(b, &outputs[i]) })
}

func putOutput(b *wire.Builder, o *remote.NodeOutput) wire.Offset {
	var degraded wire.Offset
	if o.Degraded != nil {
		degraded = b.PutFailure(o.Degraded)
	}
	node, member := b.PutString(o.Node), b.PutString(o.Member)
	ids, scores := b.PutPacked(o.IDs), wire.PutVector(b, o.Scores)
	columns := b.PutEach(len(o.Columns), func(i int) wire.Offset {
		return b.PutColumn(o.Columns[i].Name, &o.Columns[i].Values)
	})
	channels := b.PutEach(len(o.Channels), func(i int) wire.Offset { return putChannel(b, o.Channels[i]) })
	fb.NodeOutputStart(b.Builder)
	fb.NodeOutputAddDropped(b.Builder, int64(o.Dropped))
	fb.NodeOutputAddStartNs(b.Builder, int64(o.Start))
	fb.NodeOutputAddEndNs(b.Builder, int64(o.End))
	fb.NodeOutputAddDegraded(b.Builder, degraded)
	fb.NodeOutputAddNode(b.Builder, node)
	fb.NodeOutputAddIds(b.Builder, ids)
	fb.NodeOutputAddScores(b.Builder, scores)
	fb.NodeOutputAddColumns(b.Builder, columns)
	fb.NodeOutputAddChannels(b.Builder, channels)
	fb.NodeOutputAddMember(b.Builder, member)
	fb.NodeOutputAddSkipped(b.Builder, o.Skipped)
	fb.NodeOutputAddIncomplete(b.Builder, o.Incomplete)
	return fb.NodeOutputEnd(b.Builder)
}

var fieldKind = arena.NewKind[query.Field]()

func readOutputs(a *arena.Arena, t wire.Table, slot int) []remote.NodeOutput {
	return wire.TablesIn(a, remote.Outputs, t, slot, func(t wire.Table) remote.NodeOutput { return readOutput(a, t) })
}

func readOutput(a *arena.Arena, t wire.Table) remote.NodeOutput {
	o := remote.NodeOutput{
		Node:       t.String(outputNode),
		IDs:        wire.ReadPacked(t.Table(outputIDs)),
		Scores:     wire.Vector[float64](t, outputScores),
		Channels:   wire.Tables(t, outputChannels, readChannel),
		Dropped:    int(wire.Scalar[int64](t, outputDropped)),
		Skipped:    t.Bool(outputSkipped),
		Member:     t.String(outputMember),
		Incomplete: t.Bool(outputIncomplete),
		Start:      wire.Scalar[time.Duration](t, outputStart),
		End:        wire.Scalar[time.Duration](t, outputEnd),
	}
	rows := len(o.Scores)
	t.Require(o.IDs.Len() == rows)
	for _, channel := range o.Channels {
		t.Require(len(channel.Scores) == rows)
	}
	o.Columns = wire.TablesIn(a, fieldKind, t, outputColumns, func(t wire.Table) (field query.Field) {
		if column := wire.ReadColumn(t); t.Require(column.Len == rows) {
			field = query.Field{Name: column.Name, Values: column.Values(a)}
		}
		return field
	})
	if err := t.ReplyErr(); err != nil {
		o.Degraded = fault.From(err)
	}
	return o
}

// The slots of a ChannelScores.
const (
	channelName = iota
	channelScores
)

func putChannel(b *wire.Builder, c query.Channel) wire.Offset {
	name, scores := b.PutString(c.Name), wire.PutVector(b, c.Scores)
	fb.ChannelScoresStart(b.Builder)
	fb.ChannelScoresAddName(b.Builder, name)
	fb.ChannelScoresAddScores(b.Builder, scores)
	return fb.ChannelScoresEnd(b.Builder)
}

func readChannel(t wire.Table) query.Channel {
	return query.Channel{Name: t.String(channelName), Scores: wire.Vector[float64](t, channelScores)}
}
