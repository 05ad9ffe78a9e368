//go:build !amd64 && !arm64

package simd

func detect() level { return portable }

func dot(a, b []float32) float64 { return dotGo(a, b) }

func dotNorm(a, b []float32) (ab, bb float64) { return dotGo(a, b), dotGo(b, b) }

func squaredDistance(a, b []float32) float64 { return squaredDistanceGo(a, b) }

func codeDistances(q *CodeQuery, records []byte, rows []uint32, out []float32) {
	codeDistancesGo(q, records, rows, out)
}

func tileDistances(q *CodeQuery, codes []int8, tiles []byte, out []float32) {
	tileDistancesGo(q, codes, tiles, out)
}

func prefetch(*byte, int) {}

func scanBlocks(q *BlockQuery, blocks []byte, visits []Visit, steps int, bound float32, distances []float32, slots []uint32) int {
	return scanBlocksGo(q, blocks, visits[:steps], bound, distances, slots)
}

// With no assembly, whole leaves nothing to these.
var (
	valueRange func([]float32) (least, most float32)
	countBelow func([]float32, float32) int
)
