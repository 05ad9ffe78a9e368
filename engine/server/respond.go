package server

import (
	"encoding/json"
	"errors"
	"net/http"
	"runtime/debug"
	"strconv"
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

func sendHeader(w http.ResponseWriter, status, length int) {
	setType(w, "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(length))
	w.WriteHeader(status)
}

func send(w http.ResponseWriter, status int, body []byte) {
	sendHeader(w, status, len(body))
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
