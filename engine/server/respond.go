package server

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
	"runtime/debug"
	"strconv"
	"sync"
	"time"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/query"
)

var statuses = map[fault.Code]int{
	fault.BadRequest:   http.StatusBadRequest,
	fault.Unauthorized: http.StatusUnauthorized,
	fault.NotFound:     http.StatusNotFound,
	fault.TooLarge:     http.StatusRequestEntityTooLarge,
	fault.Overloaded:   http.StatusTooManyRequests,
	fault.Internal:     http.StatusInternalServerError,
	fault.Unavailable:  http.StatusServiceUnavailable,
	fault.Timeout:      http.StatusGatewayTimeout,
}

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// recycle leaves a rare large buffer to the garbage collector.
func recycle(buffer *bytes.Buffer) {
	if buffer.Cap() <= 2<<20 {
		buffer.Reset()
		buffers.Put(buffer)
	}
}

// readBody returns a buffer to recycle.
func (a *api) readBody(w http.ResponseWriter, req *http.Request) (*bytes.Buffer, error) {
	lim := &a.node.Config.Limits
	if err := lim.CheckRequestSize(req.ContentLength); err != nil {
		return nil, err
	}
	if encoding := req.Header.Get("Content-Encoding"); encoding != "" && encoding != "identity" {
		return nil, fault.Bad("Content-Encoding %.40q is not supported: send the body uncompressed", encoding)
	}
	body := buffers.Get().(*bytes.Buffer)
	_, err := body.ReadFrom(http.MaxBytesReader(w, req.Body, int64(lim.RequestBytes)))
	if cut, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, lim.CheckRequestSize(cut.Limit + 1)
	} else if err != nil {
		return nil, fault.Bad("reading the request: %v", err)
	}
	return body, nil
}

func setType(w http.ResponseWriter, contentType string) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
}

// timedWriter gives up on a client that stops reading.
type timedWriter struct {
	http.ResponseWriter
	begun bool
}

func (w *timedWriter) Write(data []byte) (int, error) {
	w.begun = true
	if err := http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(transferTimeout)); err != nil {
		return 0, err
	}
	return w.ResponseWriter.Write(data)
}

func send(w http.ResponseWriter, status int, body []byte) {
	setType(w, "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = (&timedWriter{ResponseWriter: w}).Write(body) // a client that has gone hears nothing
}

func sendJSON(w http.ResponseWriter, status int, body any) error {
	text, err := json.Marshal(body)
	if err == nil {
		send(w, status, append(text, '\n'))
	}
	return err
}

func sendError(w http.ResponseWriter, status int, err error) {
	_ = sendJSON(w, status, query.FailureOf(err)) // strings and finite numbers cannot fail
}

func (rt *router) fail(w http.ResponseWriter, req *http.Request, err error) {
	cause := fault.From(err)
	switch cause.Code {
	case fault.Unauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	case fault.Internal:
		if _, logged := errors.AsType[*query.LoggedError](err); !logged {
			rt.logger.Error("a request failed", "route", req.Pattern, "error", err)
		}
	}
	sendError(w, statuses[cause.Code], err)
}

func (rt *router) recoverPanic(w http.ResponseWriter, req *http.Request) {
	cause := recover()
	if err, _ := cause.(error); errors.Is(err, http.ErrAbortHandler) {
		panic(cause)
	}
	if cause != nil {
		rt.logger.Error("panic", "stack", string(debug.Stack()))
		rt.fail(w, req, fault.New(fault.Internal, "panic: %v", cause))
	}
}
