// Package discovery keeps the list of a cluster's members in ZooKeeper: one ephemeral
// node of JSON for each, under /trawl/CLUSTER.
//
// One goroutine does all the talking, so no caller waits for ZooKeeper. It meets any
// trouble the same way, with a new connection and session in which it registers, reads
// and watches afresh. That also serves for a ZooKeeper that has lost its data, which
// would refuse the old connection for ever.
package discovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"
)

// DefaultSessionTimeout is how long a silent member stays listed, unless Options say otherwise.
const DefaultSessionTimeout = 10 * time.Second

// Options says which cluster to follow.
type Options struct {
	Servers []string
	Cluster string

	// With a Username, members register under digest authentication. Anyone may read them.
	Username, Password string
	PreviousPassword   string // is let in too, while the password is being changed

	SessionTimeout time.Duration
	Logger         *slog.Logger

	// Changed is given the members, by name, whenever they may have changed. It is not
	// called while ZooKeeper is away.
	Changed func([]Member)
}

// Directory follows a cluster's members, and may register one.
type Directory struct {
	options  Options
	wake     chan struct{}
	assigned chan struct{} // closed once shard is set
	stop     context.CancelFunc
	stopped  chan struct{}

	mu      sync.Mutex
	self    *Member
	shard   int
	stores  []string
	trouble error

	// For the goroutine alone.
	known     map[string]Member // as last reported
	admitted  bool              // it has been listed with its store
	refusedAt time.Time         // first, for its store
}

// Follow starts to follow a cluster, and does not wait for ZooKeeper.
func Follow(o Options) *Directory {
	o.SessionTimeout = cmp.Or(o.SessionTimeout, DefaultSessionTimeout)
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	ctx, stop := context.WithCancel(context.Background())
	d := &Directory{
		options: o, wake: make(chan struct{}, 1), assigned: make(chan struct{}),
		stop: stop, stopped: make(chan struct{}),
		shard: AnyShard, trouble: errors.New("ZooKeeper has not answered yet"),
	}
	go d.run(ctx)
	return d
}

// Register lists this process as m, now and in every later session, until Close.
func (d *Directory) Register(m Member) {
	d.mu.Lock()
	d.self = &m
	d.mu.Unlock()
	d.assign(m.Shard)
	d.rouse()
}

// Shard waits until the registered member has a shard, and returns it.
func (d *Directory) Shard(ctx context.Context) (int, error) {
	select {
	case <-d.assigned:
		return d.shard, nil
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

// Err says why the members may be out of date, or is nil.
func (d *Directory) Err() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.trouble
}

// Close ends the session, and with it the registration.
func (d *Directory) Close() {
	d.stop()
	<-d.stopped
}

func (d *Directory) assign(shard int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.shard == AnyShard && shard != AnyShard {
		d.shard = shard
		close(d.assigned)
	}
}

func (d *Directory) registered() (m Member, ok bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.self == nil {
		return m, false
	}
	m = *d.self
	m.Shard = d.shard
	m.Stores = d.stores
	return m, true
}

func (d *Directory) rouse() {
	select {
	case d.wake <- struct{}{}:
	default:
	}
}

func (d *Directory) run(ctx context.Context) {
	defer close(d.stopped)
	for {
		err := d.holdSession(ctx)
		if ctx.Err() != nil {
			return
		}
		d.setTrouble(fmt.Errorf("ZooKeeper at %v: %w", d.options.Servers, err))
		if d.givesUp(err) {
			return
		}
		select {
		case <-time.After(200*time.Millisecond + rand.N(500*time.Millisecond)):
		case <-ctx.Done():
			return
		}
	}
}

func (d *Directory) setTrouble(err error) {
	d.mu.Lock()
	before := d.trouble
	d.trouble = err
	d.mu.Unlock()
	if err == nil && before != nil {
		d.options.Logger.Info("connected to ZooKeeper", "cluster", d.options.Cluster)
	} else if err != nil && (before == nil || before.Error() != err.Error()) {
		d.options.Logger.Warn("going on with the members last known", "error", err)
	}
}

// holdSession keeps one session until it fails.
func (d *Directory) holdSession(ctx context.Context) error {
	s, err := d.connect()
	if err != nil {
		return err
	}
	defer s.conn.Close()
	defer context.AfterFunc(ctx, s.conn.Close)()
	if err := s.promptly(s.logIn); err != nil {
		return err
	}
	// After an outage the others need time to register again, and are not gone meanwhile.
	s.awaited = maps.Clone(d.known)
	if !d.refusedAt.IsZero() {
		s.awaited = nil // or those that have gone would keep it out for good
	}
	expiry := time.After(d.options.SessionTimeout)
	for {
		if err := s.promptly(s.refresh); err != nil {
			return err
		}
		for name := range s.members {
			delete(s.awaited, name)
		}
		d.report(s.awaited, s.members)
		select {
		case <-d.wake:
		case <-expiry:
			s.awaited = nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (d *Directory) report(awaited, listed map[string]Member) {
	d.known = map[string]Member{}
	maps.Copy(d.known, awaited)
	maps.Copy(d.known, listed)
	d.setTrouble(nil)
	byName := func(a, b Member) int { return cmp.Compare(a.Name, b.Name) }
	d.options.Changed(slices.SortedFunc(maps.Values(d.known), byName))
}
