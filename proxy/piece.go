package proxy

import (
	"slices"

	"github.com/trawl/trawl/internal/base/bit"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/table"
	"github.com/trawl/trawl/internal/wire"
)

func (v *view) Scatter(c *table.Call, piece *query.Piece, own func() error) (shares []query.Share, err error) {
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
)

func putPiece(b *wire.Builder, p *query.Piece) wire.Offset {
	return b.PutTable([]wire.Offset{
		pieceNumbers: numbers(b, int64(p.Node), p.Now, p.Spent, int64(bit.Of(p.Traced))),
		pieceReads:   putCandidates(b, p.Reads),
		pieceProbe:   putProbe(b, p.Probe),
	})
}

func readPiece(t wire.Table) *query.Piece {
	n := t.Numbers(pieceNumbers, 4)
	p := &query.Piece{Node: int(n[0]), Now: n[1], Spent: n[2], Traced: n[3] != 0, Reads: wire.Tables(t, pieceReads, readCandidates)}
	if t.Has(pieceProbe) {
		p.Probe = readProbe(t.Table(pieceProbe))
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

func putShare(b *wire.Builder, s *query.Share) wire.Offset {
	return b.PutTable([]wire.Offset{
		shareNumbers: numbers(b, s.Spent, int64(s.Dropped)),
		shareMember:  b.PutString(s.Member),
		shareLists:   putCandidates(b, s.Lists),
	})
}

func readShare(t wire.Table) query.Share {
	n := t.Numbers(shareNumbers, 2)
	return query.Share{Spent: n[0], Dropped: int(n[1]), Member: t.String(shareMember), Lists: wire.Tables(t, shareLists, readCandidates)}
}

// The slots of a node's candidates.
const (
	candidatesDegraded = iota // where a reply has its failure
	candidatesNumbers
	candidatesIDs
	candidatesScores
	candidatesChannel
	candidatesColumns
)

func putCandidates(b *wire.Builder, lists []query.Candidates) wire.Offset {
	return b.PutEach(len(lists), func(i int) wire.Offset {
		c := &lists[i]
		slots := [...]wire.Offset{
			candidatesNumbers: numbers(b, int64(c.Node), int64(c.Dropped), int64(bit.Of(c.Skipped))),
			candidatesIDs:     putPacked(b, c.IDs),
			candidatesScores:  wire.PutVector(b, c.Scores),
			candidatesChannel: wire.PutVector(b, c.Channel),
			candidatesColumns: b.PutEach(len(c.Columns), func(i int) wire.Offset { return b.PutColumn(c.Columns[i].Name, &c.Columns[i].Values) }),
		}
		if c.Degraded != nil {
			slots[candidatesDegraded] = b.PutFailure(c.Degraded)
		}
		return b.PutTable(slots[:])
	})
}

func readCandidates(t wire.Table) query.Candidates {
	n := t.Numbers(candidatesNumbers, 3)
	c := query.Candidates{
		Node: int(n[0]), Dropped: int(n[1]), Skipped: n[2] != 0, IDs: readPacked(t.Table(candidatesIDs)),
		Scores: wire.Vector[float64](t, candidatesScores), Channel: wire.Vector[float64](t, candidatesChannel),
	}
	t.Require(len(c.IDs.Keys) == len(c.Scores))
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
