package index

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"os"
	"slices"
	"sync/atomic"
	"weak"

	"golang.org/x/sync/errgroup"

	"github.com/trawl/trawl/index/internal/bitcache"
	"github.com/trawl/trawl/index/internal/part"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/table"
)

const (
	noSlot    = math.MaxUint32
	mostSlots = math.MaxInt32
)

// heldPart is a part of an open table.
type heldPart struct {
	part.Part
	index int    // among the held parts
	first uint32 // the slot of its first row

	// In a table by date.
	partition  int // table.NoPartition for a part's own file
	span       span
	partitions []*heldPart // of a part's own file, oldest first
}

// findFiles fails if the part's file or base has gone, as a checkpoint's may while it is mapped.
func (p *heldPart) findFiles() error {
	_, err := os.Stat(p.Info.Path)
	if err == nil && p.Info.Base != nil {
		_, err = os.Stat(p.Info.Base.Path)
	}
	return err
}

// bitsOf returns this part's share of a bitset of slots.
func (p *heldPart) bitsOf(slots []uint64) []uint64 { return slots[p.first/64:][:wordsFor(p.Rows)] }

func wordsFor(bits int) int { return (bits + 63) / 64 }

// files is the mapped parts of a table. It knows nothing of handles, so it outlasts a change of dictionary.
type files struct {
	kind   kind
	schema *part.ResolvedSchema
	where  func(*table.Row, int64) bool
	disk   bool
	cache  *bitcache.Cache
	bases  atomic.Int32 // that use it
	folded atomic.Bool  // so others of about their size will follow them

	counting *counting // nil for a table with no counts

	// The reader of the last batch, until the collector takes it. A table has one writer, but it moves between cores,
	// and a sync.Pool would keep megabytes for it on each.
	idleEvents atomic.Pointer[weak.Pointer[eventReader]]

	warmsPartitions bool // those that are hot

	parts     []*heldPart // by ascending number
	byNumber  []*heldPart // nil for those not held
	partIndex []uint16    // of the part that has each 64 slots
	partSlots uint32      // the slots that the parts take
	wordCuts  []int       // where each part starts in a bitset of slots, and where the last ends
	builtDim  int
	fileBytes int64

	packedBytes int64 // of the rows that a memory table packs
}

func openFiles(ctx context.Context, o OpenOptions) (*files, error) {
	k, r, err := resolve(o.Schema, o.Parts)
	if err != nil {
		return nil, err
	}
	f := &files{kind: k, schema: r, disk: o.Disk, builtDim: r.Dim, parts: make([]*heldPart, len(o.Files))}
	f.counting = newCounting(o.Schema)
	if o.Cache == nil {
		o.Cache = NewCache(CacheOptions{})
	}
	f.cache = o.Cache.bitsets
	f.openPartitions(o)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(workers(0))
	for i, info := range o.Files {
		group.Go(func() error {
			p, err := part.Open(ctx, r, info)
			if err != nil {
				return err
			}
			f.parts[i] = &heldPart{Part: *p, partition: table.NoPartition}
			if f.disk || r.ManyPerKey { // the fields of a list lie together as they are
				return nil
			}
			return f.parts[i].PackRows(ctx)
		})
	}
	if err = group.Wait(); err == nil {
		err = f.layOut()
	}
	if err != nil {
		f.close()
		return nil, err
	}
	return f, nil
}

var errTooManyKeys = fault.New(fault.TooLarge, "a table is past the limit of %d keys on one node; add shards", mostSlots)

// layOut gives the parts their slots.
func (f *files) layOut() error {
	slices.SortFunc(f.parts, func(a, b *heldPart) int { return table.CompareFiles(a.Info, b.Info) })
	f.byNumber, f.wordCuts = make([]*heldPart, f.schema.PartCount), []int{0}
	for i, p := range f.parts {
		number := p.Info.Number
		if number < 0 || number >= f.schema.PartCount || f.byNumber[number] != nil && p.Info.Partition == "" {
			return fmt.Errorf("part %d is given twice, or is not among the table's %d", number, f.schema.PartCount)
		}
		f.builtDim = cmp.Or(f.builtDim, p.Dim)
		if p.Rows > 0 && p.Dim != f.builtDim {
			return fmt.Errorf("%s: its vectors have %d numbers, and the table's %d", p.Info.Path, p.Dim, f.builtDim)
		}
		if p.Info.Partition == "" {
			f.byNumber[number] = p
		} else if err := f.addPartition(p); err != nil {
			return err
		}
		p.index = i
		p.first = f.partSlots
		if 64*(len(f.partIndex)+wordsFor(p.Rows)) > mostSlots {
			return errTooManyKeys
		}
		f.partIndex = append(f.partIndex, slices.Repeat([]uint16{uint16(i)}, wordsFor(p.Rows))...)
		f.partSlots = uint32(64 * len(f.partIndex))
		f.wordCuts = append(f.wordCuts, len(f.partIndex))
		f.fileBytes += p.File.TotalSize()
		f.packedBytes += p.Packed.Bytes
	}
	return nil
}

func (f *files) close() {
	for _, p := range f.parts {
		if p == nil {
			continue
		}
		if f.folded.Load() {
			p.Packed.Recycle()
		}
		p.Close()
	}
}

// partOf takes a slot below partSlots.
func (f *files) partOf(slot uint32) *heldPart {
	if len(f.parts) == 1 {
		return f.parts[0] // which spares a cache miss
	}
	return f.parts[f.partIndex[slot/64]]
}

// partOfKey returns the part that a key belongs to, or nil if it is not held here.
func (f *files) partOfKey(key string) *heldPart { return f.byNumber[ids.Part(key, f.schema.PartCount)] }

// probe finds a key through the hash indexes.
func (f *files) probe(key string) uint32 {
	hash, count := ids.Hash(key), int64(f.schema.PartCount)
	if p := f.byNumber[(hash%count+count)%count]; p != nil {
		if row, ok := p.Find(key, hash); ok {
			return p.first + row
		}
		return p.probePartitions(key, hash)
	}
	return noSlot
}
