// Package query holds a request and its result, and their JSON forms.
package query

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/value"
)

// DefaultTimeout is the deadline of a request that gives none.
const DefaultTimeout = 500 * time.Millisecond

// Request is one query.
type Request struct {
	Name string // of a stored DAG, which the engine looks up to fill in DAG
	DAG  string // the DAG's JSON

	Variant string // forces one, if Name is an experiment's
	Served  string // the variant that the engine chose

	// Params holds values as encoding/json decodes them with UseNumber, or as
	// value.Value, or as Go's own numbers and slices of numbers or strings.
	Params map[string]any

	Timeout time.Duration // 0 is DefaultTimeout
	Now     time.Time     // zero is the clock's time
	Partial bool

	Debug *Debug   // nil for no trace
	Why   []string // the ids to explain

	Explain bool   // only describe the plan, as a trace
	TraceID string // its name on every node that works on it; if empty, it is given one
}

// OnlyRunsStored reports whether the request can show no more of the tables than a stored DAG returns.
func (r *Request) OnlyRunsStored() bool { return r.Name != "" && r.Debug == nil && len(r.Why) == 0 }

// DecodeJSON reads one JSON value, keeping its numbers exact.
func DecodeJSON(text []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	err := decoder.Decode(into)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := 1 + bytes.Count(text[:min(int(syntax.Offset), len(text))], []byte("\n"))
		return fault.Bad("invalid JSON on line %d: %v", line, err)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fault.Bad("a JSON %s does not fit here", mismatch.Value)
	}
	if errors.Is(err, io.EOF) {
		return fault.Bad("invalid JSON: the text is empty")
	}
	if err != nil {
		return fault.Bad("invalid JSON: %v", err)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return fault.Bad("invalid JSON: more follows the first value")
	}
	return nil
}

var requestKeys = map[string]func(*Request, json.RawMessage) error{
	"dag": func(r *Request, raw json.RawMessage) error {
		if raw[0] == '"' {
			return DecodeJSON(raw, &r.Name)
		}
		r.DAG = string(raw)
		return nil
	},
	"params":  func(r *Request, raw json.RawMessage) error { return DecodeJSON(raw, &r.Params) },
	"variant": func(r *Request, raw json.RawMessage) error { return DecodeJSON(raw, &r.Variant) },
	// A recorded request has this note, and must still run once its experiment has ended.
	"served_variant": func(_ *Request, raw json.RawMessage) error { return DecodeJSON(raw, new(string)) },

	"partial": func(r *Request, raw json.RawMessage) error { return DecodeJSON(raw, &r.Partial) },
	"explain": func(r *Request, raw json.RawMessage) error { return DecodeJSON(raw, &r.Explain) },
	"debug": func(r *Request, raw json.RawMessage) error {
		if string(raw) == "false" {
			return nil
		}
		r.Debug = &Debug{Candidates: DefaultTraceCandidates}
		decoder := json.NewDecoder(bytes.NewReader(raw))
		decoder.DisallowUnknownFields()
		if string(raw) != "true" && (decoder.Decode(r.Debug) != nil || r.Debug.Candidates < 0) {
			return fault.Bad(`%.80s is not true, false or {"candidates": N}`, raw)
		}
		return nil
	},
	"why": func(r *Request, raw json.RawMessage) error {
		var given any
		if err := DecodeJSON(raw, &given); err != nil {
			return err
		}
		list, err := (&Param{Type: value.Strings}).Value(given)
		r.Why = list.Strings()
		return err
	},
	"now": func(r *Request, raw json.RawMessage) error {
		if r.Now.UnmarshalJSON(raw) != nil {
			return fault.Bad("%s is not an RFC 3339 time", raw)
		}
		return nil
	},
	"timeout_ms": func(r *Request, raw json.RawMessage) error {
		var ms float64
		if DecodeJSON(raw, &ms) != nil || ms <= 0 {
			return fault.Bad("%s is not a number above 0", raw)
		}
		r.Timeout = Milliseconds(ms)
		return nil
	},
}

// Milliseconds turns a positive timeout_ms into a duration, without overflow.
func Milliseconds(ms float64) time.Duration { return max(1, time.Duration(min(ms*1e6, 1<<62))) }

// ParseRequest reads the body of POST /v1/query.
func ParseRequest(body []byte) (*Request, error) {
	var keys map[string]json.RawMessage
	if err := DecodeJSON(body, &keys); err != nil {
		return nil, fault.Bad("the request must be a JSON object: %v", err)
	}
	r := new(Request)
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		read, ok := requestKeys[key]
		if !ok {
			return nil, fault.Unknown("request key", key, slices.Collect(maps.Keys(requestKeys)))
		}
		if string(keys[key]) == "null" {
			continue
		}
		if err := read(r, keys[key]); err != nil {
			return nil, fault.Bad("%s: %v", key, err)
		}
	}
	if r.Name == "" && r.DAG == "" {
		return nil, fault.Bad(`the request needs "dag": a stored DAG's name, or a DAG`)
	}
	return r, nil
}
