package rpc

import (
	"context"
	"encoding/binary"
	"errors"
	"io"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/wire"
)

// frames is the side of gRPC's transport stream that RecvMsg reads from. RecvMsg itself gathers a whole
// message unseen, so any number of callers who never finish theirs could each make the node hold one.
type frames interface {
	ReadMessageHeader(header []byte) error
	body
}

// body is where the bytes of a request come from.
type body interface {
	Read(n int) (mem.BufferSlice, error)
}

// cutOffKey is the key of the function that ends a stream, even while it waits for its caller.
type cutOffKey struct{}

func withCutOff(ctx context.Context) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	return context.WithValue(ctx, cutOffKey{}, cancel)
}

// receive reads the next request into the exchange. One that finds no room is skipped, and the reason returned as
// its refusal. An error ends the stream.
func (st *grpcStream) receive() (refusal, err error) {
	if err := st.frames.ReadMessageHeader(st.header[:]); err != nil {
		return nil, err
	}
	compressed, size := st.header[0] != 0, int(binary.BigEndian.Uint32(st.header[1:]))
	if compressed {
		return nil, status.Error(codes.Unimplemented, "send the message uncompressed")
	}
	if err := st.server.checkSize(size); err != nil {
		return nil, status.Error(codes.ResourceExhausted, err.Message)
	}
	return st.receiveBody(size)
}

func (s *Server) checkSize(size int) *fault.Error {
	most := max(s.Config.Limits.RequestBytes, nodeCallBytes) + envelopeBytes
	if size <= most {
		return nil
	}
	return fault.From(fault.New(fault.TooLarge,
		"the message of %d bytes is past the limit of %d (limits.request_bytes)", size, most))
}

func (st *stream) receiveBody(size int) (refusal, err error) {
	data, err := st.read(min(size, limits.Small))
	if err == nil && size > limits.Small {
		data, refusal, err = st.receiveRest(data, size-limits.Small)
	}
	defer data.Free()
	if err != nil || refusal != nil {
		return refusal, err
	}
	return nil, wire.Codec{}.Unmarshal(data, &st.exchange.Request)
}

func (st *stream) receiveRest(data mem.BufferSlice, left int) (_ mem.BufferSlice, refusal, err error) {
	hold := st.room.Hold(st.exchange.cutOff)
	st.exchange.requestHold = hold
	for ; left > 0; left -= limits.Small {
		if refusal == nil {
			refusal = hold.Take(st.ctx, limits.Small)
		}
		if refusal != nil {
			data.Free()
			data = nil
			hold.Release()
		}
		hold.Moving()
		step, err := st.read(min(left, limits.Small))
		if err != nil {
			return data, nil, err
		}
		data = append(data, step...)
	}
	hold.Arrived()
	return data, refusal, nil
}

func (st *stream) read(n int) (mem.BufferSlice, error) {
	data, err := st.body.Read(n)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, status.Error(codes.Internal, "the stream ended within a message")
	}
	return data, err
}
