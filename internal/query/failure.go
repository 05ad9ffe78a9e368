package query

import (
	"errors"

	"github.com/trawl/trawl/internal/base/fault"
)

// LoggedError is a failure with the id under which its node logs and traces it.
type LoggedError struct {
	Err     error
	TraceID string
}

func (e *LoggedError) Error() string { return e.Err.Error() }

func (e *LoggedError) Unwrap() error { return e.Err }

// Failure is the body of a response that is an error.
type Failure struct {
	Error   *fault.Error `json:"error"`
	Trace   *Trace       `json:"trace,omitempty"`
	TraceID string       `json:"trace_id,omitempty"`
}

// FailureOf gathers all that an error carries.
func FailureOf(err error) Failure {
	f := Failure{Error: fault.From(err)}
	if traced, ok := errors.AsType[*TracedError](err); ok {
		f.Trace = traced.Trace
	}
	if logged, ok := errors.AsType[*LoggedError](err); ok {
		f.TraceID = logged.TraceID
	}
	return f
}
