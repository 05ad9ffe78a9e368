package ivf

import (
	"math"

	"github.com/trawl/trawl/index/internal/quant"
	"github.com/trawl/trawl/index/internal/rank"
	"github.com/trawl/trawl/internal/base/simd"
)

// A point fits a list if its squared distance from the centroid is at most so many times the median.
const fitting = 3

// Assign returns the list that a new point belongs to, and whether it is like the rows that the lists were made for.
func (l *Lists) Assign(p *Prober, point *quant.Point) (list uint32, fits bool) {
	list, squaredError := p.assigner.assign(l.euclidean, point)
	return list, squaredError <= fitting*l.quantizationError
}

// Opened returns the lists that the last search came to, valid until p is next used.
func (p *Prober) Opened() []rank.Key { return p.route.nearest[:p.route.opened] }

// Around returns the lists that may hold points as near to q as some rows are: half as many again as it takes to come
// to all of those rows. They are valid until p is next used.
func (l *Lists) Around(p *Prober, q *quant.Query, rows []rank.Key) []rank.Key {
	r := &p.route
	r.measureLists(l, q)
	farthest := float32(math.Inf(-1))
	for _, key := range rows {
		farthest = max(farthest, r.distances[l.listOf[key.Row()]])
	}
	count := 1 + simd.CountBelow(r.distances, farthest)
	r.rankLists(l, 4+count+count/2)
	return r.nearest
}
