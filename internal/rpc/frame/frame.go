// Package frame is how calls between shards lie on a socket, which carries one call at a time.
//
// A feed makes a call to every shard, and gRPC passes each through four more goroutines than the two that do the
// work. On a socket of its own, a call is one write and one wake-up at each end.
//
// A frame is a byte for its kind, a big-endian uint32, and for most kinds a body of that length.
package frame

import (
	"encoding/binary"
	"io"

	"github.com/trawl/trawl/internal/wire"
)

// Kind is a frame's first byte.
type Kind byte

// The kinds of frame.
const (
	// Hello opens a socket, where HTTP/2 would begin with a P. Its body is the method, a line feed and the
	// authorization. The node sends a Last, which is empty unless it refuses.
	Hello Kind = 'T'

	// Request begins a call, which any number of More and one Last answer.
	Request Kind = 'Q'
	More    Kind = 'M'
	Last    Kind = 'L'

	// Cancel has no body. Its number is that of a Request on this socket, counted from 1, which still gets its Last.
	Cancel Kind = 'C'
)

// Header is the start of a frame.
type Header [5]byte

// NewHeader takes the length of the body, or the number of a Cancel.
func NewHeader(kind Kind, number uint32) Header {
	h := Header{byte(kind)}
	binary.BigEndian.PutUint32(h[1:], number)
	return h
}

// Kind returns the kind of the frame.
func (h *Header) Kind() Kind { return Kind(h[0]) }

// Number returns the length of the body, or the number of a Cancel.
func (h *Header) Number() uint32 { return binary.BigEndian.Uint32(h[1:]) }

// Read reads the next header.
func (h *Header) Read(from io.Reader) error {
	_, err := io.ReadFull(from, h[:])
	return err
}

// Write writes a frame at once, so that it does not mix with another goroutine's.
func Write(to io.Writer, kind Kind, body []byte) error {
	h := NewHeader(kind, uint32(len(body)))
	_, err := to.Write(append(h[:], body...))
	return err
}

// Send is Write for a finished builder, which it releases.
func Send(to io.Writer, kind Kind, b *wire.Builder) error {
	defer b.Release()
	body := b.FinishedBytes()
	h := NewHeader(kind, uint32(len(body)))
	start := int(b.Head()) - len(h) // a builder fills its memory from the end
	if start < 0 {
		return Write(to, kind, body)
	}
	copy(b.Bytes[start:], h[:])
	_, err := to.Write(b.Bytes[start:])
	return err
}
