package main

import (
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/trawl/trawl/internal/testutil/testbin"
	"github.com/trawl/trawl/tools/bench/workload"
)

const (
	brokerFlag = "broker"
	partitions = 4
)

// beBroker is a stand-in for Kafka, on loopback, until ctx ends.
func beBroker(ctx context.Context, port int) error {
	topics := []string{vectorChanges.table}
	for _, c := range rowChanges {
		topics = append(topics, c.table, decoyOf(c.table))
	}
	cluster, err := kfake.NewCluster(kfake.Ports(port), kfake.SeedTopics(partitions, topics...))
	if err != nil {
		return err
	}
	<-ctx.Done()
	cluster.Close()
	return nil
}

// broker is this program again, as beBroker, and a producer to it.
type broker struct {
	*workload.Process
	address       string
	producer      *kgo.Client
	closeProducer func()

	decoyBytes atomic.Int64 // that fetchDecoys has been sent
}

func startBroker(ctx context.Context, dir string) (k *broker, err error) {
	k = new(broker)
	k.address, err = testbin.FindFreeAddress()
	if err != nil {
		return nil, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	_, port, _ := net.SplitHostPort(k.address)
	k.producer, err = kgo.NewClient(kgo.SeedBrokers(k.address), kgo.ProducerLinger(0),
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.RecordDeliveryTimeout(workload.LongTimeout))
	if err != nil {
		return nil, err
	}
	// An interrupt ends the broker too, and only closing gives up the records that were on their way to it.
	k.closeProducer = sync.OnceFunc(k.producer.Close)
	context.AfterFunc(ctx, k.closeProducer)
	k.Process, err = workload.Start(exec.Command(self, "-"+brokerFlag, port), filepath.Join(dir, "broker.log"))
	if err == nil {
		err = k.Await(ctx, func() error { return k.producer.Ping(ctx) })
	}
	if err != nil {
		k.closeProducer()
	}
	return k, err
}

func (k *broker) Close() {
	k.closeProducer()
	k.Stop()
}
