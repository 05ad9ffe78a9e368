package simd

import "golang.org/x/sys/cpu"

// These switch on the level, rather than call through variables, so that their arguments do not escape to the heap.

func detect() level {
	switch x := &cpu.X86; {
	case !x.HasAVX2 || !x.HasFMA || !x.HasPOPCNT:
		return portable
	case !x.HasAVX512F || !x.HasAVX512BW:
		return avx2
	case !x.HasAVX512VNNI:
		return avx512
	default:
		return avx512VNNI
	}
}

func dot(a, b []float32) float64 {
	switch active {
	case portable:
		return dotGo(a, b)
	case avx2:
		return dotAVX2(a, b)
	default:
		return dotAVX512(a, b)
	}
}

func dotNorm(a, b []float32) (ab, bb float64) {
	switch active {
	case portable:
		return dotGo(a, b), dotGo(b, b)
	case avx2:
		return dotNormAVX2(a, b)
	default:
		return dotNormAVX512(a, b)
	}
}

func squaredDistance(a, b []float32) float64 {
	switch active {
	case portable:
		return squaredDistanceGo(a, b)
	case avx2:
		return squaredDistanceAVX2(a, b)
	default:
		return squaredDistanceAVX512(a, b)
	}
}

func codeDistances(q *CodeQuery, records []byte, rows []uint32, out []float32) {
	switch active {
	case portable:
		codeDistancesGo(q, records, rows, out)
	case avx2:
		codeDistancesAVX2(q.Codes, q.Offset, q.Scale, q.Bias, &q.Wide.parts, q.Wide.count, records, rows, out)
	case avx512:
		codeDistancesAVX512(q.Codes, q.Offset, q.Scale, q.Bias, &q.Wide.parts, q.Wide.count, records, rows, out)
	case avx512VNNI:
		codeDistancesVNNI(q.Codes, q.Offset, q.Scale, q.Bias, &q.Wide.parts, q.Wide.count, records, rows, out)
	}
}

func tileDistances(q *CodeQuery, codes []int8, tiles []byte, out []float32) {
	switch active {
	case portable:
		tileDistancesGo(q, codes, tiles, out)
	case avx2:
		tileDistancesAVX2(codes, q.Offset, q.Scale, q.Bias, &q.Wide.parts, q.Wide.count, tiles, out)
	case avx512:
		tileDistancesAVX512(codes, q.Offset, q.Scale, q.Bias, &q.Wide.parts, q.Wide.count, tiles, out)
	case avx512VNNI:
		tileDistancesVNNI(codes, q.Offset, q.Scale, q.Bias, &q.Wide.parts, q.Wide.count, tiles, out)
	}
}

func fillTables(query, words []float32, span int, scale float32, tables []byte) {
	if active == portable {
		fillTablesGo(query, words, span, scale, tables)
		return
	}
	fillTablesAVX2(query, words, span, scale, TableZero+0.5, tables)
}

func scanBlocks(q *BlockQuery, blocks []byte, visits []Visit, steps int, bound float32, distances []float32, slots []uint32) int {
	switch active {
	case portable:
		return scanBlocksGo(q, blocks, visits[:steps], bound, distances, slots)
	case avx2:
		return scanBlocksAVX2(q.Tables, q.Scale, q.shift(), bound, &q.Wide.parts, q.Wide.count,
			blocks, q.stride(), &visits[0].Block, steps, len(visits), distances, slots)
	default:
		return scanBlocksAVX512(q.Tables, q.Scale, q.shift(), bound, &q.Wide.parts, q.Wide.count,
			blocks, q.stride(), &visits[0].Block, steps, len(visits), distances, slots)
	}
}

func keepBelow(values []float32, rows []uint32, bound float32, outValues []float32, outRows []uint32) int {
	if active == avx2 {
		return keepBelowAVX2(values, rows, bound, outValues, outRows)
	}
	return keepBelowAVX512(values, rows, bound, outValues, outRows)
}

func setBits(words []uint64, first uint32, rows []uint32, limit int) (count, read int) {
	if active == avx2 {
		return setBitsAVX2(words, first, rows, limit)
	}
	return setBitsAVX512(words, first, rows, limit)
}
