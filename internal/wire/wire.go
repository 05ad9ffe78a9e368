// Package wire writes and reads the FlatBuffers messages of the RPC, whose schemas are
// sdk/trawl.fbs for clients and fb/cluster.fbs between nodes. The library's generated
// readers trust their input, so everything is read through [Table] instead.
//
// Every reply, of any service, has a Failure in slot 0.
package wire

import (
	"bytes"
	"fmt"
	"sync"

	"google.golang.org/grpc/mem"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/wire/fb"
)

// The calls of the public service.
const (
	QueryMethod  = "/trawl.v1.Trawl/Query"
	UpdateMethod = "/trawl.v1.Trawl/Update"
	EventsMethod = "/trawl.v1.Trawl/Events"
	StatusMethod = "/trawl.v1.Trawl/Status"
)

// Codec lets gRPC send a []byte or a finished *Builder, which it then releases, and
// receive into a *[]byte, which the receiver owns.
type Codec struct{}

// Name is the subtype in the content type.
func (Codec) Name() string { return "flatbuffers" }

// Marshal hands a message to gRPC.
func (Codec) Marshal(message any) (mem.BufferSlice, error) {
	switch m := message.(type) {
	case []byte:
		return mem.BufferSlice{mem.SliceBuffer(m)}, nil
	case *Builder:
		m.finished = m.FinishedBytes()
		if mem.IsBelowBufferPoolingThreshold(cap(m.finished)) {
			return mem.BufferSlice{mem.SliceBuffer(m.Take())}, nil // gRPC would never give it back
		}
		return mem.BufferSlice{mem.NewBuffer(&m.finished, lender{m})}, nil
	}
	return nil, fmt.Errorf("a %T is no message", message)
}

// Unmarshal copies a message out of gRPC's buffers.
func (Codec) Unmarshal(data mem.BufferSlice, into any) error {
	message, ok := into.(*[]byte)
	if !ok {
		return fmt.Errorf("a %T cannot take a message", into)
	}
	frames := make([][]byte, 0, 16)
	for _, frame := range data {
		frames = append(frames, frame.ReadOnlyData())
	}
	*message = bytes.Join(frames, nil) // unlike Materialize, this does not zero the memory first
	return nil
}

// Received is a message in pooled memory.
type Received struct{ Bytes []byte }

var received = sync.Pool{New: func() any { return new(Received) }}

// NewReceived returns room for a message.
func NewReceived() *Received { return received.Get().(*Received) }

// Release gives the memory back, once nothing points into it. Without it, that is left to the garbage collector.
func (r *Received) Release() {
	if cap(r.Bytes) <= largestPooled {
		r.Bytes = r.Bytes[:0]
		received.Put(r)
	}
}

// lender is the pool to which gRPC returns a builder's bytes once they are written out.
type lender struct{ builder *Builder }

func (lender) Get(length int) *[]byte { return new(make([]byte, length)) }

func (l lender) Put(*[]byte) { l.builder.Release() }

// The slots of a Failure.
const (
	failureCode = iota
	failureMessage
	failureNode
)

// PutFailure writes a Failure.
func (b *Builder) PutFailure(cause *fault.Error) Offset {
	code := b.PutString(string(cause.Code))
	message := b.PutString(cause.Message)
	node := b.PutString(cause.Node)
	fb.FailureStart(b.Builder)
	fb.FailureAddCode(b.Builder, code)
	fb.FailureAddMessage(b.Builder, message)
	fb.FailureAddNode(b.Builder, node)
	return fb.FailureEnd(b.Builder)
}

func readFailure(t Table) fault.Error {
	t.Require(t.Has(failureCode))
	return fault.Error{
		Code: fault.Code(t.String(failureCode)), Message: t.String(failureMessage), Node: t.String(failureNode),
	}
}

// ReplyErr ends the decoding of a reply: it returns the reply's failure if it has one,
// and an internal error if it is damaged.
func (t Table) ReplyErr() error {
	var failure error
	if t.Has(replyFailure) {
		failure = new(readFailure(t.Table(replyFailure)))
	}
	if t.damaged {
		return ErrDamagedReply
	}
	return failure
}

// ErrDamagedReply is the error of a reply that cannot be read.
var ErrDamagedReply = fault.New(fault.Internal, "the node's reply is damaged")
