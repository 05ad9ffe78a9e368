package kafka

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/trawl/trawl/engine/internal/position"
)

const (
	// Partitions that keep up all fetch on the same beat. A fast topic is then read in
	// batches and with few wake-ups, which cost more than its records do.
	fetchEvery = 25 * time.Millisecond
	// linger is how long what one partition has fetched waits for the others of its beat.
	linger = 3 * time.Millisecond

	retryAfter = 250 * time.Millisecond

	// staleProducers is how long after a topic has grown a producer may still use the old count:
	// twice the metadata.max.age.ms of Java's.
	staleProducers = 10 * time.Minute

	// missingFor is how long a partition must be absent from the metadata, which may be stale.
	missingFor = 3 * metadataEvery
)

// Apply takes the next committed messages, in order within each partition and by time across
// them, and the position that follows them, which it may keep. An error ends the reading.
type Apply func(messages []Message, after position.Position) error

// FollowOptions says where and how to read.
type FollowOptions struct {
	// From is a position in the topic. Partitions that it does not name are read from offset 0.
	From   position.Position
	Logger *slog.Logger

	// SkipGap, unless nil, hears of each gap, from any goroutine, and reading goes on past it.
	// Otherwise nothing is applied for as long as there is one.
	SkipGap func(*GapError)

	// Versioned says that the order of a key's updates does not matter.
	Versioned bool
	// AfterAll, unless nil, picks the messages that must follow all that was stored before them, in any partition.
	AfterAll func(Message) bool
	// Warn, unless nil, hears from any goroutine of what may be wrong, but does not stop the reading.
	Warn func(subject, text string)
}

// Reader follows every partition of a topic, new ones too, until it is stopped.
type Reader struct {
	*progress
	topic   *Topic
	options FollowOptions
	cancel  context.CancelFunc
	running sync.WaitGroup
	arrived chan *chunk
}

// Follow starts reading.
func (t *Topic) Follow(o FollowOptions, apply Apply) *Reader {
	ctx, cancel := context.WithCancel(context.Background())
	o.From.Topic = t.name
	r := &Reader{
		progress: newProgress(o.From, o.Logger.With("topic", t.name)),
		topic:    t, options: o, cancel: cancel, arrived: make(chan *chunk),
	}
	r.running.Go(func() { r.discover(ctx) })
	r.running.Go(func() { r.deliver(ctx, apply) })
	return r
}

// Stop returns once Apply will not be called again.
func (r *Reader) Stop() {
	r.cancel()
	r.running.Wait()
}

// discover keeps one fetcher running for each partition that the topic has or has had.
func (r *Reader) discover(ctx context.Context) {
	started := map[int]bool{}
	for ctx.Err() == nil {
		partitions, err := r.topic.partitions(ctx)
		r.note(ctx, inMetadata, err)
		if err == nil {
			r.setPartitions(partitions)
			partitions = slices.AppendSeq(partitions, maps.Keys(r.options.From.Offsets))
		}
		for _, partition := range partitions {
			if !started[partition] {
				started[partition] = true
				r.running.Go(func() { r.fetchPartition(ctx, partition) })
			}
		}
		sleep(ctx, metadataEvery)
	}
}

func (r *Reader) fetchPartition(ctx context.Context, partition int) {
	c := newCursor(r.topic, partition, r.options.From, r.options.SkipGap)
	c.warn = r.options.Warn
	var sent *chunk
	for ctx.Err() == nil {
		offset, mark := c.offset, c.mark
		f, err := r.advance(ctx, c)
		if err != nil {
			r.note(ctx, partition, err)
			sleep(ctx, retryAfter)
			continue
		}
		moved := c.offset != offset || c.mark != mark
		r.reached(partition, f.end, c.offset, c.since)
		r.note(ctx, partition, nil)
		if moved {
			next := &chunk{
				partition: partition, messages: f.messages, times: mergeTimes(f.messages, time.Now()),
				next: c.offset, mark: c.mark, applied: make(chan struct{}),
			}
			if c.skip == nil { // a loss that has been accepted is not met again
				next.compactedTo = c.compactedTo
			}
			r.send(ctx, sent, next)
			sent = next
		}
		if f.batches > 0 || !moved || await(ctx, sent.applied) { // a move with no batch is a jump, perhaps back
			r.setChecked(partition)
		}
		if !moved || f.next >= f.end {
			sleep(ctx, fetchEvery-time.Duration(time.Now().UnixNano())%fetchEvery)
		}
	}
}

// advance takes a partition that the topic no longer has for an empty one.
func (r *Reader) advance(ctx context.Context, c *cursor) (fetched, error) {
	for began := time.Now(); !r.has(c.partition) && ctx.Err() == nil; sleep(ctx, retryAfter) {
		if c.offset == 0 {
			sleep(ctx, retryAfter)
			return fetched{}, nil
		}
		if time.Since(began) > missingFor {
			err := c.meet("it no longer exists, as after the topic is recreated")
			if err == nil {
				c.offset, c.mark = 0, nil
			}
			return fetched{}, err
		}
	}
	return c.advance(ctx)
}

// send hands a chunk over once the partition's previous one has been applied.
func (r *Reader) send(ctx context.Context, previous, next *chunk) {
	if previous != nil && !await(ctx, previous.applied) {
		return
	}
	select {
	case r.arrived <- next:
	case <-ctx.Done():
	}
}

// deliver joins what the partitions have ready into one call of apply.
func (r *Reader) deliver(ctx context.Context, apply Apply) {
	m := merger{heads: map[int]*chunk{}, at: r.options.From}
	keys := moves{room: mostSightings}
	for ctx.Err() == nil {
		ready := r.collect(ctx, len(m.heads))
		partitions, _ := r.layout()
		keys.setPartitions(partitions, m.heads)
		ends := r.endsAfter(ctx, ready, &keys.placement)
		for r.Gap() != nil && ctx.Err() == nil {
			sleep(ctx, retryAfter)
		}
		if ctx.Err() != nil {
			return
		}
		partitions, _ = r.layout()
		keys.setPartitions(partitions, m.heads)
		for _, c := range ready {
			keys.learn(c.messages)
		}
		for _, c := range ready {
			c.ends, c.counts = ends, keys.lastCounts(c)
			keys.setRoutes(c)
			m.heads[c.partition] = c
		}
		if messages, moved := m.take(); moved {
			m.at.ReadAt = r.readAt(m.at)
			err := r.checkOrder(&keys, messages, m.lagging(ends))
			if err == nil {
				err = apply(messages, m.at)
			}
			if err != nil {
				r.note(ctx, inApply, fmt.Errorf("reading has stopped: %w", err))
				return
			}
			r.applied(m.at.Offsets)
		}
		m.release()
	}
}

// checkOrder meets a gap where timestamps reverse a key's updates by more than a producer that
// had yet to hear of new partitions would explain.
func (r *Reader) checkOrder(keys *moves, messages []Message, lagging bool) error {
	if r.options.Versioned {
		return nil
	}
	reversed := keys.check(messages, lagging)
	if reversed == nil {
		return nil
	}
	if reversed.by() <= staleProducers {
		if r.options.Warn != nil {
			r.options.Warn("order", reversed.String()+". They were applied by their timestamps. If those are not the "+
				"times of sending, give the table a `version`, or build from a newer source with --as-of")
		}
		return nil
	}
	gap := &GapError{
		Partition: reversed.late.Partition,
		Cause:     reversed.String() + ", so the order of its updates is not known",
		Remedy:    "give the table a `version`, export it from a node that has it and make that its source",
	}
	if r.options.SkipGap == nil {
		return gap
	}
	r.options.SkipGap(gap)
	return nil
}

// collect waits for a chunk, and then briefly for those of the partitions that have none held.
func (r *Reader) collect(ctx context.Context, held int) (ready []*chunk) {
	select {
	case c := <-r.arrived:
		ready = append(ready, c)
	case <-ctx.Done():
		return nil
	}
	partitions, _ := r.layout()
	for lingered := time.After(linger); len(ready) < min(len(partitions)-held, 16); {
		select {
		case c := <-r.arrived:
			ready = append(ready, c)
		case <-lingered:
			return ready
		}
	}
	return ready
}

// endsAfter returns how far the partitions must be read before chunks that have just arrived are
// applied. The ends last heard of will do, unless keys may have moved or AfterAll picks a message:
// then the brokers are asked.
func (r *Reader) endsAfter(ctx context.Context, ready []*chunk, keys *placement) map[int]int64 {
	_, settled := r.layout()
	waits := func(c *chunk) bool {
		return keys.misplaced(c.messages) || r.options.AfterAll != nil && slices.ContainsFunc(c.messages, r.options.AfterAll)
	}
	if settled && !slices.ContainsFunc(ready, waits) {
		return r.knownEnds()
	}
	for {
		ends, err := r.topic.ends(ctx)
		r.note(ctx, inEnds, err)
		if err == nil || ctx.Err() != nil {
			return ends
		}
		sleep(ctx, retryAfter)
	}
}

func await(ctx context.Context, done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	case <-ctx.Done():
		return false
	}
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
