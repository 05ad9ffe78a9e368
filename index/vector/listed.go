package vector

import (
	"math/bits"
	"sync/atomic"

	"github.com/trawl/trawl/index/internal/quant"
)

const (
	// scansBeforeTiling is many times what tiling costs, so a filter that keeps changing loses little by it.
	scansBeforeTiling = 32
	mostTiledBytes    = 4 << 20
)

// Listed is the rows of an index that pass a selective filter. Once they have been scanned often, it also keeps their
// codes side by side. It is safe for concurrent use.
type Listed struct {
	rows      []uint32
	tileBytes int // 0 if they are never tiled
	scans     atomic.Int64
	tiles     atomic.Pointer[quant.Tiles]
}

// List lists the count rows of a bitset. It returns nil if that would take more memory than the bits.
func (x *Index) List(allow []uint64, count int) *Listed {
	if count > 2*len(allow) {
		return nil
	}
	l := &Listed{rows: make([]uint32, 0, count)}
	for i, word := range allow {
		for ; word != 0; word &= word - 1 {
			l.rows = append(l.rows, uint32(64*i+bits.TrailingZeros64(word)))
		}
	}
	if x.codes != nil && count > minScanRows && x.codes.TileBytes(count) <= mostTiledBytes {
		l.tileBytes = x.codes.TileBytes(count)
	}
	return l
}

// Bytes returns the most memory that l will take. l may be nil.
func (l *Listed) Bytes() int {
	if l == nil {
		return 0
	}
	return 4*cap(l.rows) + l.tileBytes
}

// tiled counts a scan, and returns the tiles if there are any yet. l may be nil.
func (l *Listed) tiled(codes *quant.Codes) *quant.Tiles {
	if l == nil || l.tileBytes == 0 {
		return nil
	}
	if l.tiles.Load() == nil && l.scans.Add(1) == scansBeforeTiling {
		l.tiles.Store(codes.Tile(l.rows))
	}
	return l.tiles.Load()
}
