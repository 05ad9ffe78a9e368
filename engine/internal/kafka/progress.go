package kafka

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/trawl/trawl/engine/internal/position"
)

// These stand in for a partition where a failure belongs to none.
const (
	inMetadata = -1
	inApply    = -2
	inEnds     = math.MaxInt
)

// Status is how a reader is doing.
type Status struct {
	Topic    string   `json:"topic"`
	Lag      int64    `json:"lag"` // records, as of the last word from the brokers
	Error    string   `json:"error,omitempty"`
	GapCount int64    `json:"gap_count"`      // met so far
	Gaps     []string `json:"gaps,omitempty"` // that hold the reader up now
}

// progress is what a reader's goroutines tell each other and its user.
type progress struct {
	topicName string
	logger    *slog.Logger
	atGap     atomic.Bool // whether gaps has any, which each query asks

	mu         sync.Mutex
	offsets    map[int]int64 // applied; replaced, never changed
	moved      chan struct{} // closed when CatchUp should look again
	partitions []int         // in order; replaced, never changed
	grownAt    time.Time
	fetchers   map[int]fetcherState
	failures   map[int]error
	gaps       map[int]*GapError
	gapCount   int64
}

type fetcherState struct {
	end     int64
	checked bool // the position has been found to lie in the partition

	// No record from offset on is older than since, and none that is not applied than appliedSince.
	offset, since, appliedSince int64
}

func newProgress(from position.Position, logger *slog.Logger) *progress {
	return &progress{
		topicName: from.Topic, logger: logger, offsets: from.Offsets, moved: make(chan struct{}),
		fetchers: map[int]fetcherState{}, failures: map[int]error{}, gaps: map[int]*GapError{},
	}
}

func (p *progress) setPartitions(partitions []int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.partitions != nil && len(partitions) != len(p.partitions) {
		p.grownAt = time.Now()
	}
	p.partitions = slices.Sorted(slices.Values(partitions))
}

func (p *progress) has(partition int) bool {
	partitions, _ := p.layout()
	return slices.Contains(partitions, partition)
}

// layout returns the partitions, and whether all have been heard from and none is new.
func (p *progress) layout() (partitions []int, settled bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	unheard := slices.ContainsFunc(p.partitions, func(partition int) bool { return !p.fetchers[partition].checked })
	return p.partitions, !unheard && time.Since(p.grownAt) > staleProducers
}

func (p *progress) reached(partition int, end, offset, since int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f := p.fetchers[partition]
	f.end, f.offset, f.since = end, offset, since
	p.fetchers[partition] = f
}

func (p *progress) setChecked(partition int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if f := p.fetchers[partition]; !f.checked {
		f.checked = true
		p.fetchers[partition] = f
		p.wakeLocked()
	}
}

func (p *progress) knownEnds() map[int]int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	ends := make(map[int]int64, len(p.fetchers))
	for partition, f := range p.fetchers {
		ends[partition] = f.end
	}
	return ends
}

// readAt returns the ReadAt of a position that is about to be applied.
func (p *progress) readAt(at position.Position) time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	oldest := time.Now().UnixMilli()
	for _, partition := range p.partitions {
		f := p.fetchers[partition]
		if f.offset <= at.Offsets[partition] {
			f.appliedSince = f.since
			p.fetchers[partition] = f
		}
		oldest = min(oldest, f.appliedSince)
	}
	if oldest <= max(0, at.ReadAt.UnixMilli()) {
		return at.ReadAt
	}
	return time.UnixMilli(oldest).UTC()
}

func (p *progress) applied(offsets map[int]int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.offsets = offsets
	p.wakeLocked()
}

func (p *progress) wakeLocked() {
	close(p.moved)
	p.moved = make(chan struct{})
}

// note records the outcome of a call, and logs when the stream fails or recovers. A gap stands
// until its partition is read again.
func (p *progress) note(ctx context.Context, partition int, err error) {
	if ctx.Err() != nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	failing := len(p.failures)+len(p.gaps) > 0
	if gap, ok := errors.AsType[*GapError](err); ok {
		if p.gaps[partition] == nil {
			p.logger.Error("the stream has a gap", "gap", gap)
			p.gapCount++
		}
		p.gaps[partition] = gap
		p.atGap.Store(true)
		delete(p.failures, partition)
		p.wakeLocked()
	} else if err != nil {
		p.failures[partition] = err
		if !failing {
			p.logger.Warn("the stream cannot be read", "error", err)
		}
	} else {
		delete(p.failures, partition)
		delete(p.gaps, partition)
		p.atGap.Store(len(p.gaps) > 0)
		if failing && len(p.failures)+len(p.gaps) == 0 {
			p.logger.Info("the stream is being read again")
		}
	}
}

// Gap returns a gap that holds the reader up, or nil.
func (p *progress) Gap() *GapError {
	if !p.atGap.Load() {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.gaps) == 0 {
		return nil
	}
	return p.gaps[slices.Min(slices.Collect(maps.Keys(p.gaps)))]
}

// Status tells how far behind the reader is, and what has gone wrong.
func (p *progress) Status() Status {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := Status{Topic: p.topicName, GapCount: p.gapCount}
	for partition, f := range p.fetchers {
		s.Lag += max(0, f.end-p.offsets[partition])
	}
	for _, partition := range slices.Sorted(maps.Keys(p.gaps)) {
		s.Gaps = append(s.Gaps, p.gaps[partition].Error())
	}
	if len(p.failures) > 0 {
		s.Error = p.failures[slices.Min(slices.Collect(maps.Keys(p.failures)))].Error()
	}
	return s
}

// distance counts the offsets still to be applied before ends, and the partitions still to be checked.
func (p *progress) distance(ends map[int]int64) (behind int64, moved <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for partition, end := range ends {
		behind += max(0, end-p.offsets[partition])
	}
	for partition := range p.offsets {
		if !p.fetchers[partition].checked {
			behind++
		}
	}
	return behind, p.moved
}
