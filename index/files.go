package index

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/trawl/trawl/index/internal/bitcache"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/ids"
)

const (
	noSlot    = math.MaxUint32
	mostSlots = math.MaxInt32
)

// files is the mapped parts of a table. It knows nothing of handles, so it outlasts a change of dictionary.
type files struct {
	*rules
	disk  bool
	cache *bitcache.Cache
	bases atomic.Int32 // that use it

	parts     []*part  // by ascending number
	byNumber  []*part  // nil for those not held
	placeOf   []uint16 // of the part that has each 64 slots
	partSlots uint32   // the slots that the parts take
	wordCuts  []int    // where each part starts in a bitset of slots, and where the last ends
	builtDim  int
	fileBytes int64
}

func openFiles(ctx context.Context, o OpenOptions) (*files, error) {
	r, err := newRules(o.Schema, o.Parts)
	if err != nil {
		return nil, err
	}
	f := &files{rules: r, disk: o.Disk, builtDim: r.Dim, parts: make([]*part, len(o.Files))}
	if o.Cache == nil {
		o.Cache = NewCache(CacheOptions{})
	}
	f.cache = o.Cache.bitsets
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(workers(0))
	for i, info := range o.Files {
		group.Go(func() (err error) {
			f.parts[i], err = openPart(ctx, r, info)
			return err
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

// layOut gives the parts their slots.
func (f *files) layOut() error {
	slices.SortFunc(f.parts, func(a, b *part) int { return a.info.Number - b.info.Number })
	f.byNumber, f.wordCuts = make([]*part, f.partCount), []int{0}
	for i, p := range f.parts {
		number := p.info.Number
		if number < 0 || number >= f.partCount || f.byNumber[number] != nil {
			return fmt.Errorf("part %d is given twice, or is not among the table's %d", number, f.partCount)
		}
		if f.builtDim = cmp.Or(f.builtDim, p.dim); p.rows > 0 && p.dim != f.builtDim {
			return fmt.Errorf("%s: its vectors have %d numbers, and the table's %d", p.info.Path, p.dim, f.builtDim)
		}
		f.byNumber[number], p.place, p.first = p, i, f.partSlots
		f.placeOf = append(f.placeOf, slices.Repeat([]uint16{uint16(i)}, wordsFor(p.rows))...)
		if 64*len(f.placeOf) > mostSlots {
			return fault.New(fault.TooLarge, "a table is past the limit of %d keys on one node; add shards", mostSlots)
		}
		f.partSlots, f.wordCuts = uint32(64*len(f.placeOf)), append(f.wordCuts, len(f.placeOf))
		f.fileBytes += p.file.Size()
	}
	return nil
}

func (f *files) close() {
	for _, p := range f.parts {
		if p != nil {
			p.file.Close()
		}
	}
}

// partOf takes a slot below partSlots.
func (f *files) partOf(slot uint32) *part { return f.parts[f.placeOf[slot/64]] }

// home returns the part that a key belongs to, or nil if it is not held here.
func (f *files) home(key string) *part { return f.byNumber[ids.Part(key, f.partCount)] }

// probe finds a key through the hash indexes.
func (f *files) probe(key string) uint32 {
	hash, count := ids.Hash(key), int64(f.partCount)
	if p := f.byNumber[(hash%count+count)%count]; p != nil {
		return p.probe(key, keyHash(hash))
	}
	return noSlot
}
