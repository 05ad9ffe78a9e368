package kafka

import (
	"fmt"
	"testing"

	"github.com/segmentio/kafka-go"
)

// The first few keys also fit other partitioners by chance, or with fewer partitions.
func TestTheRoutesOfOnePartitionerAgreeFromTheFirstMessage(t *testing.T) {
	partitions := []int{0, 1, 2}
	for number, partitioner := range partitioners {
		for start := range 50 {
			var p placement
			p.setPartitions(partitions, nil)
			for id := start; id < start+20; id++ {
				m := Message{Key: fmt.Append(nil, id)}
				m.Partition = partitioner.Balance(kafka.Message{Key: m.Key}, partitions...)
				c := &chunk{messages: []Message{m}, times: []int64{1}}
				p.learn(c.messages)
				c.counts = p.lastCounts(c)
				p.setRoutes(c)
				if got := c.messages[0].Route; !got.Agrees(Route{3, 1 << number}) {
					t.Fatalf("partitioner %d, from key %d: key %d has the route %+v", number, start, id, got)
				}
			}
		}
	}
}
