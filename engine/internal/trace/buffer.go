// Package trace keeps a node's recent debug traces, and draws them as timelines.
package trace

import (
	"encoding/json"
	"sync"
	"time"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/query"
)

// mostTraces bounds what a buffer spends beside the traces' own bytes.
const mostTraces = 1000

// Record is the body of GET /v1/traces/{id}.
type Record struct {
	ID      string            `json:"trace_id"`
	DAG     string            `json:"dag"`
	Variant string            `json:"variant,omitempty"`
	Release string            `json:"release,omitempty"` // of a request that was answered
	Began   time.Time         `json:"began"`
	TookMS  float64           `json:"took_ms"`
	Error   *fault.Error      `json:"error,omitempty"`
	Nodes   []query.NodeTrace `json:"nodes"`
}

// Buffer holds the latest records that fit, as JSON. It is safe for concurrent use.
type Buffer struct {
	mu    sync.Mutex
	free  int // bytes
	size  int
	byID  map[string][]byte
	order []string // oldest first
}

// NewBuffer returns a buffer of so many bytes.
func NewBuffer(size int) *Buffer { return &Buffer{free: size, size: size, byID: map[string][]byte{}} }

// Add keeps a record in place of the oldest, unless it is larger than the whole buffer.
func (b *Buffer) Add(r *Record) {
	text, _ := json.Marshal(r) // strings and finite numbers
	if len(text) > b.size {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(text) > b.free || len(b.order) == mostTraces {
		b.free += len(b.byID[b.order[0]])
		delete(b.byID, b.order[0])
		b.order = b.order[1:]
	}
	b.byID[r.ID] = text
	b.order = append(b.order, r.ID)
	b.free -= len(text)
}

// Get returns a record.
func (b *Buffer) Get(id string) (*Record, error) {
	b.mu.Lock()
	text := b.byID[id]
	b.mu.Unlock()
	if text == nil {
		return nil, fault.New(fault.NotFound, "this node has no trace %.40q: "+
			"it keeps only those of its own latest requests with debug, within monitoring.trace_bytes", id)
	}
	r := new(Record)
	return r, json.Unmarshal(text, r)
}
