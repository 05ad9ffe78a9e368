package index

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"os"
	"runtime/debug"
	"slices"

	"github.com/trawl/trawl/index/internal/part"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

// nextFile is what a fold is to make of one file of a part.
type nextFile struct {
	old      *heldPart // nil for a new partition
	incoming []keyed   // from other files, and from updates
	changed  bool
}

// partitionFold folds one part of a table by date.
type partitionFold struct {
	*iterator
	out        *output
	number     int
	refresh    bool
	expiry     part.Expiry
	next       map[int]*nextFile // by partition
	tombstones []part.KeyedTombstone
}

func foldPartitioned(ctx context.Context, s *Snapshot, o FoldOptions) (*Built, error) {
	var numbers []int
	for _, p := range s.parts {
		if !p.isPartition() {
			numbers = append(numbers, p.Info.Number)
		}
	}
	expiry := part.Expiry{Field: -1}
	if !o.Now.IsZero() {
		expiry = s.schema.ExpiryAsOf(o.Now.UnixMicro())
	}
	changes, out := newIterator(s).changesByPart(), newOutput(s.schema, o.Output, s.dim, s.entryCount)
	return out.runPartitioned(ctx, numbers, func(ctx context.Context, number int) (_ []table.Part, err error) {
		defer fault.CatchMapped(&err, debug.SetPanicOnFault(true))
		f := partitionFold{
			iterator: newIterator(s), out: out, number: number, refresh: o.RefreshWords, expiry: expiry,
			next: map[int]*nextFile{},
		}
		own := s.byNumber[number]
		for _, p := range append([]*heldPart{own}, own.partitions...) {
			f.plan(p, &changes[p.index])
		}
		return f.writeAll(ctx)
	})
}

func (f *partitionFold) file(partition int) *nextFile {
	if f.next[partition] == nil {
		f.next[partition] = new(nextFile)
	}
	return f.next[partition]
}

// fileOf returns where a slot's row belongs, and false if it has none.
func (f *partitionFold) fileOf(slot uint32) (int, bool) {
	r := f.rowAt(slot)
	return f.schema.FileOf(r.field(nil, f.schema.DateField)), r.exists()
}

// plan finds whether a file changes, and where its rows go that no longer belong in it.
func (f *partitionFold) plan(p *heldPart, changes *partChanges) {
	next := f.file(p.partition)
	next.old = p
	move := func(k keyed, to int) {
		f.file(to).incoming = append(f.file(to).incoming, k)
		f.file(to).changed = true
	}
	if changes.any || !f.schema.HasFile(p.partition) {
		for slot := p.first; slot < p.first+uint32(p.Rows); slot++ {
			if to, exists := f.fileOf(slot); exists && to != p.partition {
				move(f.keyedSlot(slot), to)
				next.changed = true
			}
		}
	}
	for _, k := range changes.added {
		if to, exists := f.fileOf(k.slot); exists {
			move(k, to)
		}
	}
	if len(changes.tombstones) > 0 {
		f.tombstones = append(f.tombstones, changes.tombstones...)
		f.file(table.NoPartition).changed = true
	}
	_, lost := os.Stat(p.Info.Path) // a checkpoint may be removed while it is mapped
	recounts := f.refresh && slices.ContainsFunc(p.Texts, func(t part.TextIndex) bool { return t.Carried() })
	next.changed = next.changed || changes.any || lost != nil || recounts || f.hasExpired(p)
}

// hasExpired spares the partitions that are too new for that from being read.
func (f *partitionFold) hasExpired(p *heldPart) bool {
	if p.isPartition() && f.expiry.Field == f.schema.DateField && !f.expiry.Passed(value.OfTime(p.span.first)) {
		return false
	}
	return p.HasExpired(f.expiry)
}

func (f *partitionFold) writeAll(ctx context.Context) (files []table.Part, err error) {
	for _, partition := range slices.Sorted(maps.Keys(f.next)) {
		next := f.next[partition]
		if !next.changed {
			f.out.reportWritten(int64(next.old.Entries))
			files = append(files, next.old.Info)
			continue
		}
		file, err := f.write(ctx, partition, next)
		if err != nil {
			return nil, err
		}
		if partition == table.NoPartition || file.Rows > 0 || hasWords(file) {
			files = append(files, file)
		} else if err := os.Remove(file.Path); err != nil {
			return nil, err
		}
	}
	files[0].Newest = f.schema.Partition.Name(f.schema.Newest)
	files[0].Earlier = f.schema.Partition.Earlier(f.schema.Timeline, f.out.Now)
	return files, nil
}

// hasWords reports whether a file counts towards BM25. An emptied one does until the next snapshot or build.
func hasWords(file table.Part) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(file.Words)), func(t table.WordTotals) bool { return t.Rows > 0 })
}

func (f *partitionFold) write(ctx context.Context, partition int, next *nextFile) (table.Part, error) {
	options := f.out.writerOptions(f.number)
	options.Partition = f.schema.Partition.Name(partition)
	options.Expiry, options.CarryWords = f.expiry, !f.refresh
	if old := next.old; old != nil {
		if err := old.File.Recheck(ctx); err != nil {
			return table.Part{}, fmt.Errorf("%s: %w", old.Info.Path, err)
		}
		options.Old = &old.Part
	}
	if partition == table.NoPartition {
		options.Tombstones = f.appendUnchangedTombstones(f.tombstones, next.old)
	}
	w := part.NewWriter(ctx, f.schema, options)
	defer w.Close()
	for k := range f.merged(partition, next) {
		w.Add(f.read(k))
		if err := w.Advance(1); err != nil {
			return table.Part{}, err
		}
	}
	return f.out.finish(w, 0, 0)
}

// merged yields the rows that stay in a file and those that come to it, in the order of keys.
func (f *partitionFold) merged(partition int, next *nextFile) iter.Seq[keyed] {
	return func(yield func(keyed) bool) {
		incoming := next.incoming
		slices.SortFunc(incoming, func(a, b keyed) int { return ids.Compare(a.key, b.key) })
		for row := 0; next.old != nil && row < next.old.Rows; row++ {
			k := f.keyedSlot(next.old.first + uint32(row))
			if to, exists := f.fileOf(k.slot); !exists || to != partition {
				continue
			}
			for ; len(incoming) > 0 && ids.Compare(incoming[0].key, k.key) < 0; incoming = incoming[1:] {
				if !yield(incoming[0]) {
					return
				}
			}
			if !yield(k) {
				return
			}
		}
		slices.Values(incoming)(yield)
	}
}
