package query

import (
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"

	"github.com/trawl/trawl/internal/base/fault"
)

// NewTraceID returns a random name for a request.
func NewTraceID() string {
	var raw [8]byte
	var text [16]byte
	binary.BigEndian.PutUint64(raw[:], rand.Uint64())
	hex.Encode(text[:], raw[:])
	return string(text[:])
}

// DefaultTraceCandidates is how many candidates a trace shows of each node.
const DefaultTraceCandidates = 20

// MaxWhy is how many ids one request may ask about.
const MaxWhy = 100

// Debug asks for a trace.
type Debug struct {
	Candidates int `json:"candidates"`
}

// Trace tells what each node of one request did. It owns its memory.
type Trace struct {
	Nodes []NodeTrace `json:"nodes"` // each after all that it depends on
}

// The statuses of a node.
const (
	StatusOK      = "ok"
	StatusSkipped = "skipped"
	StatusFailed  = "failed"
	StatusNotRun  = "not_run"
)

// NodeTrace is one node's part of a trace. Times count from the request's start.
type NodeTrace struct {
	ID         string           `json:"id"`
	Op         string           `json:"op"`
	Inputs     []string         `json:"inputs"`          // its "in"
	Reads      []string         `json:"reads,omitempty"` // the other nodes that it depends on
	Tables     []string         `json:"tables,omitempty"`
	Status     string           `json:"status"`
	Error      *fault.Error     `json:"error,omitempty"`
	Count      int              `json:"count"`
	Candidates []TraceCandidate `json:"candidates"`
	WaitUS     float64          `json:"wait_us"` // from when it could have started
	StartUS    float64          `json:"start_us"`
	EndUS      float64          `json:"end_us"`
	Worker     int              `json:"worker"` // -1 if it waited on the network, off the workers
	Member     string           `json:"member"`
	Cluster    string           `json:"cluster,omitempty"` // the peer that it runs in
	Call       int              `json:"call,omitempty"`    // which of the calls to peers takes it there, from 1
}

// TraceCandidate is one of a node's first candidates.
type TraceCandidate struct {
	ID    string  `json:"id"`
	Score float64 `json:"score"`
}

// TracedError is the failure of a request that asked for a trace.
type TracedError struct {
	Err   error
	Trace *Trace
}

func (e *TracedError) Error() string { return e.Err.Error() }

func (e *TracedError) Unwrap() error { return e.Err }

// Outcome is what became of an id at a node.
type Outcome string

// The outcomes.
const (
	Kept     Outcome = "kept"
	Absent   Outcome = "absent"
	Filtered Outcome = "filtered"
	Excluded Outcome = "excluded"
	Cut      Outcome = "cut"
	Capped   Outcome = "capped"
	Missed   Outcome = "missed"
)

// Verdict says what became of an id at one node. Detail is a sentence that follows
// the id, such as "is at position 3 of 20, with a score of 0.5".
type Verdict struct {
	Node     string  `json:"node"`
	Outcome  Outcome `json:"outcome"`
	Detail   string  `json:"detail"`
	Position int     `json:"position,omitempty"` // if kept, or the rank that it would have had if cut
}
