package query

import (
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/table"
)

// Shards is a view of a cluster. It fetches rows, lists and vectors from the shards that
// own them. Searches cannot go that way, as they carry code: they go out as pieces.
type Shards interface {
	table.View

	// Member names this node.
	Member() string

	// Count returns how many shards there are.
	Count() int

	// Own is the view in which pieces run. It finds only the rows and lists of this node's
	// shard, and searches only those, but fetches any vector. It is not unpinned.
	Own() table.View

	// WordStats adds up the shards' statistics for the words of a text.
	WordStats(c *table.Call, table, field int, text string) (*table.WordStats, error)

	// Scatter has every shard run a piece of the request, and returns the shares of those
	// that answered. Unless own is nil, it is called in place of this node's part.
	Scatter(c *table.Call, piece *Piece, own func() error) ([]Share, error)
}

// Piece is what each shard runs of a request, from its own copy of the plan: the scan of
// one node, or the chain of nodes that ends in it.
type Piece struct {
	Node   int
	Probe  *table.Probe // nil for a chain
	Reads  []Candidates // of the other nodes that it names
	Now    int64        // in microseconds
	Spent  int64        // the entries that the request has used
	Traced bool         // a chain returns the candidates of all its nodes, not only the last's
}

// Share is one shard's outcome of a piece.
type Share struct {
	Member  string
	Lists   []Candidates // for each query of a probe, or each node of a chain
	Spent   int64
	Dropped int // by a probe
}

// Candidates is a node's output, in a form that can leave the process.
type Candidates struct {
	Node    int
	IDs     ids.Packed
	Scores  []float64
	Columns []Field

	// Of a node of a chain.
	Channel  []float64 // the scores that its recall node gave
	Dropped  int
	Skipped  bool
	Degraded *fault.Error
}
