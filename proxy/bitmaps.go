package proxy

import (
	"cmp"
	"errors"
	"hash/maphash"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"weak"

	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/engine/node"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/wire"
	"github.com/trawl/trawl/internal/wire/fb"
)

const (
	mostBitmaps  = 32
	bitmapsBytes = 256 << 20

	// A filter is hot once as many ids have been tested by it as its table has rows, and so many at least.
	// Its bitmap then costs no more than has been spent on fields.
	fewestTests = 1 << 12

	pageTimeout = 10 * time.Second
)

// bitmaps holds those of the hot filters, and makes them, one at a time.
type bitmaps struct {
	held    atomic.Pointer[[]*bitmap] // replaced, never changed
	demands [1024]atomic.Uint64       // half of a key's hash, and the tests asked for under it
	loading atomic.Bool

	mu sync.Mutex // of those who replace held
}

var demandSeed = maphash.MakeSeed()

func (s *bitmaps) all() []*bitmap {
	if held := s.held.Load(); held != nil {
		return *held
	}
	return nil
}

func (s *bitmaps) find(v *node.View, key []byte) *bitmap {
	for _, b := range s.all() {
		if b.key == string(key) && b.serves(v) {
			return b
		}
	}
	return nil
}

// followed returns a reachable replica that a bitmap follows, or nil. A request's refreshes share one call to each
// shard, so of two bitmaps that followed different replicas, only one could be kept current.
func (s *bitmaps) followed(now *routes, at assignment) *member {
	for _, b := range s.all() {
		if b.streamed && b.release == at.release && now.has(at, b.sources[at.shard]) {
			return b.sources[at.shard]
		}
	}
	return nil
}

// demand counts tests of a filter that has no bitmap. If it reports true, the caller is to load one.
func (s *bitmaps) demand(key []byte, tests int, rows int64) bool {
	hash := maphash.Bytes(demandSeed, key)
	counter, tag := &s.demands[hash%uint64(len(s.demands))], hash>>32
	total := uint64(tests)
	if old := counter.Load(); old>>32 == tag {
		total += old & math.MaxUint32
	}
	if total >= uint64(max(rows, fewestTests)) && s.loading.CompareAndSwap(false, true) {
		counter.Store(0)
		return true
	}
	counter.Store(tag<<32 | min(total, math.MaxUint32)) // a race loses a little demand, which does no harm
	return false
}

// add takes a bitmap in place of those that no view can use, and of the least recently used.
func (s *bitmaps) add(b *bitmap, releases []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	b.used.Store(time.Now().UnixNano())
	var held []*bitmap
	used, bytes := map[*bitmap]int64{}, 0
	for _, one := range append(slices.Clone(s.all()), b) {
		replaced := one != b && one.key == b.key && one.release == b.release
		if !replaced && slices.Contains(releases, one.release) && one.dictionary.Value() != nil {
			held, used[one] = append(held, one), one.used.Load()
		}
	}
	slices.SortFunc(held, func(a, b *bitmap) int { return cmp.Compare(used[b], used[a]) })
	held = slices.DeleteFunc(held, func(one *bitmap) bool {
		size := one.bytes()
		if bytes+size > bitmapsBytes {
			return true
		}
		bytes += size
		return false
	})
	s.held.Store(new(held[:min(len(held), mostBitmaps)]))
}

func (s *bitmaps) drop(b *bitmap) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.held.Store(new(slices.DeleteFunc(slices.Clone(s.all()), func(one *bitmap) bool { return one == b })))
}

// startLoading has a bitmap loaded in the background, once demand has said to.
func (c *cluster) startLoading(own *node.View, key string, t int, filter []byte) {
	own.PinAgain()
	go c.loadBitmap(own, key, t, filter)
}

// loadBitmap fetches a filter's bitmap from one replica of each shard, and unpins the view. If that fails,
// requests go on reading fields until the filter is hot again.
func (c *cluster) loadBitmap(own *node.View, key string, t int, filter []byte) {
	defer c.bitmaps.loading.Store(false)
	known := own.IDs()
	b := &bitmap{
		key: key, table: t, filter: filter, release: own.Release(), dictionary: weak.Make(own.Dictionary()),
		known: ids.Handle(known.Len()), streamed: own.Entry(t).Topic != "",
		sources: make([]*member, c.shards), cursors: make([]cursor, c.shards),
	}
	v := c.newView(c.life, own, new(query.Request), nil)
	defer v.Unpin()

	// Pages go by a replica's own handles, so no other can stand in.
	all, chosen := c.routes.Load(), &routes{replicas: map[assignment]*replicas{}}
	for at, to := range all.replicas {
		if at.release == b.release && at.shard != v.shard {
			b.sources[at.shard] = to.chooseWith(c.bitmaps.followed(all, at))
			chosen.replicas[at] = new(replicas)
			chosen.replicas[at].add(b.sources[at.shard], false, false)
		}
	}
	v.batcher.routes = new(atomic.Pointer[routes])
	v.batcher.routes.Store(chosen)
	for shard := range c.shards {
		if err := v.loadShard(b, shard); err != nil {
			c.responder.node.Logger.Debug("a filter's bitmap was not loaded", "shard", shard, "error", err)
			return
		}
	}
	c.bitmaps.add(b, c.responder.node.Held())
}

var (
	errMovedOn      = errors.New("its table has been folded meanwhile")
	errBitmapTooBig = errors.New("the bitmap is too large")
)

func (v *view) loadShard(b *bitmap, shard int) error {
	x, request, memory := op.NewContext(), new(op.Request), new(arena.Arena)
	x.Join(request, memory)
	for page := (filterPage{more: true}); page.more; {
		memory.Reset()
		x.Space.Reset(v.IDs())
		x.Deadline = time.Now().Add(pageTimeout)
		r := v.newRound(&x.Call, fb.ReadKindFilter)
		r.add(shard, read{table: b.table, filter: b.filter, cursor: b.cursors[shard], whole: true, first: page.next})
		if err := r.run(nil, func(_ int, answer wire.Table) { page = readFilterPage(&x.Call, answer) }); err != nil {
			return err
		}
		if page.stale {
			return errMovedOn
		}
		if b.streamed && shard == v.shard {
			return nil // the table now has the set that requests will ask it for
		}
		// Later pages may be newer than the first. Its changes since will be asked for again, which does no harm.
		b.cursors[shard] = cmp.Or(b.cursors[shard], page.cursor)
		b.rest = page.rest
		b.put(x.IDs, &page)
		if b.bytes() > bitmapsBytes {
			return errBitmapTooBig
		}
	}
	return nil
}
