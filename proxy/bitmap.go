package proxy

import (
	"sync"
	"sync/atomic"
	"weak"

	"github.com/trawl/trawl/engine/node"
	"github.com/trawl/trawl/internal/base/ids"
)

// bitmap is which ids pass a filter on a sharded table, on all shards. A streamed one leaves out this server's
// shard, which each request must see as its own view has it.
type bitmap struct {
	key        string // of the table and the filter
	table      int
	filter     []byte // a Predicate
	release    string
	dictionary weak.Pointer[ids.Dictionary] // whose handles it uses; an old one must not stay in memory for it
	known      ids.Handle                   // the size of that dictionary
	streamed   bool                         // updates may change it
	sources    []*member                    // by shard, the replica that it follows; nil for this server

	used  atomic.Int64 // when, in Unix nanoseconds
	users sync.Map     // the names of the DAGs that have used it, if it is streamed

	mu      sync.RWMutex
	rest    bool     // whether an id with no row passes
	differs []uint64 // the ids that differ from rest: by handle, and from known on by handle in others
	others  ids.Dictionary
	cursors []cursor // by shard
}

// serves reports whether a view's handles are the bitmap's.
func (b *bitmap) serves(v *node.View) bool {
	known := v.IDs()
	return b.release == v.Release() && b.dictionary.Value() == v.Dictionary() && known.Len() >= int(b.known)
}

func (b *bitmap) bytes() int {
	b.mu.RLock()
	defer b.mu.RUnlock()
	others := b.others.Snapshot()
	return 8*cap(b.differs) + others.Bytes()
}

func (b *bitmap) cursorOf(shard int) cursor {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return b.cursors[shard]
}

// test tells which keys pass. own is those that pass by this server's shard alone, or nil if the bitmap has that too.
func (b *bitmap) test(space *ids.Space, own *ids.Set, keys []ids.Handle, pass []bool) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	others, differs := b.others.Snapshot(), ids.Set{Bits: b.differs}
	for i, h := range keys {
		if own != nil && own.Has(h) != b.rest {
			pass[i] = !b.rest
			continue
		}
		held := true
		if h >= b.known {
			h, held = others.Find(space.ID(h))
			h += b.known
		}
		pass[i] = b.rest != (held && differs.Has(h))
	}
}

// advance takes a shard's changes, unless another request has brought later ones.
func (b *bitmap) advance(space *ids.Space, shard int, changes *filterPage) {
	if changes.cursor.changes <= b.cursorOf(shard).changes {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if changes.cursor.changes > b.cursors[shard].changes {
		b.cursors[shard] = changes.cursor
		b.put(space, changes)
	}
}

// put needs the lock, once the bitmap is shared.
func (b *bitmap) put(space *ids.Space, page *filterPage) {
	for i, h := range page.keys {
		differs := page.pass[i] != b.rest
		if h >= b.known {
			others := b.others.Snapshot()
			if _, held := others.Find(space.ID(h)); !held && !differs {
				continue
			}
			h = b.known + b.others.Add(space.ID(h))
		}
		for int(h/64) >= len(b.differs) {
			b.differs = append(b.differs, 0)
		}
		b.differs[h/64] &^= 1 << (h % 64)
		if differs {
			b.differs[h/64] |= 1 << (h % 64)
		}
	}
}
