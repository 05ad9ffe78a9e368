package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/segmentio/kafka-go"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/config"
)

const (
	callTimeout   = 10 * time.Second
	metadataEvery = time.Second

	// messageBytes is just under a broker's default message.max.bytes.
	messageBytes, brokerBytes = 1_000_000, 1_048_588

	// The writer allocates room for a whole batch each time that it begins one.
	batchMessages = 500
	// The writer keeps trying a write whose caller has left, so an outage would pile them up.
	mostWrites = 256
)

// Message is one record of a topic. A nil Value deletes Key.
type Message struct {
	Key, Value []byte
	Partition  int
	Offset     int64
	Millis     int64  // the timestamp that its producer gave it
	Schema     string // the header schemaHeader, if the record has it
	ID         string // likewise idHeader

	// A Reader sets these.
	Route     Route
	Compacted bool // it was in its partition when compaction removed earlier records that were not read
}

// schemaHeader names the schema under which a node accepted an update.
const schemaHeader = "trawl-schema"

// idHeader names a message that adds to a table, which a retried write must not do twice.
const idHeader = "trawl-id"

// Topic is a client of one topic. It connects when first used.
type Topic struct {
	name      string
	dialer    *dialer
	transport *kafka.Transport
	client    *kafka.Client
	writer    *kafka.Writer
	writes    chan struct{} // one for each that the writer has
}

// Open makes a client of the named topic.
func Open(cluster *config.Kafka, name string) (*Topic, error) {
	if err := cluster.Validate(); err != nil {
		return nil, err
	}
	if _, err := tlsConfig(cluster.TLS); err != nil {
		return nil, err
	}
	login, err := saslMechanism(cluster.SASL)
	if err != nil {
		return nil, err
	}
	dialer := &dialer{listed: cluster.Brokers, tls: cluster.TLS}
	transport := &kafka.Transport{
		ClientID: "trawl", MetadataTopics: []string{name}, MetadataTTL: 2 * metadataEvery,
		Dial: dialer.dial, SASL: login,
	}
	address := kafka.TCP(anyBroker)
	return &Topic{
		name:      name,
		dialer:    dialer,
		transport: transport,
		writes:    make(chan struct{}, mostWrites),
		client:    &kafka.Client{Addr: address, Transport: transport, Timeout: callTimeout},
		writer: &kafka.Writer{
			Addr: address, Transport: transport, Topic: name,
			RequiredAcks: kafka.RequireAll, Balancer: kafka.Murmur2Balancer{},
			BatchSize: batchMessages, BatchBytes: messageBytes, BatchTimeout: 2 * time.Millisecond,
			// The pauses add up to 4.4 s, which outlasts the cached metadata after a leader has moved.
			MaxAttempts: 7,
		},
	}, nil
}

// Close ends the connections. Readers must have been stopped.
func (t *Topic) Close() {
	_ = t.writer.Close() // it only waits for batches whose callers hear of any error
	t.transport.CloseIdleConnections()
}

// Produce returns once every in-sync replica has the messages, each in the partition
// that Java's producer would choose for its key. After an error some may be stored.
func (t *Topic) Produce(ctx context.Context, messages []Message) error {
	records := make([]kafka.Message, len(messages))
	for i, m := range messages {
		records[i] = kafka.Message{Key: m.Key, Value: m.Value}
		if m.Schema != "" {
			records[i].Headers = []kafka.Header{{Key: schemaHeader, Value: []byte(m.Schema)}}
		}
		if m.ID != "" {
			records[i].Headers = append(records[i].Headers, kafka.Header{Key: idHeader, Value: []byte(m.ID)})
		}
	}
	err := t.write(ctx, records)
	if large, ok := errors.AsType[kafka.MessageTooLargeError](err); ok {
		return fault.New(fault.TooLarge, "the update of key %q is past the limit of %d bytes for a Kafka message",
			large.Message.Key, messageBytes)
	}
	if each, ok := errors.AsType[kafka.WriteErrors](err); ok {
		for _, one := range each {
			if one != nil {
				err = one
			}
		}
	}
	if errors.Is(err, kafka.MessageSizeTooLarge) || errors.Is(err, kafka.RecordListTooLarge) {
		return fault.New(fault.TooLarge, "topic %q refused some updates for their size, so the batch may apply in part; "+
			"its max.message.bytes should be at least %d", t.name, brokerBytes)
	}
	if err != nil {
		return fault.New(fault.Unavailable, "producing to topic %q failed, and the batch may apply in part: %v",
			t.name, err)
	}
	return nil
}

func (t *Topic) write(ctx context.Context, records []kafka.Message) error {
	select {
	case t.writes <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	outcome := make(chan error, 1)
	go func() {
		outcome <- t.writer.WriteMessages(context.WithoutCancel(ctx), records...)
		<-t.writes
	}()
	select {
	case err := <-outcome:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (t *Topic) partitions(ctx context.Context) ([]int, error) {
	response, err := t.client.Metadata(ctx, &kafka.MetadataRequest{Topics: []string{t.name}})
	if err != nil {
		return nil, err
	}
	t.dialer.learn(response.Brokers)
	var numbers []int
	for _, topic := range response.Topics {
		if topic.Error != nil {
			return nil, topic.Error
		}
		for _, partition := range topic.Partitions {
			numbers = append(numbers, partition.ID)
		}
	}
	if len(numbers) == 0 {
		return nil, kafka.UnknownTopicOrPartition
	}
	return numbers, nil
}

// offsets gives, for each partition, its first offset at or after a time in
// milliseconds, or at kafka.FirstOffset or kafka.LastOffset. A partition that has
// nothing so late is left out.
func (t *Topic) offsets(
	ctx context.Context, partitions []int, at int64, isolation kafka.IsolationLevel,
) (map[int]int64, error) {
	requests := make([]kafka.OffsetRequest, len(partitions))
	for i, partition := range partitions {
		requests[i] = kafka.OffsetRequest{Partition: partition, Timestamp: at}
	}
	byTopic := map[string][]kafka.OffsetRequest{t.name: requests}
	response, err := t.client.ListOffsets(ctx, &kafka.ListOffsetsRequest{Topics: byTopic, IsolationLevel: isolation})
	if err != nil {
		return nil, err
	}
	found := make(map[int]int64, len(partitions))
	for _, p := range response.Topics[t.name] {
		if p.Error != nil {
			return nil, fmt.Errorf("partition %d: %w", p.Partition, p.Error)
		}
		offset := max(p.FirstOffset, p.LastOffset) // whichever was not asked for is -1
		for timed := range p.Offsets {
			offset = timed
		}
		if offset >= 0 {
			found[p.Partition] = offset
		}
	}
	return found, nil
}

// ends gives each partition's last stable offset, before which no transaction is open.
func (t *Topic) ends(ctx context.Context) (map[int]int64, error) {
	partitions, err := t.partitions(ctx)
	if err != nil {
		return nil, err
	}
	return t.offsets(ctx, partitions, kafka.LastOffset, kafka.ReadCommitted)
}
