package proxy

import (
	"strings"
	"time"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/wire"
	"github.com/trawl/trawl/internal/wire/fb"
)

// readKinds counts the kinds of read, which are numbered from the cheapest to the costliest.
const readKinds = fb.ReadKindChain + 1

// kindNames are for the log.
var kindNames = [readKinds]string{"rows", "lists", "vectors", "words", "filter", "scan", "chain"}

var answerBodies = [readKinds]fb.AnswerBody{
	fb.AnswerBodyRowsAnswer, fb.AnswerBodyListsAnswer, fb.AnswerBodyVectorsAnswer, fb.AnswerBodyWordStats,
	fb.AnswerBodyFilterAnswer, fb.AnswerBodyFragmentResult, fb.AnswerBodyFragmentResult,
}

// The slots of a ShardCall.
const (
	callShard = iota
	callShards
	callRelease
	callStamp
	callTraceID
	callRequest
	callReads
)

// The slots of a ShardRead.
const (
	readKind = iota
	readTimeout
	readTable
	readKeys
	readFields
	readFirst
	readTextField
	readText
	readFragment
	readNow
	readFilter
	readLineage
	readChanges
	readWhole
)

// The slots of a ShardReply and a ShardAnswer, after their failure.
const (
	replyAnswers           = 1
	answerRead, answerBody = 1, 3
)

// header is a ShardCall without its reads.
type header struct {
	shard, shards int
	release       string
	stamp         int64
	traceID       string
	request       []byte
}

// read is a ShardRead, of which each kind fills a few fields.
type read struct {
	kind    fb.ReadKind
	timeout time.Duration
	now     int64

	table, first, textField int
	keys                    ids.Packed
	fields                  []int32
	text                    string
	fragment, filter        []byte
	cursor                  cursor
	whole                   bool
}

// size is roughly the bytes that the read adds to a call.
func (r *read) size() int {
	return 4*len(r.keys.Numbers) + 8*len(r.keys.Keys) + len(r.keys.Text) + len(r.text) + len(r.fragment) + len(r.filter)
}

func (r *read) isFragment() bool { return r.kind >= fb.ReadKindScan }

// encodeCall returns a finished ShardCall of n reads.
func encodeCall(h header, n int, readAt func(i int) *read) *wire.Builder {
	b := wire.NewBuilder()
	var request wire.Offset
	reads := b.PutEach(n, func(i int) wire.Offset {
		r := readAt(i)
		if r.isFragment() && request == 0 {
			request = b.PutMessage(h.request)
		}
		return putRead(b, r)
	})
	release, traceID := b.PutString(h.release), b.PutString(h.traceID)
	fb.ShardCallStart(b.Builder)
	fb.ShardCallAddStamp(b.Builder, h.stamp)
	fb.ShardCallAddShard(b.Builder, int32(h.shard))
	fb.ShardCallAddShards(b.Builder, int32(h.shards))
	fb.ShardCallAddRelease(b.Builder, release)
	fb.ShardCallAddTraceId(b.Builder, traceID)
	fb.ShardCallAddRequest(b.Builder, request)
	fb.ShardCallAddReads(b.Builder, reads)
	b.Finish(fb.ShardCallEnd(b.Builder))
	return b
}

func putRead(b *wire.Builder, r *read) wire.Offset {
	var keys wire.Offset
	if r.keys.Len() > 0 {
		keys = b.PutPacked(r.keys)
	}
	fields, text, fragment := wire.PutVector(b, r.fields), b.PutString(r.text), b.PutMessage(r.fragment)
	filter := b.PutMessage(r.filter)
	fb.ShardReadStart(b.Builder)
	fb.ShardReadAddLineage(b.Builder, r.cursor.lineage)
	fb.ShardReadAddTimeoutNs(b.Builder, int64(r.timeout))
	fb.ShardReadAddNow(b.Builder, r.now)
	fb.ShardReadAddFirst(b.Builder, int64(r.first))
	fb.ShardReadAddTableIndex(b.Builder, int32(r.table))
	fb.ShardReadAddKeys(b.Builder, keys)
	fb.ShardReadAddFields(b.Builder, fields)
	fb.ShardReadAddTextField(b.Builder, int32(r.textField))
	fb.ShardReadAddText(b.Builder, text)
	fb.ShardReadAddFragment(b.Builder, fragment)
	fb.ShardReadAddFilter(b.Builder, filter)
	fb.ShardReadAddChanges(b.Builder, uint32(r.cursor.changes))
	fb.ShardReadAddWhole(b.Builder, r.whole)
	fb.ShardReadAddKind(b.Builder, r.kind)
	return fb.ShardReadEnd(b.Builder)
}

// decodeCall appends a ShardCall's reads. All that it returns points into the message.
func decodeCall(call wire.Table, reads []read) (header, []read, error) {
	h := header{
		shard:   int(wire.Scalar[int32](call, callShard)),
		shards:  int(wire.Scalar[int32](call, callShards)),
		release: call.String(callRelease),
		stamp:   wire.Scalar[int64](call, callStamp),
		traceID: call.String(callTraceID),
		request: wire.Vector[byte](call, callRequest),
	}
	call.Each(callReads, func(t wire.Table) {
		r := read{
			kind:      wire.Scalar[fb.ReadKind](t, readKind),
			timeout:   wire.Scalar[time.Duration](t, readTimeout),
			now:       wire.Scalar[int64](t, readNow),
			table:     int(wire.Scalar[int32](t, readTable)),
			first:     int(wire.Scalar[int64](t, readFirst)),
			textField: int(wire.Scalar[int32](t, readTextField)),
			keys:      wire.ReadPacked(t.Table(readKeys)),
			fields:    wire.Vector[int32](t, readFields),
			text:      t.String(readText),
			fragment:  wire.Vector[byte](t, readFragment),
			filter:    wire.Vector[byte](t, readFilter),
			cursor:    cursor{wire.Scalar[uint64](t, readLineage), int(wire.Scalar[uint32](t, readChanges))},
			whole:     t.Bool(readWhole),
		}
		if t.Require(r.kind < readKinds && r.table >= 0 && r.first >= 0 && r.textField >= 0) {
			reads = append(reads, r)
		}
	})
	return h, reads, call.Err()
}

// putAnswer writes a ShardAnswer around its body, or with its failure.
func putAnswer(b *wire.Builder, index int, kind fb.ReadKind, body wire.Offset, failure error) wire.Offset {
	var failureAt wire.Offset
	if failure != nil {
		failureAt = b.PutFailure(fault.From(failure))
	}
	fb.ShardAnswerStart(b.Builder)
	fb.ShardAnswerAddFailure(b.Builder, failureAt)
	fb.ShardAnswerAddRead(b.Builder, uint32(index))
	if failure == nil {
		fb.ShardAnswerAddBody(b.Builder, body)
		fb.ShardAnswerAddBodyType(b.Builder, answerBodies[kind])
	}
	return fb.ShardAnswerEnd(b.Builder)
}

func finishReply(b *wire.Builder, answers []wire.Offset) {
	answersAt := b.PutEach(len(answers), func(i int) wire.Offset { return answers[i] })
	fb.ShardReplyStart(b.Builder)
	fb.ShardReplyAddAnswers(b.Builder, answersAt)
	b.Finish(fb.ShardReplyEnd(b.Builder))
}

// failureOf returns the failure of a reply or an answer, in memory that outlasts the message.
func failureOf(t wire.Table) error {
	err := t.ReplyErr()
	if err == nil {
		return nil
	}
	cause := fault.From(err)
	return &fault.Error{
		Code: fault.Code(strings.Clone(string(cause.Code))), Message: strings.Clone(cause.Message),
		Node: strings.Clone(cause.Node),
	}
}

func putColumns(b *wire.Builder, columns []value.Column) wire.Offset {
	return b.PutEach(len(columns), func(i int) wire.Offset { return b.PutColumn("", &columns[i]) })
}

// readColumns returns so many columns of n values, or none if the message is damaged.
func readColumns(t wire.Table, slot, count, n int) []wire.Column {
	columns := wire.Tables(t, slot, wire.ReadColumn)
	for i := range columns {
		t.Require(columns[i].Len == n)
	}
	if !t.Require(len(columns) == count) {
		return nil
	}
	return columns
}
