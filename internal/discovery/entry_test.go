package discovery

import (
	"encoding/json"
	"reflect"
	"testing"
)

// firstEntry is what a node of protocol 1 writes.
const firstEntry = `{"name":"old","shard":0,"shards":2,"rpc":"old:7701","url":"http://old:7700",` +
	`"releases":["000001"],"release":"000001","ready":true,"version":3}`

func TestProtocol1IsKeptApartButItsClientsAreNot(t *testing.T) {
	fresh := Member{Name: "new", Protocol: 2, Shard: 1, Shards: 2, RPC: "new:7701", Ready: true}
	text, err := encode(fresh)
	if err != nil {
		t.Fatal(err)
	}
	if back, err := decode(text); err != nil || !reflect.DeepEqual(back, fresh) {
		t.Errorf("%s is read as %+v (%v)", text, back, err)
	}

	// These keys decide what the nodes and clients of protocol 1 do with a member.
	type keys struct {
		Name, RPC string
		Ready     bool
		Shards    int
	}
	var seen keys
	if err := json.Unmarshal(text, &seen); err != nil || seen != (keys{"new", "new:7701", true, 0}) {
		t.Errorf("protocol 1 reads %s as %+v (%v)", text, seen, err)
	}

	old, err := decode([]byte(firstEntry))
	if err != nil || old.Protocol != 1 || old.Shards != 2 || fresh.ServesWith(old) {
		t.Errorf("an entry of protocol 1 is read as %+v (%v)", old, err)
	}
	if got := Addresses([]Member{old, fresh}); len(got) != 2 {
		t.Errorf("a client calls only %v", got)
	}
	if shard := emptiestShard(fresh, map[string]Member{"old": old}); shard != 0 {
		t.Errorf("a replica of another protocol counted, and the first new node took shard %d", shard)
	}
}
