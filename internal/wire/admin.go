package wire

import (
	"strings"

	"github.com/trawl/trawl/internal/table"
	"github.com/trawl/trawl/internal/wire/fb"
)

// The slots of the messages of Update and Status.
const (
	updateTable, updateLines                     = 0, 1
	updateApplied, updateIgnored, updateNotFound = 1, 2, 3
	statusJSON                                   = 1
)

// EncodeUpdate writes an UpdateRequest.
func EncodeUpdate(table string, lines []byte) []byte {
	b := NewBuilder()
	linesAt, tableAt := PutVector(b, lines), b.PutString(table)
	fb.UpdateRequestStart(b.Builder)
	fb.UpdateRequestAddTableName(b.Builder, tableAt)
	fb.UpdateRequestAddLines(b.Builder, linesAt)
	b.Finish(fb.UpdateRequestEnd(b.Builder))
	return b.Take()
}

// DecodeUpdate reads an UpdateRequest, or an EventsRequest, which has the same slots.
func DecodeUpdate(message []byte) (table string, lines []byte, err error) {
	t := Root(message)
	return t.String(updateTable), Vector[byte](t, updateLines), t.Err()
}

// EncodeEvents writes an EventsRequest.
func EncodeEvents(stream string, lines []byte) []byte {
	b := NewBuilder()
	linesAt, streamAt := PutVector(b, lines), b.PutString(stream)
	fb.EventsRequestStart(b.Builder)
	fb.EventsRequestAddStream(b.Builder, streamAt)
	fb.EventsRequestAddLines(b.Builder, linesAt)
	b.Finish(fb.EventsRequestEnd(b.Builder))
	return b.Take()
}

// EncodeApplied writes an UpdateReply.
func EncodeApplied(applied table.Applied) *Builder {
	b := NewBuilder()
	ignored := b.PutStrings(applied.IgnoredColumns)
	fb.UpdateReplyStart(b.Builder)
	fb.UpdateReplyAddApplied(b.Builder, uint32(applied.Updates))
	fb.UpdateReplyAddIgnoredColumns(b.Builder, ignored)
	fb.UpdateReplyAddNotFound(b.Builder, uint32(applied.NotFound))
	b.Finish(fb.UpdateReplyEnd(b.Builder))
	return b
}

// DecodeApplied reads an UpdateReply, and borrows nothing of it.
func DecodeApplied(message []byte) (table.Applied, error) {
	t := Root(message)
	applied := table.Applied{
		Updates: int(Scalar[uint32](t, updateApplied)), NotFound: int(Scalar[uint32](t, updateNotFound)),
	}
	for _, name := range t.Strings(updateIgnored) {
		applied.IgnoredColumns = append(applied.IgnoredColumns, strings.Clone(name))
	}
	return applied, t.ReplyErr()
}

// EncodeStatusRequest writes a StatusRequest.
func EncodeStatusRequest() []byte {
	b := NewBuilder()
	fb.StatusRequestStart(b.Builder)
	b.Finish(fb.StatusRequestEnd(b.Builder))
	return b.Take()
}

// EncodeStatus writes a StatusReply.
func EncodeStatus(json []byte) *Builder {
	b := NewBuilder()
	text := b.CreateByteString(json)
	fb.StatusReplyStart(b.Builder)
	fb.StatusReplyAddJson(b.Builder, text)
	b.Finish(fb.StatusReplyEnd(b.Builder))
	return b
}

// DecodeStatus reads a StatusReply.
func DecodeStatus(message []byte) (json []byte, err error) {
	t := Root(message)
	return Vector[byte](t, statusJSON), t.ReplyErr()
}
