package client

import (
	"math/rand/v2"
	"net"
	"slices"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/trawl/trawl/internal/base/bit"
)

func TestChooseTakesTheCheapestReplica(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := grpc.NewServer()
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	conns := make([]*Conn, 5)
	for i := range conns {
		if conns[i], err = Dial(listener.Addr().String(), Credentials{}); err != nil {
			t.Fatal(err)
		}
		defer conns[i].Close()
		for deadline := time.Now().Add(time.Minute); !conns[i].Healthy(); time.Sleep(5 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatal("never connected")
			}
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		var replicas []Replica
		var costs, allowed [][]int
		not := conns[random.IntN(len(conns))]
		for _, conn := range conns[:random.IntN(len(conns)+1)] {
			cost := []int{bit.Of(random.IntN(3) == 0), random.IntN(3), random.IntN(3)}
			conn.ejected.Store(int64(cost[0]) * time.Now().Add(time.Hour).UnixNano())
			conn.load.Store(int32(cost[2]))
			replicas, costs = append(replicas, Replica{Conn: conn, Rank: cost[1]}), append(costs, cost)
			if conn != not {
				allowed = append(allowed, cost)
			}
		}
		got := Choose(replicas, not)
		if (got < 0) != (allowed == nil) {
			t.Fatalf("of %v, of which %v are allowed, it chose %d", costs, allowed, got)
		}
		if got >= 0 && (replicas[got].Conn == not || !slices.Equal(costs[got], slices.MinFunc(allowed, slices.Compare))) {
			t.Fatalf("of %v, of which %v are allowed, it chose %d", costs, allowed, got)
		}
	}
}
