package proxy

import (
	"encoding/binary"
	"slices"
	"strings"
	"time"

	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/table"
	"github.com/trawl/trawl/internal/wire"
	"github.com/trawl/trawl/internal/wire/fb"
)

// longestFilter is the bytes of a filter's key past which it gets no bitmap. Such a one lists a request's own values.
const longestFilter = 1024

// TestByBitmap implements remote.Shards.
func (v *view) TestByBitmap(c *table.Call, t int, p *table.Predicate, keys []ids.Handle) []bool {
	entry := v.Entry(t)
	if entry.Mode == "disk" || entry.Schema.TTL != nil || entry.Schema.Partition != nil {
		return nil // its rows have no lasting handles, or pass by the clock
	}
	key := p.AppendKey(binary.AppendUvarint(make([]byte, 0, 128), uint64(t)))
	b := v.cluster.bitmaps.find(v.View, key)
	if b == nil {
		if rows, _, _ := entry.Size(); len(key) <= longestFilter && v.cluster.bitmaps.demand(key, len(keys), rows) {
			v.cluster.startLoading(v.View, string(key), t, encodeFilter(p))
		}
		return nil
	}
	b.used.Store(time.Now().UnixNano())
	var own *ids.Set
	if b.streamed {
		if !v.refresh(c, b) {
			return nil
		}
		// After a fold, requests read fields until a scan is worth its cost. They meet any failure there too.
		if own, _ = v.View.Rows(t).Match(c, p, len(keys)); own == nil {
			return nil
		}
	}
	pass := arena.Dirty[bool](c.Arena, len(keys))
	b.test(c.IDs, own, keys, pass)
	return pass
}

// refresh is a request's call for what has changed in a bitmap. Before it is used, a bitmap has all the updates that
// the shards had applied when the request asked them, just as their fields would.
type refresh struct {
	fanout
	bitmap  *bitmap
	decided bool // guarded by the view's mu, as is current
	current bool
}

// refreshAheadFor is how long after its last use a bitmap is refreshed ahead. Only a use moves its cursors, so
// requests would otherwise fetch ever more changes for a filter that they no longer test.
const refreshAheadFor = time.Second

// refreshAhead adds to a stage's calls the refreshes that the request's DAG has needed before.
func (v *view) refreshAhead(c *table.Call) {
	for _, b := range v.cluster.bitmaps.all() {
		if !b.streamed || time.Since(time.Unix(0, b.used.Load())) > refreshAheadFor {
			continue
		}
		if _, uses := b.users.Load(v.dag); uses && b.serves(v.View) {
			v.beginRefresh(c, b)
		}
	}
}

// beginRefresh returns the request's one refresh of a bitmap. That is removed when the request ends.
func (v *view) beginRefresh(c *table.Call, b *bitmap) *refresh {
	v.mu.Lock()
	defer v.mu.Unlock()
	if i := slices.IndexFunc(v.refreshes, func(r *refresh) bool { return r.bitmap == b }); i >= 0 {
		return v.refreshes[i]
	}
	r := &refresh{bitmap: b, fanout: fanout{
		kind: fb.ReadKindFilter, deadline: v.deadlineOf(c), reads: make([]pendingRead, v.Count()),
	}}
	for shard := range r.reads {
		pending := &r.reads[shard]
		pending.read = read{kind: r.kind, table: b.table, filter: b.filter, cursor: b.cursorOf(shard)}
		pending.favourite, pending.err = b.sources[shard], v.lost[shard]
		if shard != v.shard && pending.err == nil {
			r.include(shard)
		}
	}
	v.refreshes = append(v.refreshes, r)
	v.batcher.submit(&r.fanout, c.Meter.(table.Staged).Coroutine() != nil)
	return r
}

// refresh reports whether a bitmap is current. If not, the caller reads fields, and meets any failure there.
func (v *view) refresh(c *table.Call, b *bitmap) bool {
	if _, uses := b.users.Load(v.dag); !uses {
		b.users.Store(strings.Clone(v.dag), nil)
	}
	r := v.beginRefresh(c, b)
	if r.deadline.After(c.Meter.(table.Clock).Due()) && !v.batcher.has(&r.fanout, settled) {
		return false // another node began it, which can wait for longer than this one
	}
	v.batcher.await(&r.fanout, settled, waiterOf(c))
	v.mu.Lock()
	decided, current := r.decided, r.current
	v.mu.Unlock()
	if decided {
		return current
	}
	current = v.takeChanges(c, r)
	v.mu.Lock()
	defer v.mu.Unlock()
	r.decided, r.current = true, current
	return current
}

// takeChanges applies the answers of a refresh. Several nodes may do so at once.
func (v *view) takeChanges(c *table.Call, r *refresh) (current bool) {
	b, current := r.bitmap, true
	for shard := range r.reads {
		if shard == v.shard {
			continue
		}
		pending := &r.reads[shard]
		var page filterPage
		err := pending.err
		if err == nil {
			answer := wire.Readers.New(c.Arena).Fork(pending.answer)
			page = readFilterPage(c, answer)
			err = answer.Err()
		} else if v.partial && r.deadline.Before(time.Now()) {
			v.lose(shard, err) // so that its fields are not waited for as long again
		}
		switch {
		case err != nil:
			current = false
		case page.stale:
			current = false
			source := b.sources[shard]
			if pending.from == source || !v.cluster.routes.Load().has(assignment{b.release, shard}, source) {
				v.cluster.bitmaps.drop(b)
			}
		default:
			b.advance(c.IDs, shard, &page)
		}
	}
	return current
}
