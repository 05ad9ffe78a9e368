package sdk

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"

	"github.com/trawl/trawl/internal/base/fault"
)

// The kinds of [Error], for [errors.Is].
var (
	ErrBadRequest   = errors.New(string(fault.BadRequest))   // the DAG, a parameter or an update is wrong
	ErrUnauthorized = errors.New(string(fault.Unauthorized)) // the token does not allow the call
	ErrNotFound     = errors.New(string(fault.NotFound))     // there is no such stored DAG, or table to update
	ErrTooLarge     = errors.New(string(fault.TooLarge))     // a limit was passed, which the message names
	ErrOverloaded   = errors.New(string(fault.Overloaded))   // the node shed the call: do not repeat it at once
	ErrInternal     = errors.New(string(fault.Internal))     // the node has a bug or a fault
	ErrUnavailable  = errors.New(string(fault.Unavailable))  // no node could be reached, or none is ready
	ErrTimeout      = errors.New(string(fault.Timeout))      // time ran out, or the caller gave up
)

var kinds = map[fault.Code]error{
	fault.BadRequest: ErrBadRequest, fault.Unauthorized: ErrUnauthorized,
	fault.NotFound: ErrNotFound, fault.TooLarge: ErrTooLarge,
	fault.Overloaded: ErrOverloaded, fault.Internal: ErrInternal,
	fault.Unavailable: ErrUnavailable, fault.Timeout: ErrTimeout,
}

// Error is a failure, as the HTTP API would report it.
type Error struct {
	// Code is the text of one of the kinds, such as "not_found" for [ErrNotFound].
	Code string `json:"code"`

	// Message is for people, and its wording may change.
	Message string `json:"message"`

	// Node is the id of the DAG node to blame, if one is.
	Node string `json:"node,omitempty"`

	// Trace is as in [Response], for a request with Debug that failed as it ran.
	Trace json.RawMessage `json:"trace,omitempty"`

	// TraceID names the request in the logs of the node, if it reached one.
	TraceID string `json:"trace_id,omitempty"`

	ended error
}

// Error returns the code and the message.
func (e *Error) Error() string { return "trawl: " + e.Code + ": " + e.Message }

// Is matches the error's kind. An [ErrTimeout] also matches [context.Canceled] if the
// caller gave up, and otherwise [context.DeadlineExceeded].
func (e *Error) Is(target error) bool {
	return target != nil && (target == kinds[fault.Code(e.Code)] || target == e.ended)
}

func public(ctx context.Context, err error) *Error {
	cause := fault.From(err)
	e := &Error{Code: string(cause.Code), Message: cause.Message, Node: cause.Node}
	if cause.Code == fault.Timeout {
		e.ended = cmp.Or(ctx.Err(), context.DeadlineExceeded)
	}
	return e
}
