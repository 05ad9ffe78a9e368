package proxy

import (
	"slices"

	"github.com/trawl/trawl/dag/remote"
	"github.com/trawl/trawl/internal/base/bit"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/table"
	"github.com/trawl/trawl/internal/wire"
)

func (v *view) Scatter(c *table.Call, piece *remote.FragmentRequest, own func() error) (shares []remote.FragmentResult, err error) {
	s := v.newStep(c, runScan)
	if piece.Probe == nil {
		s.kind = runChain
	}
	for shard := range v.shards() {
		if shard != v.shard || own == nil {
			b := wire.NewBuilder()
			s.send(b, shard, 0, 0, [callSlots]wire.Offset{callRequest: wire.PutVector(b, v.request), callPiece: putPiece(b, piece)})
		}
	}
	err = s.take(own, func(_ int, reply wire.Table) { shares = append(shares, readShare(reply)) })
	return shares, err
}

// The slots of a piece.
const (
	pieceNumbers = iota
	pieceReads
	pieceProbe
	pieceNode
	piecePlan
)

func putPiece(b *wire.Builder, p *remote.FragmentRequest) wire.Offset {
	return b.PutTable([]wire.Offset{
		pieceNumbers: numbers(b, p.Now, p.Spent, int64(bit.Of(p.Traced))),
		pieceReads:   putCandidates(b, p.Inputs),
		pieceProbe:   putProbe(b, p.Probe),
		pieceNode:    b.PutString(p.Node),
		piecePlan:    b.PutString(p.Plan),
	})
}

func readPiece(t wire.Table) *remote.FragmentRequest {
	n := t.Numbers(pieceNumbers, 3)
	p := &remote.FragmentRequest{
		Kind: remote.Chain, Node: t.String(pieceNode), Plan: t.String(piecePlan),
		Now: n[0], Spent: n[1], Traced: n[2] != 0, Inputs: wire.Tables(t, pieceReads, readCandidates),
	}
	if t.Has(pieceProbe) {
		p.Kind, p.Probe = remote.Scan, readProbe(t.Table(pieceProbe))
	}
	return p
}

// The slots of a probe.
const (
	probeNumbers = iota
	probeQueries // end to end
	probeWords
	probeOnly
)

func putProbe(b *wire.Builder, p *table.Probe) wire.Offset {
	if p == nil {
		return 0
	}
	return b.PutTable([]wire.Offset{
		probeNumbers: numbers(b, int64(p.K), int64(bit.Of(p.Exact)), int64(len(p.Queries))),
		probeQueries: wire.PutVector(b, slices.Concat(p.Queries...)),
		probeWords:   putWordStats(b, p.Words),
		probeOnly:    b.PutString(p.Only),
	})
}

func readProbe(t wire.Table) *table.Probe {
	n, all := t.Numbers(probeNumbers, 3), wire.Vector[float32](t, probeQueries)
	p := &table.Probe{K: int(n[0]), Exact: n[1] != 0, Words: readWordStats(t, probeWords), Only: t.String(probeOnly)}
	if queries := int(n[2]); t.Require(p.K >= 0 && queries >= 0 && queries <= len(all)) && queries > 0 {
		p.Queries = slices.Collect(slices.Chunk(all, len(all)/queries))
	}
	return p
}

// The slots of a share. Slot 0 is a failure, as in every reply.
const (
	shareNumbers = iota + 1
	shareMember
	shareLists
)

func putShare(b *wire.Builder, s *remote.FragmentResult) wire.Offset {
	return b.PutTable([]wire.Offset{
		shareNumbers: numbers(b, s.Spent, int64(s.Dropped)),
		shareMember:  b.PutString(s.Member),
		shareLists:   putCandidates(b, s.Outputs),
	})
}

func readShare(t wire.Table) remote.FragmentResult {
	n := t.Numbers(shareNumbers, 2)
	return remote.FragmentResult{Spent: n[0], Dropped: int(n[1]), Member: t.String(shareMember), Outputs: wire.Tables(t, shareLists, readCandidates)}
}

// The slots of a node's candidates.
const (
	candidatesDegraded = iota // where a reply has its failure
	candidatesNumbers
	candidatesIDs
	candidatesScores
	candidatesChannel
	candidatesColumns
	candidatesNode
)

func putCandidates(b *wire.Builder, lists []remote.NodeOutput) wire.Offset {
	return b.PutEach(len(lists), func(i int) wire.Offset {
		c := &lists[i]
		slots := [...]wire.Offset{
			candidatesNumbers: numbers(b, int64(c.Dropped), int64(bit.Of(c.Skipped))),
			candidatesIDs:     putPacked(b, c.IDs),
			candidatesScores:  wire.PutVector(b, c.Scores),
			candidatesChannel: b.PutEach(len(c.Channels), func(i int) wire.Offset { return putChannel(b, c.Channels[i]) }),
			candidatesNode:    b.PutString(c.Node),
			candidatesColumns: b.PutEach(len(c.Columns), func(i int) wire.Offset { return b.PutColumn(c.Columns[i].Name, &c.Columns[i].Values) }),
		}
		if c.Degraded != nil {
			slots[candidatesDegraded] = b.PutFailure(c.Degraded)
		}
		return b.PutTable(slots[:])
	})
}

func readCandidates(t wire.Table) remote.NodeOutput {
	n := t.Numbers(candidatesNumbers, 2)
	c := remote.NodeOutput{
		Node: t.String(candidatesNode), Dropped: int(n[0]), Skipped: n[1] != 0, IDs: readPacked(t.Table(candidatesIDs)),
		Scores: wire.Vector[float64](t, candidatesScores),
	}
	t.Require(len(c.IDs.Keys) == len(c.Scores))
	for _, channel := range wire.Tables(t, candidatesChannel, readChannel) {
		if t.Require(len(channel.Scores) == len(c.Scores)) {
			c.Channels = append(c.Channels, channel)
		}
	}
	for _, column := range wire.Tables(t, candidatesColumns, wire.ReadColumn) {
		if t.Require(column.Len == len(c.Scores)) {
			c.Columns = append(c.Columns, query.Field{Name: column.Name, Values: column.Values(nil)})
		}
	}
	if err := t.ReplyErr(); err != nil {
		c.Degraded = fault.From(err)
	}
	return c
}

// The slots of a channel.
const (
	channelName = iota
	channelScores
)

func putChannel(b *wire.Builder, c query.Channel) wire.Offset {
	return b.PutTable([]wire.Offset{channelName: b.PutString(c.Name), channelScores: wire.PutVector(b, c.Scores)})
}

func readChannel(t wire.Table) query.Channel {
	return query.Channel{Name: t.String(channelName), Scores: wire.Vector[float64](t, channelScores)}
}
