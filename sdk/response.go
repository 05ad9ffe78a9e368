package sdk

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/trawl/trawl/internal/wire"
	"github.com/trawl/trawl/internal/wire/fill"
)

// Response is the answer to a query. [Response.Decode] gives its candidates.
type Response struct {
	// Outputs holds the ids of the DAG's output nodes.
	Outputs []string

	// Release is the release that answered.
	Release string

	// Variant is the one that answered, if [Request.Stored] names an experiment.
	Variant string

	// Answered is less than Shards in a partial answer.
	Shards, Answered int

	// Degraded holds the failures of optional nodes, which were skipped.
	Degraded []*Error

	// Warnings tells of candidates that were dropped for want of a score.
	Warnings []string

	// Why holds, for each id of [Request.Why], what became of it at each node.
	Why map[string][]Verdict

	// Trace is, under [Request.Debug], the "trace" of the HTTP API.
	Trace json.RawMessage

	// TraceID names the request in the node's logs.
	TraceID string

	// Took is the node's own time.
	Took time.Duration

	answer wire.Answer
}

// Verdict says what became of an id at one node.
type Verdict struct {
	Node string `json:"node"`

	// Outcome is "kept", "absent", "filtered", "excluded", "cut", "capped" or "missed".
	Outcome string `json:"outcome"`

	// Detail is for people, and its wording may change.
	Detail string `json:"detail"`

	// Position counts from 1: where the id was kept, or would have been if it was cut.
	Position int `json:"position,omitempty"`

	_ struct{}
}

// Candidate takes all that a response holds of a candidate, whatever the DAG. A struct
// with a field for each value that you need decodes many times faster than its maps.
type Candidate struct {
	ID    string  `trawl:"id" json:"id"`
	Score float64 `trawl:"score" json:"score"`

	// Channels holds the score that each recall node which found the candidate gave it.
	Channels map[string]float64 `trawl:"channel:*" json:"channels"`

	// Fields holds the DAG's "fields", each as nil, bool, int64, float64, string,
	// [time.Time], []string, []int64 or []float64, or as an empty []any for [].
	Fields map[string]any `trawl:"*" json:"fields,omitempty"`

	_ struct{}
}

// Decode sets *into, a slice of [Candidate] or of your own structs, to the candidates of
// an output node. If the DAG has only one, output may be "". The slice's array is
// reused if it is large enough. Tags say what each struct field takes:
//
//	`trawl:"id"`            a string, or an integer if the ids are numbers
//	`trawl:"score"`         a float
//	`trawl:"items.title"`   one of the DAG's "fields"
//	`trawl:"channel:near"`  a float64 or *float64: the score from that recall node
//	`trawl:"*"`             a map[string]any of all the fields
//	`trawl:"channel:*"`     a map[string]float64 of all the channels
//
// A bool goes into a bool, an int into any integer that can hold it or a float, a float
// into a float, a time into a [time.Time] in UTC, a string into a string, a list into a
// slice of those, and anything into an any. A null gives the zero value, so use a pointer
// to tell it apart. Any other pairing is an error, as is a tag that names a field which
// the DAG does not return. Fields with no tag are zeroed; embedded structs are filled too.
//
// The strings share memory with the response, so [strings.Clone] one that is to be kept
// for long after the rest.
func (r *Response) Decode(output string, into any) error {
	if output == "" && len(r.Outputs) == 1 {
		output = r.Outputs[0]
	}
	chunks := r.answer.Output(output)
	if chunks == nil {
		return fmt.Errorf("trawl: there is no output %q; the outputs are %q", output, r.Outputs)
	}
	if err := fill.Structs(chunks, into); err != nil {
		return fmt.Errorf("trawl: decoding %s: %w", output, err)
	}
	return nil
}

// describe fills in the exported fields.
func (r *Response) describe() error {
	a := &r.answer
	r.Release = a.Release
	r.Variant = a.Variant
	r.Shards = a.Shards
	r.Answered = a.Answered
	r.Warnings = a.Warnings
	r.Trace = ownJSON(a.Trace)
	r.TraceID = a.TraceID
	r.Took = a.Took
	for i := range a.Chunks {
		r.Outputs = append(r.Outputs, a.Chunks[i].Node)
	}
	r.Outputs = slices.Compact(r.Outputs)
	for i := range a.Degraded {
		r.Degraded = append(r.Degraded, public(context.Background(), &a.Degraded[i]))
	}
	if a.Why == nil {
		return nil
	}
	return json.Unmarshal(a.Why, &r.Why)
}

// ownJSON copies bytes out of a message, which strings share and so nothing may change.
func ownJSON(text []byte) json.RawMessage { return bytes.Clone(text) }
