package kafka

import (
	"cmp"
	"context"
	"errors"
	"hash/crc32"
	"io"
	"slices"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	fetchapi "github.com/segmentio/kafka-go/protocol/fetch"

	"github.com/trawl/trawl/engine/internal/position"
)

const (
	fetchWait = 500 * time.Millisecond

	// The client takes 64 KiB for each batch of a reply, however small, so a mebibyte of
	// one-record batches would take most of a gigabyte. Fetches are sized to hold so many.
	batchesPerFetch                 = 256
	leastFetchBytes, mostFetchBytes = 16 << 10, 1 << 20

	// usualMessages is the most that room is made for ahead of them.
	usualMessages = 1024

	// logAppendTime is the attribute of a batch whose time is the broker's.
	logAppendTime protocol.Attributes = 1 << 3
)

// fetched is what a partition holds from an offset on.
type fetched struct {
	messages []Message // the committed ones
	next     int64     // the offset to ask for after them

	// first and last are records of any kind, aborted ones and transaction markers too.
	records     int
	first, last Message
	brokerTimed bool // the first one's batch has the broker's time

	holes []hole

	end       int64 // the last stable offset
	batches   int
	firstBase int64 // of the first batch; -1 in the formats before Kafka 0.11
	epoch     int32 // of the leader that wrote the last batch
}

// hole is a run of offsets whose records compaction has removed.
type hole struct {
	from   int64
	millis int64 // the timestamp of the record before it, or 0 if that was not in the fetch
}

func markOf(m Message) position.Mark {
	sum := crc32.Update(crc32.ChecksumIEEE(m.Key), crc32.IEEETable, m.Value)
	return position.Mark{Offset: m.Offset, Millis: m.Millis, CRC: sum}
}

// fetch reads a partition from an offset, waiting for as long as wait if there is nothing yet.
// It speaks the protocol itself, because kafka.Reader skips lost records in silence and
// Client.Fetch does not say which transactions were aborted.
func (t *Topic) fetch(ctx context.Context, partition int, offset, size int64, wait time.Duration) (fetched, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	message, err := t.transport.RoundTrip(ctx, t.client.Addr, &fetchapi.Request{
		ReplicaID: -1, MaxWaitTime: int32(wait.Milliseconds()), MinBytes: int32(min(1, wait)),
		MaxBytes: 64 * mostFetchBytes, IsolationLevel: int8(kafka.ReadCommitted), SessionID: -1, SessionEpoch: -1,
		Topics: []fetchapi.RequestTopic{{Topic: t.name, Partitions: []fetchapi.RequestPartition{{
			Partition: int32(partition), FetchOffset: offset, PartitionMaxBytes: int32(size),
			CurrentLeaderEpoch: -1, LogStartOffset: -1,
		}}}},
	})
	if err != nil {
		return fetched{}, err
	}
	response := message.(*fetchapi.Response)
	if response.ErrorCode != 0 {
		return fetched{}, kafka.Error(response.ErrorCode)
	}
	if len(response.Topics) == 0 || len(response.Topics[0].Partitions) == 0 {
		return fetched{}, errors.New("the broker's reply was empty, as when a quota throttles the client id trawl")
	}
	reply := &response.Topics[0].Partitions[0]
	if reply.ErrorCode != 0 {
		return fetched{}, kafka.Error(reply.ErrorCode)
	}
	return readReply(reply, offset)
}

func readReply(reply *fetchapi.ResponsePartition, offset int64) (fetched, error) {
	f := fetched{next: offset, end: reply.LastStableOffset}
	stream, _ := reply.RecordSet.Records.(*protocol.RecordStream)
	if stream == nil {
		return f, nil
	}
	f.messages = make([]Message, 0, min(max(0, f.end-offset), usualMessages))
	aborts := newAborts(reply.AbortedTransactions)
	for i, records := range stream.Records {
		b := headerOf(records)
		if i == 0 {
			f.firstBase = b.BaseOffset
		}
		f.batches++
		f.epoch = b.PartitionLeaderEpoch
		f.skipTo(b.BaseOffset) // the cleaner keeps some batches that it has emptied
		if err := f.read(b, int(reply.Partition), aborts.commits(b)); err != nil {
			return fetched{}, err
		}
	}
	return f, nil
}

func headerOf(records protocol.RecordReader) *protocol.RecordBatch {
	switch b := records.(type) {
	case *protocol.RecordBatch:
		return b
	case *protocol.ControlBatch:
		return (*protocol.RecordBatch)(b)
	}
	return &protocol.RecordBatch{BaseOffset: -1, Records: records}
}

// aborts follows the aborted transactions of one reply through its batches.
type aborts struct {
	ahead []fetchapi.ResponseTransaction // by first offset
	open  map[int64]bool                 // by producer
}

func newAborts(listed []fetchapi.ResponseTransaction) aborts {
	slices.SortFunc(listed, func(a, b fetchapi.ResponseTransaction) int { return cmp.Compare(a.FirstOffset, b.FirstOffset) })
	return aborts{ahead: listed, open: map[int64]bool{}}
}

// commits reports whether the next batch holds committed messages.
func (a *aborts) commits(b *protocol.RecordBatch) bool {
	for len(a.ahead) > 0 && a.ahead[0].FirstOffset <= b.BaseOffset {
		a.open[a.ahead[0].ProducerID] = true
		a.ahead = a.ahead[1:]
	}
	if b.Attributes.Control() { // a producer's next marker ends its transaction, even if compaction has emptied it
		delete(a.open, b.ProducerID)
		return false
	}
	return !b.Attributes.Transactional() || !a.open[b.ProducerID]
}

func (f *fetched) read(b *protocol.RecordBatch, partition int, committed bool) error {
	for {
		record, err := b.ReadRecord()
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
		if record.Offset < f.next { // a batch comes whole, even if the offset lies inside it
			continue
		}
		f.skipTo(record.Offset)
		f.last = Message{Key: key, Value: value, Partition: partition, Offset: f.next, Millis: record.Time.UnixMilli()}
		for _, header := range record.Headers {
			switch header.Key {
			case schemaHeader:
				f.last.Schema = string(header.Value)
			case idHeader:
				f.last.ID = string(header.Value)
			}
		}
		f.next++
		f.records++
		if f.records == 1 {
			f.first = f.last
			f.brokerTimed = b.Attributes&logAppendTime != 0
		}
		if committed {
			f.messages = append(f.messages, f.last)
		}
	}
}

func (f *fetched) skipTo(offset int64) {
	if offset > f.next {
		f.holes = append(f.holes, hole{from: f.next, millis: f.last.Millis})
		f.next = offset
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

// nextSize returns how many bytes to ask for, after a fetch that asked for size.
func (f *fetched) nextSize(size int64) int64 {
	if f.batches > batchesPerFetch || f.batches > 0 && f.next < f.end {
		size = min(4*size, size*batchesPerFetch/int64(f.batches))
	}
	return min(max(size, leastFetchBytes), mostFetchBytes)
}

// leaveBatch moves a fetch past the one batch that it got, whose last records compaction has
// removed. The client does not say where a batch ends, so that is found by bisection.
func (t *Topic) leaveBatch(ctx context.Context, partition int, f *fetched) error {
	inside, outside := f.next, f.end
	for f.firstBase >= 0 && outside-inside > 1 {
		middle := inside + (outside-inside)/2
		probe, err := t.fetch(ctx, partition, middle, 1, 0)
		if err != nil {
			return err
		}
		if probe.batches > 0 && probe.firstBase == f.firstBase {
			inside = middle
		} else {
			outside = middle
		}
	}
	f.skipTo(inside + 1)
	return nil
}
