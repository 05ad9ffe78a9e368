package wire

import (
	"fmt"
	"regexp"
)

// Protocol is the version of the messages between nodes: fb/cluster.fbs, and the JSON and
// the remote plans that they carry. Members announce it, and call only those that have the
// same, so messages need not stay compatible. Raise it whenever one changes in form or meaning.
const Protocol = 6

// The calls between nodes. Their names hold the protocol, because an address may pass to a
// node of another version before ZooKeeper says so.
var (
	ShardCallMethod   = internalMethod("Shard/Call")
	HeartbeatMethod   = internalMethod("Shard/Heartbeat")
	PeerRunMethod     = internalMethod("Peer/Run")
	PeerCatalogMethod = internalMethod("Peer/Catalog")
)

func internalMethod(name string) string { return fmt.Sprintf("/trawl.v%d.%s", Protocol, name) }

var internalMethods = regexp.MustCompile(`^/trawl\.v([0-9]{1,9})\.(Shard|Peer)/`)

// OfAnotherProtocol reports whether a method is a call between nodes of another version.
func OfAnotherProtocol(method string) bool {
	match := internalMethods.FindStringSubmatch(method)
	return match != nil && match[1] != fmt.Sprint(Protocol)
}
