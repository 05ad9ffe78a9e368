// Package proxy makes other shards' tables look local. Not a stable API: programs use it
// through trawl serve.
//
// A [Proxy] wraps a node that holds one shard, and takes its place before the HTTP and RPC
// servers (proxy.go). The server that receives a request runs its whole DAG, through a view
// that asks the owning shards for rows, lists, vectors and the best of a search.
//
// A request goes through these files:
//
//   - query.go admits it, and pins the release that every shard has.
//   - view.go is the cluster as its operators see it.
//   - fetch.go, words.go and fragment.go turn a read of a sharded table into a round (round.go),
//     which asks at most one thing of each shard.
//   - rows.go merges reads of fields. A hot filter needs none, as it has a bitmap (bitmap.go). bitmaps.go loads
//     and caches those, refresh.go keeps them current as they are used, and filter.go is the shards' side.
//   - batcher.go collects the rounds that are ready together (fanout.go), and makes one call to each shard.
//   - clientcall.go picks a replica for a call, and makes an attempt on another if that fails or is slow, within the
//     budget that caller.go holds. message.go has the messages.
//   - responder.go takes a call at the other end, servercall.go goes through its reads, and reads.go does one.
//
// export.go streams a table from all shards over HTTP instead.
//
// The rest keeps the routes that requests follow. ZooKeeper says who the members are. What
// they hold, and whether they answer, is learnt from heartbeats between them, so routing
// and swaps go on while ZooKeeper is away.
//
//   - membership.go joins and leaves, and is the node's [node.Cluster]; rolling.go takes
//     turns in a rolling swap, and fallback.go picks the release to serve when a shard cannot load the newest.
//   - heartbeat.go keeps in touch with each member.
//   - roster.go holds what is known of the members, under the one lock that these share,
//     and turns it into the immutable routes of routes.go.
//
// Members call only those of their own shard count and protocol. That is how a cluster is
// resharded or upgraded while it serves. The messages are in internal/wire/fb/cluster.fbs.
package proxy
