package proxy

import (
	"slices"
	"time"

	"github.com/trawl/trawl/internal/table"
	"github.com/trawl/trawl/internal/wire"
	"github.com/trawl/trawl/internal/wire/fb"
)

// fanout is a round's reads, one for each shard. From submit to remove, the batcher's lock guards it.
type fanout struct {
	kind     fb.ReadKind
	deadline time.Time
	reads    []pendingRead // by shard

	open    int // reads
	reached progress
	waiting []waiting
	room    [1]waiting // for the first
}

type waiting struct {
	waiter table.Waiter
	wanted progress
}

// progress is how far a fanout has come.
type progress uint8

const (
	queued progress = iota
	sent
	settled // every read has an answer or an error
)

// pendingRead is what a round asks of one shard, and the outcome.
type pendingRead struct {
	read
	asked     bool
	favourite *member // may be nil

	answer wire.Table
	from   *member
	err    error // while the read is open, that of its latest attempt
	reader wire.Reader

	fanout *fanout     // nil unless it is open
	call   *clientCall // nil until it is sent
	index  int         // in the call
}

// include has the batcher send the read of a shard.
func (f *fanout) include(shard int) {
	f.reads[shard].fanout = f
	f.open++
}

// reach wakes those who wait for no more.
func (f *fanout) reach(now progress) {
	f.reached = max(f.reached, now)
	f.waiting = slices.DeleteFunc(f.waiting, func(w waiting) bool {
		if w.wanted <= now {
			w.waiter.Wake()
		}
		return w.wanted <= now
	})
}

// fail settles the reads that are open.
func (f *fanout) fail(err error) {
	for i := range f.reads {
		if r := &f.reads[i]; r.fanout != nil {
			r.settle(err)
		}
	}
}

// settle ends an open read. Nothing points to it afterwards.
func (r *pendingRead) settle(err error) {
	f := r.fanout
	r.fanout, r.err = nil, err
	if r.call != nil {
		r.call.drop(r.index)
	}
	if f.open--; f.open == 0 {
		f.reach(settled)
	}
}
