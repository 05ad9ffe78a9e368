package index

import (
	"cmp"
	"context"
	"fmt"

	"github.com/trawl/trawl/index/internal/bitcache"
	"github.com/trawl/trawl/index/internal/part"
	"github.com/trawl/trawl/index/internal/partfile"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/table"
)

const (
	defaultCacheBytes = 256 << 20
	defaultBuildBytes = 256 << 20
)

// AppendRow encodes a row, less its key, for its way to a builder in another process of the same program.
func AppendRow(dst []byte, s *table.Schema, row *table.Row) []byte {
	return part.AppendRow(dst, s, kindOf(s.Kind).layout(), row)
}

// ReadRow undoes AppendRow, and trusts that the bytes are intact. The row borrows from them and from the arena.
func ReadRow(record []byte, s *table.Schema, a *arena.Arena, row *table.Row) {
	d := part.NewDecoder(record, a)
	d.Row(s, kindOf(s.Kind).layout(), s.Dim, row)
}

// OpenOptions describes the parts to serve.
type OpenOptions struct {
	Schema     *table.Schema
	Parts      int          // of the whole table
	Files      []table.Part // those held here, each with its Path; none gives an empty table that cannot fold
	Times      table.Times  // of the parts that other shards hold
	Disk       bool
	Dictionary *ids.Dictionary
	Numbers    *Numbers     // may be nil
	Cache      *FilterCache // nil makes one for this table

	// Folded, unless nil, is the fold whose parts Files are. Their lists then take the handles of the snapshot that was
	// folded, which must not be released before Open returns.
	Folded *Built

	// Where, unless nil, tells whether a row or entry may stay as an update has left it, at the update's time.
	Where func(row *table.Row, now int64) bool
}

// Open checks and maps some parts of a table, and warms them unless it is a disk table.
func Open(ctx context.Context, o OpenOptions) (*Snapshot, error) {
	f, err := openFiles(ctx, o)
	if err != nil {
		return nil, err
	}
	f.where = o.Where
	var origin *listOrigin
	if o.Folded != nil {
		origin = o.Folded.origin
	}
	b, err := newBase(ctx, f, o.Dictionary, origin, o.Numbers)
	if err != nil {
		return nil, err
	}
	s := newSnapshot(b)
	s.times = table.TimesOf(o.Schema, o.Files)
	s.addTimes(o.Times)
	return s, nil
}

// Verify checks every byte of a part's file against its description.
func Verify(ctx context.Context, p table.Part) error {
	size, checksum, err := partfile.Checksum(ctx, p.Path)
	switch {
	case err != nil:
		return err
	case size != p.Bytes:
		err = partfile.Damaged("it has %d bytes, not %d", size, p.Bytes)
	case checksum != p.Checksum:
		err = partfile.Damaged("its checksum is %s, not %s", checksum, p.Checksum)
	default:
		return nil
	}
	return fmt.Errorf("%s: %w", p.Path, err)
}

// CacheOptions sizes the cache of filter bitsets.
type CacheOptions struct {
	Bytes int64 // 0 is 256 MiB
}

// FilterCache keeps the results of filters for all the tables of a node.
type FilterCache struct{ bitsets *bitcache.Cache }

// NewCache makes the filter cache that the tables of a node share.
func NewCache(o CacheOptions) *FilterCache {
	return &FilterCache{bitcache.New(cmp.Or(o.Bytes, defaultCacheBytes))}
}

// Bytes is how much the cache holds now.
func (c *FilterCache) Bytes() int64 { return c.bitsets.Bytes() }
