package kafka

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
)

const (
	fetchWait = 500 * time.Millisecond

	// The client takes 64 KiB for each batch of a reply, however small, so a mebibyte of
	// one-record batches would take most of a gigabyte. Fetches are sized to hold so many.
	batchesPerFetch                 = 256
	leastFetchBytes, mostFetchBytes = 16 << 10, 1 << 20
)

// fetched is one partition's progress.
type fetched struct {
	partition int
	messages  []Message
	next, end int64
	batches   int
	gap       string // why next does not follow from the offset asked for
}

// fetch reads a partition from an offset, waiting a while if there is nothing yet.
// It uses Client.Fetch because kafka.Reader skips lost records in silence.
func (t *Topic) fetch(ctx context.Context, partition int, offset, size int64) (fetched, error) {
	response, err := t.client.Fetch(ctx, &kafka.FetchRequest{
		Topic: t.name, Partition: partition, Offset: offset, MinBytes: 1, MaxBytes: size, MaxWait: fetchWait,
	})
	switch {
	case errors.Is(err, protocol.ErrNoTopic):
		return fetched{}, errors.New("the broker's reply was empty, as when a quota throttles the client id trawl")
	case err != nil:
		return fetched{}, err
	case errors.Is(response.Error, kafka.OffsetOutOfRange):
		return t.skipGap(ctx, partition, offset)
	case response.Error != nil:
		return fetched{}, response.Error
	}
	f := fetched{partition: partition, next: offset, end: response.HighWatermark}
	if batches, ok := response.Records.(*protocol.RecordStream); ok {
		f.batches = len(batches.Records)
	}
	if err := f.read(response.Records); err != nil {
		return fetched{}, err
	}
	// Transaction markers and compaction leave offsets with no record. A batch that
	// came for this offset, with no record at or after it, shows that this is one.
	if f.batches > 0 && f.next == offset && offset < f.end {
		f.next++
	}
	return f, nil
}

// nextSize returns how many bytes to ask for, after a fetch that asked for size.
func (f *fetched) nextSize(size int64) int64 {
	if f.batches > batchesPerFetch || f.batches > 0 && f.next < f.end {
		size = min(4*size, size*batchesPerFetch/int64(f.batches))
	}
	return min(max(size, leastFetchBytes), mostFetchBytes)
}

func (f *fetched) read(records kafka.RecordReader) error {
	for {
		record, err := records.ReadRecord()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		key, keyErr := take(record.Key)
		value, valueErr := take(record.Value)
		if err := errors.Join(keyErr, valueErr); err != nil {
			return err
		}
		if record.Offset >= f.next { // a batch comes whole, even if the offset lies inside it
			m := Message{Key: key, Value: value, Partition: f.partition, Offset: record.Offset}
			m.Millis = record.Time.UnixMilli()
			for _, header := range record.Headers {
				if header.Key == schemaHeader {
					m.Schema = string(header.Value)
				}
			}
			f.messages = append(f.messages, m)
			f.next = record.Offset + 1
		}
	}
}

// take copies bytes out of the client's pooled pages.
func take(b kafka.Bytes) ([]byte, error) {
	if b == nil || b.Len() == 0 {
		return nil, nil
	}
	defer b.Close()
	return kafka.ReadAll(b)
}

// skipGap moves from an offset that the partition does not have to its earliest.
func (t *Topic) skipGap(ctx context.Context, partition int, offset int64) (fetched, error) {
	firsts, err := t.offsets(ctx, []int{partition}, kafka.FirstOffset)
	if err != nil {
		return fetched{}, err
	}
	ends, err := t.offsets(ctx, []int{partition}, kafka.LastOffset)
	if err != nil {
		return fetched{}, err
	}
	f := fetched{partition: partition, next: firsts[partition], end: ends[partition]}
	switch {
	case offset < f.next:
		f.gap = fmt.Sprintf("partition %d: offsets %d to %d were deleted, by retention or by hand, before they were read",
			partition, offset, f.next-1)
	case offset > f.end:
		f.gap = fmt.Sprintf("partition %d: the saved offset %d lay past its end, as after the topic is recreated; "+
			"reading went on from offset %d", partition, offset, f.next)
	default: // the refusal came from a broker that no longer leads
		return fetched{}, kafka.OffsetOutOfRange
	}
	return f, nil
}
