package soak

import (
	"errors"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/trawl/trawl/internal/testutil/testbin"
)

// Each ends in a replay, which must give what the nodes that read it live have.
func init() {
	events = append(events,
		func(s *soak) { s.abortTransaction(); s.rebuild() },
		func(s *soak) { s.addPartition(); s.rebuild() },
		func(s *soak) { s.expireRecords(); s.killAndRestart() })
}

// brokerDid ends the test if a call to the broker failed.
func (s *soak) brokerDid(err error) {
	s.Helper()
	if err != nil {
		s.Fatalf("the broker: %v", err)
	}
}

// abortTransaction deletes the keys that never change, amid the other updates, and takes that back.
func (s *soak) abortTransaction() {
	producer := must(kgo.NewClient(kgo.SeedBrokers(s.broker.ListenAddrs()...), kgo.TransactionalID("aborts")))
	defer producer.Close()
	var tombstones []*kgo.Record
	for _, table := range tables {
		for key := range fixedKeys {
			tombstones = append(tombstones, &kgo.Record{Topic: table, Key: []byte(strconv.Itoa(key))})
		}
	}
	s.brokerDid(producer.BeginTransaction())
	s.brokerDid(producer.ProduceSync(s.Context(), tombstones...).FirstErr())
	time.Sleep(time.Duration(s.random.IntN(1000)) * time.Millisecond)
	s.brokerDid(producer.EndTransaction(s.Context(), kgo.TryAbort))
	s.count("aborted_transactions", 1)
}

// addPartition grows one topic, to no more partitions than an audit's fence reaches.
func (s *soak) addPartition() {
	const mostPartitions, metadataAge = 4, 3 * time.Second
	table := tables[s.random.IntN(len(tables))]
	count := len(s.broker.PartitionInfos(table)) + 1
	if count > mostPartitions {
		return
	}
	// Updates wait until the producers agree on the count. Otherwise two of one key, sent in
	// the same millisecond, could lie in two partitions with nothing to tell their order.
	s.writing.Lock()
	request := kmsg.NewPtrCreatePartitionsRequest()
	request.Topics = []kmsg.CreatePartitionsRequestTopic{{Topic: table, Count: int32(count)}}
	_, err := request.RequestWith(s.Context(), s.producer)
	s.producer.ForceMetadataRefresh()
	time.Sleep(metadataAge)
	s.writing.Unlock()
	s.brokerDid(err)
	time.Sleep(40 * writeEvery)
	s.count("added_partitions", 1)
}

// expireRecords deletes all that neither the current release nor a rollback from it needs.
func (s *soak) expireRecords() {
	ends := map[string][]int64{}
	for _, table := range tables {
		for _, partition := range s.broker.PartitionInfos(table) {
			ends[table] = append(ends[table], partition.HighWatermark)
		}
	}
	time.Sleep(2 * time.Millisecond) // Kafka's times are whole milliseconds
	for range 2 {
		s.rebuildAsOf()
		testbin.Settle(s.nodes, s.release())
	}
	var err error
	for table, offsets := range ends {
		for partition, offset := range offsets {
			err = errors.Join(err, s.broker.DeleteRecords(table, int32(partition), offset))
		}
	}
	s.brokerDid(err)
	s.count("retentions", 1)
}
