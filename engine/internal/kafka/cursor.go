package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/segmentio/kafka-go"

	"github.com/trawl/trawl/engine/internal/position"
)

// verifyEvery bounds how long new records are taken to follow the last ones with no other sign
// of a break, such as an error or a new leader.
const verifyEvery = time.Second

// GapError says that a topic no longer holds records which a reader needs.
type GapError struct {
	Partition int
	Cause     string
	Remedy    string // if the usual one does not help
}

func (g *GapError) Error() string { return fmt.Sprintf("partition %d: %s", g.Partition, g.Cause) }

// cursor reads one partition in order, and crosses no gap unless it is told to.
type cursor struct {
	topic     *Topic
	partition int
	skip      func(*GapError)            // unless nil, hears of each gap, which is then crossed
	warn      func(subject, text string) // may be nil

	offset int64
	mark   *position.Mark // of the last record before offset, if that is known
	since  int64          // no record from offset on is older than this, in milliseconds

	compactedTo int64 // where the partition ended when a hole was last crossed

	size       int64
	epoch      int32
	verifiedAt time.Time // zero at first, and after an error
	retention  retentionCache
	divergence error // lasts, since the partition may regrow or expire until nothing shows it
}

func newCursor(t *Topic, partition int, from position.Position, skip func(*GapError)) *cursor {
	c := &cursor{
		topic: t, partition: partition, skip: skip, offset: from.Offsets[partition], size: leastFetchBytes,
		since: max(0, from.AsOf.UnixMilli(), from.ReadAt.UnixMilli()), compactedTo: from.Compacted[partition],
	}
	if mark, ok := from.Marks[partition]; ok {
		c.mark = &mark
		c.since = max(c.since, believed(mark.Millis))
	}
	return c
}

// believed returns 0 for a timestamp from the future.
func believed(millis int64) int64 {
	if inFuture(millis, time.Now()) {
		return 0
	}
	return millis
}

// advance returns the next records, which may be none. After an error the cursor has not moved.
func (c *cursor) advance(ctx context.Context) (fetched, error) {
	began := time.Now()
	f, err := c.fetchChecked(ctx)
	if err != nil {
		c.verifiedAt = time.Time{}
		return fetched{}, err
	}
	c.markCompacted(&f)
	c.offset = f.next
	c.size = f.nextSize(c.size)
	if f.records > 0 {
		c.mark = new(markOf(f.last))
		c.epoch = f.epoch
		c.since = max(c.since, believed(f.last.Millis))
	}
	if f.next >= f.end {
		c.since = max(c.since, began.UnixMilli())
	}
	return f, nil
}

// markCompacted marks the messages that may have replaced the records of a hole.
func (c *cursor) markCompacted(f *fetched) {
	for i := range f.messages {
		m := &f.messages[i]
		m.Compacted = m.Offset < c.compactedTo || len(f.holes) > 0 && m.Offset > f.holes[0].from
	}
	if len(f.holes) > 0 {
		c.compactedTo = f.end
	}
}

func (c *cursor) fetchChecked(ctx context.Context) (fetched, error) {
	if c.divergence != nil {
		return fetched{}, c.divergence
	}
	wait := fetchWait
	if c.verifiedAt.IsZero() { // CatchUp waits for the first answer
		wait = 0
	}
	f, err := c.topic.fetch(ctx, c.partition, c.offset, c.size, wait)
	if errors.Is(err, kafka.OffsetOutOfRange) {
		return c.outOfRange(ctx)
	}
	if err != nil {
		return f, err
	}
	if c.verifiedAt.IsZero() || f.batches > 0 && (f.epoch != c.epoch || time.Since(c.verifiedAt) > verifyEvery) {
		same, err := c.holdsMark(ctx)
		if err != nil {
			return f, err
		}
		if !same {
			return c.diverged(ctx, fmt.Sprintf("the record at offset %d is not the one that was applied", c.mark.Offset))
		}
		c.verifiedAt = time.Now()
	}
	if f.batches > 0 && f.next == c.offset && f.next < f.end {
		if err := c.topic.leaveBatch(ctx, c.partition, &f); err != nil {
			return f, err
		}
	}
	return f, c.checkHoles(ctx, f.holes)
}

// holdsMark reports false if the partition has another record in the place of the last one read.
// Retention or compaction may have removed that one, which shows nothing.
func (c *cursor) holdsMark(ctx context.Context) (bool, error) {
	if c.mark == nil {
		return true, nil
	}
	f, err := c.topic.fetch(ctx, c.partition, c.mark.Offset, 1, 0)
	if errors.Is(err, kafka.OffsetOutOfRange) {
		return true, nil
	}
	if err != nil || f.records == 0 || f.first.Offset != c.mark.Offset {
		return true, err
	}
	found := markOf(f.first)
	if f.brokerTimed { // the cleaner then rewrites the producer's timestamps
		found.Millis = c.mark.Millis
	}
	return found == *c.mark, nil
}

// meet returns a gap as an error, or nil if it is to be crossed.
func (c *cursor) meet(format string, args ...any) error {
	gap := &GapError{Partition: c.partition, Cause: fmt.Sprintf(format, args...)}
	if c.skip == nil {
		return gap
	}
	c.skip(gap)
	return nil
}

// offsetAt asks for one offset of the partition, counting open transactions.
func (c *cursor) offsetAt(ctx context.Context, at int64) (offset int64, found bool, err error) {
	offsets, err := c.topic.offsets(ctx, []int{c.partition}, at, kafka.ReadUncommitted)
	offset, found = offsets[c.partition]
	return offset, found, err
}

func (c *cursor) outOfRange(ctx context.Context) (fetched, error) {
	start, _, startErr := c.offsetAt(ctx, kafka.FirstOffset)
	end, _, endErr := c.offsetAt(ctx, kafka.LastOffset)
	switch {
	case startErr != nil || endErr != nil:
		return fetched{}, errors.Join(startErr, endErr)
	case c.offset > end:
		return c.diverged(ctx, fmt.Sprintf("the saved offset %d lies past its end, %d", c.offset, end))
	case c.offset >= start: // the refusal came from a broker that no longer leads
		return fetched{}, kafka.OffsetOutOfRange
	}
	f := fetched{next: start, end: end}
	kept, err := c.retention.get(ctx, c.topic)
	if err != nil {
		return f, err
	}
	if kept.onlyCompacts {
		f.holes = []hole{{from: c.offset}}
		return f, c.checkHoles(ctx, f.holes)
	}
	return f, c.meet("offsets %d to %d were deleted, by retention or by hand, before they were read", c.offset, start-1)
}

// diverged meets a partition that is no longer the one that was read. The way across leads to
// the first record that is newer than those applied, so that none undoes them.
func (c *cursor) diverged(ctx context.Context, sign string) (fetched, error) {
	c.divergence = c.meet("%s, as after the topic is truncated or recreated", sign)
	if c.divergence != nil {
		return fetched{}, c.divergence
	}
	end, _, err := c.offsetAt(ctx, kafka.LastOffset)
	if err != nil {
		return fetched{}, err
	}
	applied := c.since
	if c.mark != nil && believed(c.mark.Millis) > 0 {
		applied = c.mark.Millis
	}
	next, found, err := c.offsetAt(ctx, applied+1)
	if err != nil {
		return fetched{}, err
	}
	if !found {
		next = end
	}
	c.mark = nil
	return fetched{next: next, end: end}, nil
}

// checkHoles meets a gap if compaction may have removed a tombstone, and not only records that
// later ones replace.
func (c *cursor) checkHoles(ctx context.Context, holes []hole) error {
	if len(holes) == 0 {
		return nil
	}
	kept, err := c.retention.get(ctx, c.topic)
	if err != nil {
		return err
	}
	if kept.assumed && c.warn != nil {
		c.warn("settings", "it is compacted, and the login lacks DescribeConfigs, so its delete.retention.ms is taken "+
			"to be a day. If it is less, deleted rows may have come back")
	}
	for _, h := range holes {
		if time.Now().UnixMilli()-max(c.since, believed(h.millis)) < kept.tombstoneMillis {
			continue
		}
		err := c.meet("compaction has removed records from offset %d on that may be older than the topic's "+
			"delete.retention.ms, %d, so tombstones may be gone and their rows would come back", h.from, kept.tombstoneMillis)
		if err == nil { // once is enough to say so
			c.since = time.Now().UnixMilli()
		}
		return err
	}
	return nil
}
