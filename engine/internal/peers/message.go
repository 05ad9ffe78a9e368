package peers

import (
	"time"

	"github.com/trawl/trawl/dag/remote"
	"github.com/trawl/trawl/dag/remote/codec"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/wire"
	"github.com/trawl/trawl/internal/wire/fb"
)

// The slots of a PeerCall.
const (
	callRequest = iota
	callFragment
	callTimeout
	callTraceID
)

// encodeCall writes a PeerCall, given its request already encoded.
func encodeCall(request []byte, f *remote.FragmentRequest, traceID string, timeout time.Duration) []byte {
	b := wire.NewBuilder()
	requestAt, traceIDAt := wire.PutVector(b, request), b.PutString(traceID)
	fragment := codec.PutRequest(b, f)
	fb.PeerCallStart(b.Builder)
	fb.PeerCallAddTimeoutNs(b.Builder, int64(timeout))
	fb.PeerCallAddRequest(b.Builder, requestAt)
	fb.PeerCallAddFragment(b.Builder, fragment)
	fb.PeerCallAddTraceId(b.Builder, traceIDAt)
	b.Finish(fb.PeerCallEnd(b.Builder))
	return b.Take()
}

// decodeCall returns a request, with the caller's timeout and trace id, and the fragment of it to run.
func decodeCall(message []byte) (*query.Request, *remote.FragmentRequest, error) {
	t := wire.Root(message)
	fragment := codec.ReadRequest(nil, t.Table(callFragment), remote.Peer)
	encoded := wire.Vector[byte](t, callRequest)
	timeout, traceID := wire.Scalar[time.Duration](t, callTimeout), t.String(callTraceID)
	if err := t.Err(); err != nil {
		return nil, nil, err
	}
	request, _, err := wire.DecodeQuery(encoded)
	if err != nil {
		return nil, nil, err
	}
	request.TraceID = traceID
	request.Timeout = max(timeout, 1)
	return request, fragment, nil
}

func encodeResult(r *remote.FragmentResult) *wire.Builder {
	b := wire.NewBuilder()
	b.Finish(codec.PutResult(b, r))
	return b
}

func decodeResult(message []byte) (*remote.FragmentResult, error) {
	t := wire.Root(message)
	result := codec.ReadResult(nil, t)
	return &result, t.ReplyErr()
}

func encodeCatalogCall() []byte {
	b := wire.NewBuilder()
	fb.CatalogCallStart(b.Builder)
	b.Finish(fb.CatalogCallEnd(b.Builder))
	return b.Take()
}

// catalogJSON is the slot of a CatalogReply, after its failure.
const catalogJSON = 1

func encodeCatalog(json []byte) *wire.Builder {
	b := wire.NewBuilder()
	text := b.CreateByteString(json)
	fb.CatalogReplyStart(b.Builder)
	fb.CatalogReplyAddJson(b.Builder, text)
	b.Finish(fb.CatalogReplyEnd(b.Builder))
	return b
}
