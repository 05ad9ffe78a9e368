package vector

import (
	"math/bits"
	"sync/atomic"

	"github.com/trawl/trawl/index/internal/quant"
)

const (
	// Packing costs about as much as so many scans, so a filter that keeps changing loses little by it.
	scansBeforePacking = 16
	mostTiledBytes     = 4 << 20

	// Bounds need enough rows to pay for projecting the query.
	leastBoundedRows = 256
	// They are dropped for tiles if trialScans scans had to measure over one row in looseShare.
	trialScans = 32
	looseShare = 3
)

// Listed is the rows of an index that pass a selective filter. Once they have been scanned often, it also keeps their
// codes side by side, or else projections that bound their distances. It is safe for concurrent use.
type Listed struct {
	rows      []uint32
	tileBytes int // 0 if they are never packed

	scans, trials, measured atomic.Int64
	tiles                   atomic.Pointer[quant.Tiles]
	bounds                  atomic.Pointer[quant.Bounds]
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

// scanPacked offers the nearest rows to s.top, and reports true, if the filter's rows are packed by now.
func (s *search) scanPacked() bool {
	l := s.listed
	if l == nil || l.tileBytes == 0 {
		return false
	}
	l.countScan(s.Index)
	if bounds := l.bounds.Load(); bounds != nil {
		measured := bounds.Offer(&s.pruner, &s.point, &s.query, &s.top)
		s.work.Codes += measured
		l.judgeBounds(s.codes, measured)
		return true
	}
	tiles := l.tiles.Load()
	if tiles != nil {
		s.tileDistances = tiles.Measure(&s.query, s.tileDistances)
		s.work.Codes += len(l.rows)
		s.top.Offer(s.tileDistances, l.rows)
	}
	return tiles != nil
}

// countScan packs the rows when that is due.
func (l *Listed) countScan(x *Index) {
	switch {
	case l.scans.Load() >= scansBeforePacking || l.scans.Add(1) != scansBeforePacking:
	case x.projection != nil && len(l.rows) >= leastBoundedRows:
		l.bounds.Store(x.projection.Bounds(l.rows))
	default:
		l.tiles.Store(x.codes.Tile(l.rows))
	}
}

// judgeBounds counts a scan by the bounds, and drops them if they prove too loose.
func (l *Listed) judgeBounds(codes *quant.Codes, measured int) {
	if l.trials.Load() >= trialScans {
		return
	}
	total := l.measured.Add(int64(measured))
	if l.trials.Add(1) == trialScans && looseShare*total > trialScans*int64(len(l.rows)) {
		l.bounds.Store(nil)
		l.tiles.Store(codes.Tile(l.rows))
	}
}
