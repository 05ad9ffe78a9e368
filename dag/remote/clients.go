package remote

import (
	"context"

	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/table"
)

// Shards is a view of a cluster. It fetches rows, lists and vectors from the shards that
// own them. Searches cannot go that way, as they carry code: they go out as fragments.
type Shards interface {
	table.View

	// Member names this server.
	Member() string

	// Count returns how many shards there are.
	Count() int

	// Own is the view in which fragments run. It finds only the rows and lists of this server's
	// shard, and searches only those, but fetches any vector. It is not unpinned.
	Own() table.View

	// WordStats adds up the shards' statistics for the words of a text.
	WordStats(c *table.Call, table, field int, text string) (*table.WordStats, error)

	// TestByBitmap tells which keys pass a predicate on a sharded table, if this server has its bitmap. If not, it
	// returns nil, and notes the demand.
	TestByBitmap(c *table.Call, t int, p *table.Predicate, keys []ids.Handle) []bool

	// Scatter has every shard run a fragment, and returns the results of those that
	// answered. Unless own is nil, it is called in place of this server's part.
	Scatter(c *table.Call, fragment *FragmentRequest, own func() error) ([]FragmentResult, error)

	// Flush sends the reads of the coroutines that wait, in one call to each shard.
	Flush()
}

// Peers is the other clusters in which plan nodes may run.
type Peers interface {
	// Known returns the same address until a peer's catalog changes.
	Known() *table.Peers

	// Prepare copies a request, to be sent along with its fragments for as long as its nodes run.
	Prepare(r *query.Request) (PeerClient, error)
}

// PeerClient has a peer cluster run a fragment of one request by the deadline of ctx.
type PeerClient func(ctx context.Context, cluster string, fragment *FragmentRequest) (*FragmentResult, error)
