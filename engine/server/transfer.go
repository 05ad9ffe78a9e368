package server

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/query"
)

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// message is the body of a request or response.
type message struct {
	*bytes.Buffer
	hold *limits.Hold // nil if it is small
}

func newMessage() message { return message{Buffer: buffers.Get().(*bytes.Buffer)} }

// release leaves a rare large buffer to the garbage collector.
func (m *message) release() {
	m.hold.Release()
	if m.Cap() <= 2<<20 {
		m.Reset()
		buffers.Put(m.Buffer)
	}
}

// readBody returns a message to release.
func (a *api) readBody(w http.ResponseWriter, req *http.Request, room *limits.Room) (message, error) {
	lim := &a.node.Config.Limits
	if err := lim.CheckRequestSize(req.ContentLength); err != nil {
		return message{}, err
	}
	if encoding := req.Header.Get("Content-Encoding"); encoding != "" && encoding != "identity" {
		return message{}, fault.Bad("Content-Encoding %.40q is not supported: send the body uncompressed", encoding)
	}
	m, from := newMessage(), http.MaxBytesReader(w, req.Body, int64(lim.RequestBytes))
	var err error
	if req.ContentLength >= 0 && req.ContentLength <= limits.Small {
		_, err = m.ReadFrom(from)
	} else if _, err = m.ReadFrom(io.LimitReader(from, limits.Small)); err == nil && m.Len() == limits.Small {
		m.hold = room.Hold(func() { _ = http.NewResponseController(w).SetReadDeadline(longAgo) })
		err = m.readRest(req.Context(), from)
	}
	if err == nil {
		return m, nil
	}
	m.release()
	if cut, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return message{}, lim.CheckRequestSize(cut.Limit + 1)
	}
	if fault.From(err).Code == fault.Overloaded {
		return message{}, err
	}
	return message{}, fault.Bad("reading the request: %v", err)
}

// longAgo is a deadline that ends a read or write at once.
var longAgo = time.Unix(1, 0)

// readRest reads in steps, so that a body holds no more memory than its caller has sent.
func (m *message) readRest(ctx context.Context, from io.Reader) error {
	var steps []*bytes.Buffer
	size := 0
	for read := int64(limits.Small); read == limits.Small; size += int(read) {
		err := m.hold.Take(ctx, limits.Small)
		if err != nil {
			return err
		}
		m.hold.Moving()
		step := bytes.NewBuffer(make([]byte, 0, limits.Small+bytes.MinRead))
		if read, err = step.ReadFrom(io.LimitReader(from, limits.Small)); err != nil {
			return err
		}
		steps = append(steps, step)
	}
	m.hold.Arrived()
	m.Grow(size)
	for _, step := range steps {
		m.Write(step.Bytes())
	}
	return nil
}

// encode makes a result the message.
func (m *message) encode(ctx context.Context, w http.ResponseWriter, r *query.Result, room *limits.Room) error {
	encode := func() {
		m.Reset()
		m.Grow(r.Size + r.Size/4)
		text := append(r.AppendJSON(m.AvailableBuffer()), '\n')
		*m.Buffer = *bytes.NewBuffer(text)
	}
	if r.Size <= limits.SmallResponse {
		encode()
		return nil
	}
	m.hold = room.Hold(func() { _ = http.NewResponseController(w).SetWriteDeadline(longAgo) })
	return m.hold.Encode(ctx, r.Size, encode)
}

func (m *message) send(w http.ResponseWriter) {
	if m.hold == nil {
		send(w, http.StatusOK, m.Bytes())
		return
	}
	sendHeader(w, http.StatusOK, m.Len())
	if http.NewResponseController(w).SetWriteDeadline(time.Now().Add(transferTimeout)) != nil {
		return
	}
	for step := range slices.Chunk(m.Bytes(), limits.Small) {
		m.hold.Moving()
		if _, err := w.Write(step); err != nil {
			return // a client that has gone hears nothing
		}
	}
}
