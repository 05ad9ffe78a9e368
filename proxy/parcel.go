package proxy

import (
	"slices"
	"time"

	"github.com/trawl/trawl/internal/table"
	"github.com/trawl/trawl/internal/wire"
	"github.com/trawl/trawl/internal/wire/fb"
)

// parcel is a round as the outbox sees it. From post to withdraw, the outbox's lock guards it.
type parcel struct {
	kind      fb.ReadKind
	deadline  time.Time
	questions []question // by shard

	open    int // questions
	reached progress
	waiting []waiting
	room    [1]waiting // for the first
}

type waiting struct {
	waiter table.Waiter
	wanted progress
}

// progress is how far a parcel has come.
type progress uint8

const (
	queued progress = iota
	sent
	settled // every question has an answer or an error
)

// question is what a round asks of one shard, and the outcome.
type question struct {
	read
	asked     bool
	favourite *member // may be nil

	answer wire.Table
	from   *member
	err    error // while the question is open, that of its latest try
	fork   wire.Fork

	parcel *parcel // nil unless it is open
	flight *flight // nil until it is sent
	index  int     // in the flight
}

// include has the outbox send the question of a shard.
func (p *parcel) include(shard int) {
	p.questions[shard].parcel = p
	p.open++
}

// reach wakes those who wait for no more.
func (p *parcel) reach(now progress) {
	p.reached = max(p.reached, now)
	p.waiting = slices.DeleteFunc(p.waiting, func(w waiting) bool {
		if w.wanted <= now {
			w.waiter.Wake()
		}
		return w.wanted <= now
	})
}

// fail settles the questions that are open.
func (p *parcel) fail(err error) {
	for i := range p.questions {
		if a := &p.questions[i]; a.parcel != nil {
			a.settle(err)
		}
	}
}

// settle ends an open question. Nothing points to it afterwards.
func (a *question) settle(err error) {
	p := a.parcel
	a.parcel, a.err = nil, err
	if a.flight != nil {
		a.flight.drop(a.index)
	}
	if p.open--; p.open == 0 {
		p.reach(settled)
	}
}
