package main

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
	"golang.org/x/sync/errgroup"
)

// fetchEvery is the beat on which a node asks for each partition.
const fetchEvery = 25 * time.Millisecond

// decoyOf names the topic that takes a table's updates while no node follows them.
func decoyOf(table string) string { return "decoy-" + table }

// fetchDecoys gives the broker the work that a node would, until ctx ends. It decodes no record.
func (k *broker) fetchDecoys(ctx context.Context, tables []changes) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(k.address), kgo.MaxVersions(kversion.V2_8_0())) // which names topics
	if err != nil {
		return err
	}
	defer client.Close()
	var all errgroup.Group
	for _, c := range tables {
		for partition := range int32(partitions) {
			all.Go(func() error { return k.fetchPartition(ctx, client.SeedBrokers()[0], decoyOf(c.table), partition) })
		}
	}
	return all.Wait()
}

func (k *broker) fetchPartition(ctx context.Context, from *kgo.Broker, topic string, partition int32) error {
	wanted := kmsg.NewFetchRequestTopicPartition()
	wanted.Partition = partition // the first fetch, of one batch, finds the end
	for ctx.Err() == nil {
		request := kmsg.NewPtrFetchRequest()
		request.IsolationLevel = 1 // read committed
		request.Topics = []kmsg.FetchRequestTopic{{Topic: topic, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}}
		response, err := request.RequestWith(context.WithoutCancel(ctx), from)
		if err != nil {
			return err
		}
		for _, t := range response.Topics {
			if err := kerr.ErrorForCode(t.Partitions[0].ErrorCode); err != nil {
				return err
			}
			wanted.FetchOffset, wanted.PartitionMaxBytes = t.Partitions[0].LastStableOffset, 1<<20
			k.decoyBytes.Add(int64(len(t.Partitions[0].RecordBatches)))
		}
		time.Sleep(fetchEvery - time.Duration(time.Now().UnixNano())%fetchEvery)
	}
	return nil
}
