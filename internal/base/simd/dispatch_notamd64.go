//go:build !amd64

package simd

func fillTables(query, words []float32, span int, scale float32, tables []byte) {
	fillTablesGo(query, words, span, scale, tables)
}

// Without AVX2, whole leaves nothing to these.
var (
	laneMinima func([]float32, *[MinimaLanes]float32)
	keepBelow  func([]float32, []uint32, float32, []float32, []uint32) int
	setBits    func([]uint64, uint32, []uint32, int) (count, read int)
	shift      func([]float32, float64, []float64, float64, float64, []float32)
	round      func([]float32, float32, int32, []byte) (sum, squares int32)
)
