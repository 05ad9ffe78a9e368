//go:build !amd64

package simd

func detect() level { return portable }

func dot(a, b []float32) float64 { return dotGo(a, b) }

func dotNorm(a, b []float32) (ab, bb float64) { return dotGo(a, b), dotGo(b, b) }

func squaredDistance(a, b []float32) float64 { return squaredDistanceGo(a, b) }

func codeDistances(q *CodeQuery, records []byte, rows []uint32, out []float32) {
	codeDistancesGo(q, records, rows, out)
}

func prefetch(*byte, int) {}

func fillTables(query, words []float32, span int, scale float32, tables []byte) {
	fillTablesGo(query, words, span, scale, tables)
}

func scanBlocks(q *BlockQuery, blocks []byte, visits []Visit, bound float32, out []float32, masks []uint32) {
	scanBlocksGo(q, blocks, visits, bound, out, masks)
}
