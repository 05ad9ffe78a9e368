package ivf

import (
	"math"
	"math/bits"
	"slices"

	"github.com/trawl/trawl/index/internal/quant"
	"github.com/trawl/trawl/index/internal/rank"
	"github.com/trawl/trawl/internal/base/bit"
	"github.com/trawl/trawl/internal/base/simd"
)

// optimism is how many standard deviations a list's best rows are taken to lie from its centroid.
const optimism = 2

// route is the blocks that a search visits. It grows a list at a time, nearest first, so that the bound tightens early.
type route struct {
	allow     []uint64
	distances []float32 // of every list, less its spread
	top       rank.Top
	nearest   []rank.Key // the lists ranked so far: more than are opened, unless there are no more
	visits    []simd.Visit

	opened      int // lists
	lists, rows int // those of them that have an allowed row, and how many such rows
}

// begin starts a route that is likely to take so many lists.
func (r *route) begin(l *Lists, q *quant.Query, allow []uint64, likely int) {
	r.allow, r.visits = allow, r.visits[:0]
	r.opened, r.lists, r.rows = 0, 0, 0
	r.measureLists(l, q)
	r.rankLists(l, likely+1)
}

func (r *route) measureLists(l *Lists, q *quant.Query) {
	r.distances = l.probes.Measure(q, r.distances)
	for list, spread := range l.spreads {
		r.distances[list] -= spread
	}
}

func (r *route) rankLists(l *Lists, n int) {
	r.top.Reset(min(n, l.count()))
	r.top.Offer(r.distances, l.everyList)
	r.nearest = r.top.Keys()
}

// openNext adds the next list's blocks that have an allowed row.
func (r *route) openNext(l *Lists, q *quant.Query) {
	key, before := r.nearest[r.opened], r.rows
	base := l.baseOf(q, key)
	if r.allow != nil && r.opened+1 < len(r.nearest) {
		next, _ := l.members(int(r.nearest[r.opened+1].Row()))
		simd.Prefetch(next)
	}
	rows, slot := l.members(int(key.Row()))
	if r.allow == nil {
		r.addEveryBlock(uint32(slot/simd.BlockRows), len(rows), base)
	} else {
		r.addAllowedBlocks(uint32(slot/simd.BlockRows), rows, base)
	}
	if r.rows > before {
		r.lists++
	}
	r.opened++
	if r.opened == len(r.nearest) && r.opened < l.count() {
		r.rankLists(l, 4*r.opened)
	}
}

// baseOf returns what a ranked list's centroid adds to the distance of each of its rows.
func (l *Lists) baseOf(q *quant.Query, list rank.Key) float32 {
	base := list.Distance() - l.probes.WideTerm(q, list.Row()) // blocks have the rows' own wide dimensions
	if l.spreads != nil {
		base += l.spreads[list.Row()]
	}
	return base
}

func (r *route) addEveryBlock(first uint32, rows int, base float32) {
	done, blocks := len(r.visits), (rows+simd.BlockRows-1)/simd.BlockRows
	r.visits = slices.Grow(r.visits, blocks)[:done+blocks]
	added := r.visits[done:]
	for i := range added {
		added[i].Block = first + uint32(i)
		added[i].Base = base
		added[i].Occupied = math.MaxUint32
	}
	if blocks > 0 {
		added[blocks-1].Occupied >>= blocks*simd.BlockRows - rows
	}
	r.rows += rows
}

func (r *route) addAllowedBlocks(block uint32, rows []uint32, base float32) {
	for some := range slices.Chunk(rows, simd.BlockRows) {
		if lanes := allowedLanes(r.allow, some); lanes != 0 {
			r.visits = append(r.visits, simd.Visit{Block: block, Base: base, Occupied: lanes})
			r.rows += bits.OnesCount32(lanes)
		}
		block++
	}
}

// allowedLanes returns a bit for each of a block's rows, set if it is allowed.
func allowedLanes(allow []uint64, rows []uint32) (lanes uint32) {
	for _, row := range rows {
		var word uint64
		if at := int(row / 64); at < len(allow) {
			word = allow[at]
		}
		lanes = 2*lanes + uint32(bit.Of(word&(1<<(row%64)) != 0))
	}
	return bits.Reverse32(lanes) >> (simd.BlockRows - len(rows))
}

// measureSpreads sets, for dot products, how much nearer than its centroid a list's best rows are likely to be. A list
// of long, scattered rows holds more winners than a tight one with the same centroid. It goes by each first block.
func (l *Lists) measureSpreads() {
	if !l.space.Product {
		return
	}
	l.spreads = make([]float32, l.count())
	for list, size := range l.sizes {
		if size == 0 {
			continue
		}
		scales := simd.Column(l.block(int(l.first[list])), l.book.subspaces, simd.ScaleColumn)
		lengths := scales[:min(size, simd.BlockRows)]
		variance := simd.Dot(lengths, lengths) / float64(len(lengths)*l.space.Dim) // along a query, which has length 1
		l.spreads[list] = float32(optimism * math.Sqrt(variance))
	}
}
