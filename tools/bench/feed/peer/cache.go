package peer

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

const (
	refreshEvery = time.Second
	rowsPerRead  = 1000
)

// Cache holds the stock, the popular list and every item's row in the service's own memory.
//
// Once a second it reads the first two again, and those rows that Redis says have changed: reading them all would take
// much of a core. A request does the refresh, so that only a service that is being called pays for it.
type Cache struct {
	common atomic.Pointer[common]

	refreshing    sync.Mutex // guards what follows
	due           time.Time
	data, changes *conn

	// The rows are indexed by id and hold no pointer, so a request reads one cache line for each, and the garbage
	// collector none.
	reading sync.RWMutex
	fields  []fields
	titles  []span
	text    []byte
}

type span struct{ start, end uint32 }

// Cache loads the rows of the items from 1 to last, and asks Redis to report changes to them.
func (r *Redis) Cache(last int) (*Cache, error) {
	data, err := dial(r.address)
	if err != nil {
		return nil, err
	}
	changes, err := dial(r.address)
	if err != nil {
		data.Close()
		return nil, err
	}
	c := &Cache{data: data, changes: changes, fields: make([]fields, last+1), titles: make([]span, last+1)}
	c.track()
	ids := make([]uint32, last)
	for i := range ids {
		ids[i] = uint32(i + 1)
	}
	if err := cmp.Or(c.load(ids), c.refresh()); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Close ends the cache's connections.
func (c *Cache) Close() {
	c.data.Close()
	c.changes.Close()
}

// track has Redis publish the keys of changed rows to the connection changes.
func (c *Cache) track() {
	c.changes.command("CLIENT", "ID")
	id := c.changes.number()
	c.changes.command("SUBSCRIBE", "__redis__:invalidate")
	c.changes.number()
	c.changes.bulk()
	c.changes.bulk()
	c.changes.number()
	c.data.command("CLIENT", "TRACKING", "ON", "REDIRECT", strconv.Itoa(id), "BCAST", "PREFIX", string(itemKey))
	c.data.number()
}

func (c *Cache) refreshIfDue() error {
	if !c.refreshing.TryLock() {
		return nil
	}
	defer c.refreshing.Unlock()
	if time.Now().Before(c.due) {
		return nil
	}
	return c.refresh()
}

func (c *Cache) refresh() error {
	c.due = time.Now().Add(refreshEvery)
	c.data.reset()
	c.data.begin("MGET", 2)
	c.data.key(popularKey, 0)
	c.data.key(stockKey, 0)
	c.data.flush()
	c.data.number()
	fresh := &common{popular: bytes.Clone(c.data.bulk()), stock: bytes.Clone(c.data.bulk())}
	changed := c.changed()
	if err := cmp.Or(c.changes.err, c.load(changed)); err != nil {
		return err
	}
	c.common.Store(fresh)
	return nil
}

// changed returns the items whose rows have changed since it was last called. The reply to a PING ends the messages.
func (c *Cache) changed() (ids []uint32) {
	c.changes.reset()
	c.changes.command("PING")
	for c.changes.number(); string(c.changes.bulk()) == "message"; c.changes.number() {
		c.changes.bulk()
		for range c.changes.number() {
			if key := c.changes.bulk(); key != nil {
				ids = append(ids, le.Uint32(key[1:]))
			}
		}
	}
	c.changes.bulk()
	slices.Sort(ids)
	return slices.Compact(ids)
}

func (c *Cache) load(ids []uint32) error {
	rows := make([]row, 0, min(len(ids), rowsPerRead))
	for some := range slices.Chunk(ids, rowsPerRead) {
		c.data.reset()
		c.data.begin("MGET", len(some))
		for _, id := range some {
			c.data.key(itemKey, id)
		}
		c.data.flush()
		c.data.number()
		rows = rows[:0]
		for _, id := range some {
			r := c.data.bulk()
			if r == nil || int(id) >= len(c.fields) {
				return cmp.Or(c.data.err, errors.New("items have come or gone, which the workload's never do"))
			}
			rows = append(rows, r)
		}
		c.put(some, rows)
	}
	return c.data.err
}

func (c *Cache) put(ids []uint32, rows []row) {
	c.reading.Lock()
	defer c.reading.Unlock()
	for i, id := range ids {
		c.fields[id] = rows[i].fields()
		if title := rows[i][titleAt:]; !bytes.Equal(title, c.title(id)) {
			c.titles[id] = span{uint32(len(c.text)), uint32(len(c.text) + len(title))}
			c.text = append(c.text, title...)
		}
	}
}

// gather does nothing but copy, so that its cache misses overlap.
func (c *Cache) gather(dst []fields, candidates []candidate) []fields {
	for _, candidate := range candidates {
		dst = append(dst, c.fields[candidate.id])
	}
	return dst
}

func (c *Cache) title(id uint32) []byte { return c.text[c.titles[id].start:c.titles[id].end] }
