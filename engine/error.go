package engine

import (
	"cmp"
	"context"

	"github.com/trawl/trawl/internal/base/fault"
)

// Error is a failure, as the HTTP API would report it.
type Error struct {
	// Code is one of "bad_request", "not_found", "too_large", "overloaded", "internal",
	// "unavailable" and "timeout".
	Code string `json:"code"`

	// Message is for people, and its wording may change.
	Message string `json:"message"`

	// Node is the id of the DAG node to blame, if one is.
	Node string `json:"node,omitempty"`

	ended error
}

// Error returns the message.
func (e *Error) Error() string { return e.Message }

// Is lets [errors.Is] find [context.Canceled] or [context.DeadlineExceeded] in a
// "timeout": the first if the caller gave up, and otherwise the second.
func (e *Error) Is(target error) bool { return e.ended != nil && target == e.ended }

func public(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	cause := fault.From(err)
	e := &Error{Code: string(cause.Code), Message: cause.Message, Node: cause.Node}
	if cause.Code == fault.Timeout {
		e.ended = cmp.Or(ctx.Err(), context.DeadlineExceeded)
	}
	return e
}
