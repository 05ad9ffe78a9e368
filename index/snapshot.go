package index

import (
	"context"
	"math"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/trawl/trawl/index/internal/bitcache"
	"github.com/trawl/trawl/index/internal/part"
	"github.com/trawl/trawl/index/internal/trie"
	"github.com/trawl/trawl/index/vector"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/pace"
)

// A table should fold once its overlay has both so many bytes, and one for every so many of its files. A fold costs
// in proportion to the table, so all such bounds grow with it.
const foldBytes, foldBytesShare = 64 << 20, 2

// unindexedRow is a vector that no part has indexed. It is void once its slot has changed it again.
type unindexedRow struct {
	slot   uint32
	vector []float32
	coded  vector.Coded // by the index of its part, if that has lists
}

// lineage is a run of snapshots, each made from the one before. They share their growing slices, and cached filters.
type lineage struct {
	serial uint64
	head   atomic.Int64 // the last one's puts
	values changedValues

	// The vectors of unindexed and their codes, which would cost the collector far more one by one.
	vectors arena.Blocks[float32]
	coded   arena.Blocks[uint32]
}

// Snapshot is a table's parts with an overlay of updates. It never changes, and is safe for concurrent use.
// Whatever returns one gives the caller one reference. The ids.Snapshot of a request must be taken after the
// table snapshots that it reads.
type Snapshot struct {
	slotMap
	lifetimes
	schema    *part.ResolvedSchema // that of the files, with the newest partition that updates have reached
	lineage   *lineage
	changes   trie.Map[change] // by slot
	puts      int64            // the changes made so far
	log       []bitcache.Change
	unindexed []unindexedRow
	newTexts  unindexedTexts
	appended  []vector.Appended // the vectors of unindexed, by held part

	// What has happened to rows of the parts. Most streams patch a few fields, and the others are read as ever.
	patched      fieldSet
	patchColumns []patchColumn
	replaced     slotFilter // or deleted
	redated      []int      // the index of each held partition that has lost a row to another

	notFound      []int
	outranked     Outranked
	oldestChanged int64 // no row of the overlay has an earlier time in the field of the ttl

	// In a table with counts.
	ranks         []countRanks // by count, in kv
	newestEvent   int64        // in the overlay
	newestEventID int64        // when the last event with an _id arrived there
	busyBytes     int          // see mostBusyBytes

	dim                    int
	rowCount, entryCount   int64
	changedKeys, heldBytes int64
}

func newSnapshot(b *base) *Snapshot {
	s := &Snapshot{slotMap: slotMap{base: b}, lineage: &lineage{serial: serials.Add(1)}, dim: b.builtDim}
	s.newestEvent, s.oldestChanged = math.MinInt64, math.MaxInt64
	s.schema, s.lifetimes = b.schema, lifetimes{rules: b.schema, counts: b.counting}
	for _, p := range b.parts {
		s.rowCount += int64(p.Rows)
		s.entryCount += int64(p.Entries)
	}
	s.kind.start(s)
	return s
}

// branch starts a new lineage at s, which must not have been shared yet.
func (s *Snapshot) branch() {
	s.lineage = &lineage{serial: serials.Add(1)}
	s.lineage.head.Store(s.puts)
	s.log, s.patchColumns = slices.Clip(s.log), nil
	s.added = slices.Clip(s.added)
	s.addedIndex = newAddedIndex(s.added)
	s.unindexed = slices.Clip(s.unindexed)
	s.newTexts = unindexedTexts{slices.Clip(s.newTexts.slots), slices.Clip(s.newTexts.groups)}
}

// leastLog is how long the log of changes may always grow.
const leastLog = 1 << 15

// shortenLog starts a new lineage, with an empty log, once the log is so long that to build the cached filters
// again is cheap beside it. Only the last snapshot of the old lineage may, as it keeps the growing slices.
func (t kv) shortenLog() {
	if len(t.log) > max(leastLog, int(t.partSlots), len(t.added)/4) {
		t.heldBytes -= int64(len(t.log)) * int64(unsafe.Sizeof(t.log[0]))
		t.lineage, t.log = &lineage{serial: serials.Add(1)}, nil
	}
}

// Stats is the size of a snapshot.
type Stats struct {
	Rows, Entries int64 // as in Part, with updates counted
	Dim           int
	FileBytes     int64
	WarmBytes     int64 // of the arrays that a memory table builds beside its files
	ChangedKeys   int64 // keys in the overlay of updates
	OverlayBytes  int64
	ShouldFold    bool // the overlay has begun to cost more than a fold would
}

// Stats returns the size of the snapshot.
func (s *Snapshot) Stats() Stats {
	tooLarge := s.heldBytes > max(foldBytes, s.fileBytes/foldBytesShare)
	return Stats{
		Rows: s.rowCount, Entries: s.entryCount, Dim: s.dim,
		FileBytes: s.fileBytes, WarmBytes: s.memory.Bytes + s.packedBytes,
		ChangedKeys: s.changedKeys, OverlayBytes: s.heldBytes + s.patchColumnBytes(),
		ShouldFold: tooLarge || dense{s}.hasLongSegment() || s.unindexedRows() > s.kind.mostUnindexed(s.schema, s.rowCount),
	}
}

// unindexedRows counts the vectors and texts that no part has indexed, void ones too.
func (s *Snapshot) unindexedRows() int64 { return int64(len(s.unindexed) + len(s.newTexts.slots)) }

// MarkHandles sets the bit of each handle that the table uses, as far as used reaches.
func (s *Snapshot) MarkHandles(ctx context.Context, used []uint64) {
	marked := 0
	mark := func(handles []ids.Handle) {
		for _, h := range handles {
			if int(h/64) < len(used) {
				used[h/64] |= 1 << (h % 64)
			}
			if marked++; marked%copyBatch == 0 {
				_ = pace.Step(ctx) // a count that stopped would be too low
			}
		}
	}
	if !s.disk {
		for _, p := range s.parts {
			mark(s.handlesOf(p))
		}
	}
	for i := range s.lists {
		for row := range uint32(s.parts[i].Rows) {
			values, _ := s.lists[i].at(s.parts[i].Lists().Starts.Span(row))
			mark(values)
		}
	}
	mark(s.added)
	for _, c := range s.changes.All {
		var flat flatList
		c.readList(&flat)
		mark(flat.values)
		if long := c.box().long; long != nil {
			var all list
			long.load(&all, long.entries)
			mark(all.values)
		}
	}
}

// Rewarm returns the same contents under the handles of another dictionary.
func (s *Snapshot) Rewarm(ctx context.Context, d *ids.Dictionary) (*Snapshot, error) {
	b, err := newBase(ctx, s.files, d, nil, nil)
	if err != nil {
		return nil, err
	}
	known := s.dictionary.Snapshot()
	translate := func(old []ids.Handle) []ids.Handle {
		handles := make([]ids.Handle, len(old))
		for i, h := range old {
			handles[i] = d.Add(known.ID(h))
		}
		return handles
	}
	next := *s
	next.base = b
	next.added = translate(s.added)
	next.log = nil
	next.branch()
	changes := s.changes.Edit()
	for slot, c := range s.changes.All {
		if c.is(hasList) || c.box().long != nil {
			changes.Set(slot, c.rewarmed(b, translate))
		}
	}
	next.changes = changes.Map
	return &next, nil
}
