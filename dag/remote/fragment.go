// Package remote is what servers exchange to run parts of one request: a fragment of its
// plan and that fragment's result. Shards and peer clusters use the same types. Package dag
// makes and runs them, and the proxy and the engine carry them. Not a stable API.
package remote

import (
	"time"

	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/table"
)

// ErrPlanMismatch says that a fragment or its result does not fit the plan that its receiver compiled.
var ErrPlanMismatch = fault.New(fault.Internal,
	"two servers disagree about the request's plan; do they run the same version of trawl?")

// Kind says which plan nodes make up a fragment.
type Kind uint8

// The kinds of fragment.
const (
	Scan  Kind = iota // the scan of one node, over one shard's rows
	Chain             // the nodes from a scan down to a gather, over one shard's rows
	Peer              // connected nodes that are placed in one peer cluster
)

// FragmentRequest asks another server to run part of a request. It travels with the request's
// DAG and parameters, from which the receiver compiles its own copy of the plan.
type FragmentRequest struct {
	Kind Kind

	// Plan is the remote plan, which tells a peer cluster and its shards how the caller placed
	// the nodes. It is empty within the cluster that the request came to. Only package dag reads it.
	Plan string

	Node   string       // the node that scans, the last of a chain, or the first of a peer's nodes
	Inputs []NodeOutput // of the nodes outside the fragment that it reads
	Probe  *table.Probe // of a Scan
	Now    int64        // in microseconds
	Spent  int64        // the entries that the request has used
	Traced bool         // return the candidates of every node, not only of those that others read
	Why    []string     // the ids that a peer is to explain
}

// FragmentResult is the outcome of a fragment on one server.
type FragmentResult struct {
	Member   string       // the shard's replica that ran it
	Outputs  []NodeOutput // for each query of a scan's probe, or else for each node
	Spent    int64        // the entries that it used
	Dropped  int          // by a scan, for scores that are null or not finite
	Warnings []string
	Why      map[string][]query.Verdict

	// The engine fills in the rest for its own metrics and logs. They are not sent.
	Release          string
	Shards, Answered int
}

// NodeOutput is a plan node's candidates, in a form that can leave the process.
// Each column and channel has a value for every score.
type NodeOutput struct {
	Node     string
	IDs      ids.Packed
	Scores   []float64
	Columns  []query.Field
	Channels []query.Channel

	Incomplete bool // it may lack candidates, for want of a shard

	// How the node ran, in a result.
	Dropped    int
	Skipped    bool
	Degraded   *fault.Error
	Member     string
	Start, End time.Duration // since the fragment arrived
}

// Arena kinds for what fragments carry.
var (
	Requests = arena.NewKind[FragmentRequest]()
	Outputs  = arena.NewKind[NodeOutput]()
)
