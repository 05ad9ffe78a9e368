package rpc_test

import (
	"context"
	"log/slog"
	"strconv"
	"testing"
	"time"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/config"
	"github.com/trawl/trawl/internal/rpc"
	"github.com/trawl/trawl/internal/rpc/client"
)

// shardedPool returns a pool that is connected to one node of each shard, and their shards by address.
func shardedPool(t *testing.T, shards int) (*client.Pool, map[string]int) {
	pool, shardOf := client.NewPool(client.Credentials{}), map[string]int{}
	t.Cleanup(func() { pool.Close() })
	var nodes []client.Node
	for shard := range shards {
		s, err := rpc.Listen(rpc.Node{}, rpc.Options{
			Address: "127.0.0.1:0", Config: &config.Config{Limits: limits.Default()}, Logger: slog.New(slog.DiscardHandler),
		})
		if err != nil {
			t.Fatal(err)
		}
		go func() { _ = s.Serve(t.Context()) }()
		nodes, shardOf[s.Addr()] = append(nodes, client.Node{Address: s.Addr(), Shard: shard, Shards: shards}), shard
	}
	if err := pool.SetNodes(nodes); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for connected := map[string]bool{}; len(connected) < shards; time.Sleep(time.Millisecond) {
		if err := pool.Try(ctx, func(conn *client.Conn) (bool, error) {
			if conn.Healthy() {
				connected[conn.Address] = true
			}
			return false, ctx.Err()
		}); err != nil {
			t.Fatal(err)
		}
	}
	return pool, shardOf
}

func TestAPoolCallsTheShardOfAKeyAndGoesPastNodesThatFailAtOnce(t *testing.T) {
	const shards, sound = 5, 3
	pool, shardOf := shardedPool(t, shards)
	for i := range 50 {
		key := strconv.Itoa(i)
		var called []int
		err := pool.TryFor(t.Context(), key, func(conn *client.Conn) (bool, error) {
			if called = append(called, shardOf[conn.Address]); shardOf[conn.Address] != sound {
				return true, fault.New(fault.Unavailable, "the node is starting")
			}
			return true, nil
		})
		if err != nil || called[0] != ids.Part(key, shards) {
			t.Fatalf("the key %s of shard %d went to the shards %v: %v", key, ids.Part(key, shards), called, err)
		}
	}

	// Where all fail, each is ejected, and later calls try only two.
	var tries int
	for range 3 {
		tries = 0
		_ = pool.Try(t.Context(), func(conn *client.Conn) (bool, error) {
			tries++
			conn.Eject()
			return true, fault.New(fault.Unavailable, "a shard is gone")
		})
		if tries == 2 {
			return
		}
	}
	t.Errorf("with every node ejected, a call made %d tries", tries)
}
