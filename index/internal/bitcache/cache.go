// Package bitcache keeps the bitsets of filters under one byte budget.
//
// A set is built only once the tests asked for under its key have cost about as much as building it, so a
// filter that changes with every request never causes a scan. When its tables move on, a set is patched.
// Finding a set takes no lock and allocates nothing.
package bitcache

import (
	"hash/maphash"
	"math"
	"slices"
	"sync"
	"sync/atomic"
)

const (
	buckets = 2048
	ways    = 4
	// A set that is behind by at most freeChanges is patched for whoever asks.
	freeChanges = 1024
	entryBytes  = 256
)

// Now is a demand that no cost outweighs, and that waits while another request builds the set.
const Now = math.MaxInt32

// Recipe says how to make a set.
type Recipe struct {
	Owners []uint64 // Drop of any of them drops the set
	Cost   int      // of Build, in tests of one row
	Ranges []int    // if not nil, word offsets that cut the set into ranges to count

	// List, if not nil, lists the members of the range with an index.
	List  func(index int, words []uint64, count int) Listing
	Build func(e *Editor) error
	// Patch decides again the changed rows of one of the state's tables.
	Patch func(e *Editor, table int, changes []Change)
}

type entry struct {
	key    string
	hash   uint64
	owners []uint64
	used   atomic.Uint64 // the cache's clock when it was last found

	making sync.Mutex
	// Requests on the view before the latest are still running when a set is patched, so two are kept.
	latest, other atomic.Pointer[Bits]

	bytes   int64 // guarded by Cache.mu, as is evicted
	evicted bool
}

// Cache is safe for concurrent use.
type Cache struct {
	budget  int64
	seed    maphash.Seed
	entries [buckets * ways]atomic.Pointer[entry]
	demands [buckets * ways]atomic.Uint64 // half of a key's hash, and the tests asked for under it
	clock   atomic.Uint64

	mu    sync.Mutex // for changes to entries
	bytes int64
}

// New returns an empty cache.
func New(budget int64) *Cache { return &Cache{budget: budget, seed: maphash.MakeSeed()} }

// Bytes is how much the cache holds.
func (c *Cache) Bytes() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.bytes
}

func (c *Cache) bucket(hash uint64) []atomic.Pointer[entry] {
	return c.entries[hash%buckets*ways:][:ways]
}

func (c *Cache) lookup(key []byte, hash uint64) *entry {
	bucket := c.bucket(hash)
	for i := range bucket {
		if e := bucket[i].Load(); e != nil && e.hash == hash && e.key == string(key) {
			if now := c.clock.Load(); e.used.Load() != now {
				e.used.Store(now)
			}
			return e
		}
	}
	return nil
}

func (e *entry) find(state State) *Bits {
	if b := e.latest.Load(); b == nil || b.state.equal(state) {
		return b
	}
	if b := e.other.Load(); b != nil && b.state.equal(state) {
		return b
	}
	return nil
}

// Find returns the set of a key if it is there for that state. If not, it notes a demand of so many tests,
// and reports whether Make has become worth its cost.
func (c *Cache) Find(key []byte, state State, demand, cost int) (b *Bits, worthMaking bool) {
	hash := maphash.Bytes(c.seed, key)
	if e := c.lookup(key, hash); e != nil {
		if b := e.find(state); b != nil {
			return b, false
		}
		if latest := e.latest.Load(); latest != nil {
			cost = min(cost, latest.state.distance(state)-freeChanges)
		}
	}
	if demand >= min(cost, Now) {
		return nil, true
	}
	counter, tag := &c.demands[hash%uint64(len(c.demands))], hash>>32
	total := uint64(demand)
	if old := counter.Load(); old>>32 == tag {
		total += old & math.MaxUint32
	}
	if total >= uint64(min(cost, Now)) {
		counter.Store(0)
		return nil, true
	}
	counter.Store(tag<<32 | total) // a race loses a little demand, which does no harm
	return nil, false
}

// Make builds or patches the set of a key. Unless demand is Now, it returns nil while another caller builds.
func (c *Cache) Make(key []byte, state State, demand int, r *Recipe) (*Bits, error) {
	e := c.admit(key, r.Owners)
	if demand >= Now || e.latest.Load() != nil {
		e.making.Lock()
	} else if !e.making.TryLock() {
		return nil, nil
	}
	defer e.making.Unlock()
	if b := e.find(state); b != nil {
		return b, nil
	}
	latest := e.latest.Load()
	b, err := r.make(latest, state)
	if err != nil {
		return nil, err
	}
	if latest == nil || latest.state.progress() <= state.progress() {
		e.other.Store(latest)
		e.latest.Store(b)
	} else {
		e.other.Store(b)
	}
	c.charge(e)
	return b, nil
}

func (r *Recipe) make(near *Bits, state State) (*Bits, error) {
	var e Editor
	if near != nil && near.state.distance(state) <= max(r.Cost, freeChanges) {
		e = Editor{Set: near.Set, borrowed: true}
		for i := range state {
			r.Patch(&e, i, between(near.state[i], state[i]))
		}
	} else if err := r.Build(&e); err != nil {
		return nil, err
	}
	b := &Bits{Set: e.Set, state: slices.Clone(state)}
	if e.borrowed {
		b.Counts, b.Listed = near.Counts, near.Listed
		return b, nil
	}
	for i := 1; i < len(r.Ranges); i++ {
		words := b.Bits[r.Ranges[i-1]:r.Ranges[i]]
		b.Counts = append(b.Counts, Count(words))
		if r.List != nil {
			b.Listed = append(b.Listed, r.List(i-1, words, b.Counts[i-1]))
		}
	}
	return b, nil
}

// admit returns the entry of a key, which may be new and take the place of an old one.
func (c *Cache) admit(key []byte, owners []uint64) *entry {
	hash := maphash.Bytes(c.seed, key)
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.lookup(key, hash); e != nil {
		return e
	}
	e := &entry{key: string(key), hash: hash, owners: owners}
	e.used.Store(c.clock.Add(2) - 1) // so that what is found from now on counts as later
	bucket := c.bucket(hash)
	for {
		for i := range bucket {
			if bucket[i].CompareAndSwap(nil, e) {
				return e
			}
		}
		c.evictOldest(bucket)
	}
}

func (c *Cache) charge(e *entry) {
	size := int64(entryBytes + len(e.key) + e.latest.Load().bytes())
	if other := e.other.Load(); other != nil {
		size += int64(other.bytes())
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if e.evicted {
		return
	}
	c.bytes, e.bytes = c.bytes+size-e.bytes, size
	for c.bytes > c.budget {
		c.evictOldest(c.entries[:])
	}
}

func (c *Cache) evictOldest(among []atomic.Pointer[entry]) {
	var oldest *atomic.Pointer[entry]
	for i := range among {
		if e := among[i].Load(); e != nil && (oldest == nil || e.used.Load() < oldest.Load().used.Load()) {
			oldest = &among[i]
		}
	}
	c.evict(oldest)
}

func (c *Cache) evict(cell *atomic.Pointer[entry]) {
	e := cell.Swap(nil)
	c.bytes, e.evicted = c.bytes-e.bytes, true
}

// Drop frees the sets of an owner.
func (c *Cache) Drop(owner uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i := range c.entries {
		if e := c.entries[i].Load(); e != nil && slices.Contains(e.owners, owner) {
			c.evict(&c.entries[i])
		}
	}
}
