package expr

import (
	"math"

	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/simd"
	"github.com/trawl/trawl/internal/base/value"
)

// earthRadius is the mean radius, in km.
const earthRadius = 6371.0088

func (e *evaluator) distance(n *node) value.Column {
	var degrees [4][]float64
	rows := 1
	for i, arg := range n.args {
		degrees[i] = e.floats(arg)
		rows = max(rows, len(degrees[i]))
	}
	out := arena.Dirty[float64](e.arena, rows)
	for row := range out {
		at := func(i int) float64 { return degrees[i][row&simd.IndexMask(degrees[i])] }
		out[row] = haversine(at(0), at(1), at(2), at(3))
	}
	return floatColumn(out)
}

// haversine is the great-circle distance, or NaN if a point is not on the globe.
func haversine(lat1, lon1, lat2, lon2 float64) float64 {
	if !(max(math.Abs(lat1), math.Abs(lat2)) <= 90 && max(math.Abs(lon1), math.Abs(lon2)) <= 360) {
		return math.NaN()
	}
	const radians = math.Pi / 180
	north := math.Sin((lat2 - lat1) * radians / 2)
	east := math.Sin((lon2 - lon1) * radians / 2)
	h := float64(north*north) + float64(math.Cos(lat1*radians)*math.Cos(lat2*radians)*east*east)
	return 2 * earthRadius * math.Asin(math.Sqrt(min(h, 1)))
}
