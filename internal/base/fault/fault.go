// Package fault is the one error type that reaches users: a code to branch on, a
// message that names the cause, and the DAG node, if one is to blame.
package fault

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Code says what kind of thing went wrong.
type Code string

// The codes of the API.
const (
	BadRequest   Code = "bad_request"
	Unauthorized Code = "unauthorized"
	NotFound     Code = "not_found"
	TooLarge     Code = "too_large"
	Overloaded   Code = "overloaded"
	Internal     Code = "internal"
	Unavailable  Code = "unavailable"
	Timeout      Code = "timeout"
)

// Error is a failure as users see it.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	Node    string `json:"node,omitempty"`
}

func (e *Error) Error() string { return e.Message }

// New makes an error of the given code.
func New(code Code, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Bad makes a bad_request error.
func Bad(format string, args ...any) error { return New(BadRequest, format, args...) }

// From gives any error a code. The message keeps the context that wrapping added.
func From(err error) *Error {
	out := &Error{Code: Internal, Message: err.Error()}
	if known, ok := errors.AsType[*Error](err); ok {
		out.Code, out.Node = known.Code, known.Node
	} else if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		out.Code = Timeout
	}
	return out
}

// At blames a DAG node for err, unless a node is blamed already.
func At(node string, err error) error {
	out := From(err)
	if out.Node == "" {
		out.Node, out.Message = node, "node "+node+": "+out.Message
	}
	return out
}

// Unknown refuses a name, and offers the nearest known one or else the choices.
func Unknown(what, name string, known []string) error {
	const mostChoices, longestName = 12, 200
	if len(name) > longestName {
		name = strings.ToValidUTF8(name[:longestName], "") + "…"
	}
	known = slices.Compact(slices.Sorted(slices.Values(known)))
	if len(known) == 0 {
		return Bad("unknown %s %q; there are none", what, name)
	}
	distance := func(other string) int {
		return levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(other))
	}
	nearest := slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) })
	switch {
	case distance(nearest) <= max(2, len(name)/3):
		return Bad("unknown %s %q; did you mean %q?", what, name, nearest)
	case len(known) > mostChoices:
		return Bad("unknown %s %q; the nearest is %q", what, name, nearest)
	}
	return Bad("unknown %s %q; the choices are %s", what, name, strings.Join(known, ", "))
}
