package discovery

import (
	"cmp"
	"encoding/json"
	"fmt"
)

// mostBytes is far below the megabyte at which ZooKeeper hangs up without a reason.
const mostBytes = 64 << 10

// entry is a member as ZooKeeper holds it.
//
// A node of protocol 1 announces no protocol and reads none: it calls every member whose
// "shards" equals its own. So later protocols leave that key at 0, which is no node's, and
// give their count under another. Clients of any version need only "rpc" and "ready".
type entry struct {
	Member
	ShardCount int      `json:"shard_count,omitempty"`
	StoreIDs   []string `json:"stores,omitempty"`
}

func encode(m Member) ([]byte, error) {
	e := entry{Member: m, ShardCount: m.Shards, StoreIDs: m.Stores}
	e.Shards = 0
	text, err := json.Marshal(e)
	if len(text) > mostBytes {
		return nil, fmt.Errorf("this node's entry is %d bytes, past the limit of %d", len(text), mostBytes)
	}
	return text, err
}

func decode(text []byte) (Member, error) {
	var e entry
	err := json.Unmarshal(text, &e)
	e.Protocol = cmp.Or(e.Protocol, 1)
	e.Shards = cmp.Or(e.ShardCount, e.Shards)
	e.Stores = e.StoreIDs
	return e.Member, err
}
