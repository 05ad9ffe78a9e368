package kafka

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	// Partitions that keep up all fetch on the same beat. A fast topic is then read in
	// batches and with few wake-ups, which cost more than its records do.
	fetchEvery = 25 * time.Millisecond
	// linger is how long what one partition has fetched waits for the others of its beat.
	linger = 3 * time.Millisecond

	retryAfter = 250 * time.Millisecond
	keptGaps   = 16

	// These stand in for a partition where a failure belongs to none.
	inMetadata = -1
	inApply    = -2
)

// Apply takes the next messages, in order within each partition, and the offsets that
// follow them, which it may keep. An error ends the reading.
type Apply func(messages []Message, offsets map[int]int64) error

// Status is how a reader is doing.
type Status struct {
	Topic    string   `json:"topic"`
	Lag      int64    `json:"lag"` // records, as of the last word from the brokers
	Error    string   `json:"error,omitempty"`
	GapCount int64    `json:"gap_count"`
	Gaps     []string `json:"gaps,omitempty"` // the latest few
}

// Reader follows every partition of a topic, new ones too, until it is stopped.
type Reader struct {
	topic   *Topic
	logger  *slog.Logger
	cancel  context.CancelFunc
	running sync.WaitGroup
	arrived chan fetched

	mu       sync.Mutex
	offsets  map[int]int64 // applied; replaced, never changed
	ends     map[int]int64
	failures map[int]error
	gaps     []string
	gapCount int64
	moved    chan struct{} // closed when offsets is replaced
}

// Follow starts reading at the given offsets, and at 0 in any other partition.
func (t *Topic) Follow(from map[int]int64, logger *slog.Logger, apply Apply) *Reader {
	ctx, cancel := context.WithCancel(context.Background())
	r := &Reader{
		topic: t, logger: logger.With("topic", t.name), cancel: cancel, arrived: make(chan fetched),
		offsets: map[int]int64{}, ends: map[int]int64{}, failures: map[int]error{}, moved: make(chan struct{}),
	}
	maps.Copy(r.offsets, from)
	r.running.Go(func() { r.discover(ctx) })
	r.running.Go(func() { r.deliver(ctx, apply) })
	return r
}

// Stop returns once Apply will not be called again.
func (r *Reader) Stop() {
	r.cancel()
	r.running.Wait()
}

// discover keeps one fetcher running for each partition.
func (r *Reader) discover(ctx context.Context) {
	fetchers := map[int]context.CancelFunc{}
	for ctx.Err() == nil {
		partitions, err := r.topic.partitions(ctx)
		r.note(ctx, inMetadata, err)
		for partition, stop := range fetchers {
			if err == nil && !slices.Contains(partitions, partition) { // recreated with fewer
				stop()
				delete(fetchers, partition)
			}
		}
		for _, partition := range partitions {
			if fetchers[partition] == nil {
				own, stop := context.WithCancel(ctx)
				fetchers[partition] = stop
				r.running.Go(func() { r.fetchPartition(own, partition) })
			}
		}
		sleep(ctx, metadataEvery)
	}
}

func (r *Reader) fetchPartition(ctx context.Context, partition int) {
	r.mu.Lock()
	offset, size := r.offsets[partition], int64(leastFetchBytes)
	r.mu.Unlock()
	for ctx.Err() == nil {
		f, err := r.topic.fetch(ctx, partition, offset, size)
		r.note(ctx, partition, err)
		if err != nil {
			sleep(ctx, retryAfter)
			continue
		}
		r.mu.Lock()
		r.ends[partition] = f.end
		r.mu.Unlock()
		size = f.nextSize(size)
		moved := f.next != offset
		if moved {
			select {
			case r.arrived <- f:
				offset = f.next
			case <-ctx.Done():
			}
		}
		if !moved || f.next >= f.end {
			sleep(ctx, fetchEvery-time.Duration(time.Now().UnixNano())%fetchEvery)
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.ends, partition)
	delete(r.failures, partition)
}

// deliver joins what the partitions have ready into one call of apply.
func (r *Reader) deliver(ctx context.Context, apply Apply) {
	for {
		var ready []fetched
		select {
		case f := <-r.arrived:
			ready = append(ready, f)
		case <-ctx.Done():
			return
		}
		r.mu.Lock()
		most := min(len(r.ends), 16)
		r.mu.Unlock()
		for more, lingered := true, time.After(linger); more && len(ready) < most; {
			select {
			case f := <-r.arrived:
				ready = append(ready, f)
			case <-lingered:
				more = false
			}
		}
		if err := r.applyAll(ready, apply); err != nil {
			r.note(ctx, inApply, fmt.Errorf("reading has stopped: %w", err))
			return
		}
	}
}

func (r *Reader) applyAll(ready []fetched, apply Apply) error {
	offsets := maps.Clone(r.offsets) // only this goroutine replaces it
	var messages [][]Message
	for _, f := range ready {
		messages = append(messages, f.messages)
		offsets[f.partition] = f.next
	}
	if err := apply(slices.Concat(messages...), offsets); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, f := range ready {
		if f.gap != "" {
			r.logger.Error("the stream has a gap", "gap", f.gap)
			r.gaps = append(r.gaps[max(0, len(r.gaps)+1-keptGaps):], f.gap)
			r.gapCount++
		}
	}
	r.offsets = offsets
	close(r.moved)
	r.moved = make(chan struct{})
	return nil
}

// note records the outcome of a call, and logs when the stream fails or recovers.
func (r *Reader) note(ctx context.Context, partition int, err error) {
	if ctx.Err() != nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	failing := len(r.failures) > 0
	if err == nil {
		delete(r.failures, partition)
	} else {
		r.failures[partition] = err
	}
	if !failing && err != nil {
		r.logger.Warn("the stream cannot be read", "error", err)
	} else if failing && len(r.failures) == 0 {
		r.logger.Info("the stream is being read again")
	}
}

// Status tells how far behind the reader is, and what has gone wrong.
func (r *Reader) Status() Status {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := Status{Topic: r.topic.name, GapCount: r.gapCount, Gaps: slices.Clone(r.gaps)}
	for partition, end := range r.ends {
		s.Lag += max(0, end-r.offsets[partition])
	}
	if len(r.failures) > 0 {
		s.Error = r.failures[slices.Min(slices.Collect(maps.Keys(r.failures)))].Error()
	}
	return s
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
