// Package codec writes and reads fragments and their results, for shards and peer clusters
// alike. Not a stable API.
//
// The schema is internal/wire/fb/cluster.fbs. Readers mark damage on the table that they are
// given, so ask its Err before using what they return, which points into the message and
// into an arena that may be nil.
package codec

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/trawl/trawl/dag/remote"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/table"
	"github.com/trawl/trawl/internal/wire"
	"github.com/trawl/trawl/internal/wire/fb"
)

// The slots of a FragmentRequest.
const (
	requestKind = iota
	requestPlan
	requestNode
	requestInputs
	requestProbe
	requestNow
	requestSpent
	requestTraced
	requestWhy
)

// PutRequest writes a FragmentRequest. The schema numbers its kinds as package remote does.
func PutRequest(b *wire.Builder, f *remote.FragmentRequest) wire.Offset {
	plan, node := b.PutString(f.Plan), b.PutString(f.Node)
	inputs := putOutputs(b, f.Inputs)
	probe := putProbe(b, f.Probe)
	why := b.PutStrings(f.Why)
	fb.FragmentRequestStart(b.Builder)
	fb.FragmentRequestAddNow(b.Builder, f.Now)
	fb.FragmentRequestAddSpent(b.Builder, f.Spent)
	fb.FragmentRequestAddPlan(b.Builder, plan)
	fb.FragmentRequestAddNode(b.Builder, node)
	fb.FragmentRequestAddInputs(b.Builder, inputs)
	fb.FragmentRequestAddProbe(b.Builder, probe)
	fb.FragmentRequestAddWhy(b.Builder, why)
	fb.FragmentRequestAddKind(b.Builder, fb.FragmentKind(f.Kind))
	fb.FragmentRequestAddTraced(b.Builder, f.Traced)
	return fb.FragmentRequestEnd(b.Builder)
}

// ReadRequest reads a FragmentRequest, which is damaged unless it is of the kind expected.
func ReadRequest(a *arena.Arena, t wire.Table, expected remote.Kind) *remote.FragmentRequest {
	f := remote.Requests.New(a)
	*f = remote.FragmentRequest{
		Kind:   wire.Scalar[remote.Kind](t, requestKind),
		Plan:   strings.Clone(t.String(requestPlan)), // the plan cache keeps it
		Node:   t.String(requestNode),
		Inputs: readOutputs(a, t, requestInputs),
		Now:    wire.Scalar[int64](t, requestNow),
		Spent:  max(wire.Scalar[int64](t, requestSpent), 0),
		Traced: t.Bool(requestTraced),
		Why:    t.Strings(requestWhy),
	}
	if t.Has(requestProbe) {
		f.Probe = readProbe(a, t.Table(requestProbe))
	}
	t.Require(f.Kind == expected && (f.Probe != nil) == (f.Kind == remote.Scan) && len(f.Why) <= query.MaxWhy)
	return f
}

// The slots of a Probe.
const (
	probeK = iota
	probeExact
	probeQueryCount
	probeQueries
	probeWords
	probeOnly
	probeWholeHits
	probeShare
)

func putProbe(b *wire.Builder, p *table.Probe) wire.Offset {
	if p == nil {
		return 0
	}
	queries := wire.PutVector(b, slices.Concat(p.Queries...))
	words := b.PutEach(len(p.Words), func(i int) wire.Offset { return b.PutWordStats(&p.Words[i]) })
	only := b.PutString(p.Only)
	fb.ProbeStart(b.Builder)
	fb.ProbeAddK(b.Builder, int64(p.K))
	fb.ProbeAddWholeHits(b.Builder, int64(p.Whole.Hits))
	fb.ProbeAddShare(b.Builder, p.Whole.Share)
	fb.ProbeAddQueryCount(b.Builder, uint32(len(p.Queries)))
	fb.ProbeAddQueries(b.Builder, queries)
	fb.ProbeAddWords(b.Builder, words)
	fb.ProbeAddOnly(b.Builder, only)
	fb.ProbeAddExact(b.Builder, p.Exact)
	return fb.ProbeEnd(b.Builder)
}

var probeKind = arena.NewKind[table.Probe]()

func readProbe(a *arena.Arena, t wire.Table) *table.Probe {
	p := probeKind.New(a)
	*p = table.Probe{
		K:     int(wire.Scalar[int64](t, probeK)),
		Exact: t.Bool(probeExact),
		Words: wire.Tables(t, probeWords, wire.WordStatsOf),
		Only:  t.String(probeOnly),
		Whole: table.Whole{Hits: int(wire.Scalar[int64](t, probeWholeHits)), Share: wire.Scalar[float64](t, probeShare)},
	}
	t.Require(p.Whole == table.Whole{} || p.Whole.Hits >= p.K && p.Whole.Share > 0 && p.Whole.Share <= 1)
	count, all := int(wire.Scalar[uint32](t, probeQueryCount)), wire.Vector[float32](t, probeQueries)
	if t.Require(p.K >= 0 && count <= len(all)) && count > 0 && t.Require(len(all)%count == 0) {
		p.Queries = slices.AppendSeq(table.VectorKind.Make(a, count)[:0], slices.Chunk(all, len(all)/count))
	}
	return p
}

// The slots of a FragmentResult, after its failure.
const (
	resultMember = iota + 1
	resultOutputs
	resultSpent
	resultDropped
	resultWarnings
	resultWhy
)

// PutResult writes a FragmentResult.
func PutResult(b *wire.Builder, r *remote.FragmentResult) wire.Offset {
	var why wire.Offset
	if r.Why != nil {
		text, _ := json.Marshal(r.Why) // strings and ints
		why = b.CreateByteString(text)
	}
	member, warnings := b.PutString(r.Member), b.PutStrings(r.Warnings)
	outputs := putOutputs(b, r.Outputs)
	fb.FragmentResultStart(b.Builder)
	fb.FragmentResultAddSpent(b.Builder, r.Spent)
	fb.FragmentResultAddDropped(b.Builder, int64(r.Dropped))
	fb.FragmentResultAddMember(b.Builder, member)
	fb.FragmentResultAddOutputs(b.Builder, outputs)
	fb.FragmentResultAddWarnings(b.Builder, warnings)
	fb.FragmentResultAddWhy(b.Builder, why)
	return fb.FragmentResultEnd(b.Builder)
}

// ReadResult reads a FragmentResult.
func ReadResult(a *arena.Arena, t wire.Table) remote.FragmentResult {
	return remote.FragmentResult{
		Member:   t.String(resultMember),
		Outputs:  readOutputs(a, t, resultOutputs),
		Spent:    wire.Scalar[int64](t, resultSpent),
		Dropped:  int(wire.Scalar[int64](t, resultDropped)),
		Warnings: t.Strings(resultWarnings),
		Why:      readWhy(t),
	}
}

func readWhy(result wire.Table) map[string][]query.Verdict {
	text := wire.Vector[byte](result, resultWhy)
	if text == nil {
		return nil
	}
	var why map[string][]query.Verdict
	result.Require(json.Unmarshal(text, &why) == nil)
	return why
}
