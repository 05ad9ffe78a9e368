package query

import (
	"context"
	"time"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/table"
)

// Peers is the other clusters in which nodes may run.
type Peers interface {
	// Known returns the same address until a peer's catalog changes.
	Known() *table.Peers

	// Carry copies a request, to be sent along with errands for as long as its nodes run.
	Carry(r *Request) (Courier, error)
}

// Courier has a peer run an errand by the deadline of ctx.
type Courier func(ctx context.Context, cluster string, errand *Errand) (*Report, error)

// Errand asks a peer to run one connected piece of a request.
type Errand struct {
	Piece   int       // its place among those of the plan
	Inputs  []Carried // of the nodes outside it that it needs
	Now     int64     // in microseconds
	Spent   int64     // the entries that the request has used
	TraceID string
	Traced  bool // the report holds the candidates of every node
	Why     []string
}

// Report is the outcome of an errand.
type Report struct {
	Nodes    []Carried // those of the piece
	Spent    int64
	Warnings []string
	Why      map[string][]Verdict
}

// Carried is a node's output on its way between clusters, which know nodes by name.
type Carried struct {
	Node     string
	IDs      ids.Packed
	Scores   []float64
	Columns  []Field
	Channels []Channel

	// In a report.
	Dropped    int
	Skipped    bool
	Degraded   *fault.Error
	Member     string
	Start, End time.Duration // since the errand arrived
}
