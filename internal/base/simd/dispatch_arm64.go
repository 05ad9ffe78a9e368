package simd

import "math/bits"

// Every arm64 CPU has NEON. Its kernels do the inner loops, and leave the rest to Go.

func detect() level { return neon }

// These three take whole runs of lanes, at least one, and set each lane's sum.

//go:noescape
func productsNEON(a, b []float32, sum *[lanes]float64)

//go:noescape
func productsAndSquaresNEON(a, b []float32, ab, bb *[lanes]float64)

//go:noescape
func squaredDifferencesNEON(a, b []float32, sum *[lanes]float64)

// dotCodesNEON takes whole lines.
//
//go:noescape
func dotCodesNEON(codes []int8, record *byte) int32

// tileNEON measures one tile.
//
//go:noescape
func tileNEON(codes []int8, tile *byte, wide *[3][Wide]float32, wideCount int, out *[BlockRows]float32,
	offset int32, scale, bias float32)

// blockNEON measures one block, and returns a bit for each row that is below bound.
//
//go:noescape
func blockNEON(tables []byte, block *byte, wide *[3][Wide]float32, wideCount int, out *[BlockRows]float32,
	shift, scale, base, bound float32) (near uint32)

//go:noescape
func valueRange(values []float32) (least, most float32)

//go:noescape
func countBelow(values []float32, bound float32) int

//go:noescape
func prefetch(start *byte, size int)

func dot(a, b []float32) float64 {
	var sum [lanes]float64
	n := whole(len(a), lanes, neon)
	if n > 0 {
		productsNEON(a[:n], b, &sum)
	}
	return finishDot(&sum, a[n:], b[n:])
}

func dotNorm(a, b []float32) (ab, bb float64) {
	var products, squares [lanes]float64
	n := whole(len(a), lanes, neon)
	if n > 0 {
		productsAndSquaresNEON(a[:n], b, &products, &squares)
	}
	return finishDot(&products, a[n:], b[n:]), finishDot(&squares, b[n:], b[n:])
}

func squaredDistance(a, b []float32) float64 {
	var sum [lanes]float64
	n := whole(len(a), lanes, neon)
	if n > 0 {
		squaredDifferencesNEON(a[:n], b, &sum)
	}
	return finishSquaredDistance(&sum, a[n:], b[n:])
}

func codeDistances(q *CodeQuery, records []byte, rows []uint32, out []float32) {
	if active == portable {
		codeDistancesGo(q, records, rows, out)
		return
	}
	const rowsAhead = 8
	stride, fetched := len(q.Codes), 0
	for i, row := range rows {
		for ; fetched < min(len(rows), i+rowsAhead); fetched++ {
			prefetch(&records[int(rows[fetched])*stride], min(stride, 2*Line))
		}
		record := records[int(row)*stride:][:stride]
		out[i] = q.distance(TrailerOf(record), dotCodesNEON(q.Codes, &record[0]))
	}
}

func tileDistances(q *CodeQuery, codes []int8, tiles []byte, out []float32) {
	if active == portable {
		tileDistancesGo(q, codes, tiles, out)
		return
	}
	size := TileSize(len(codes)/GroupDims, q.Wide.count)
	for ; len(out) > 0; tiles, out = tiles[size:], out[BlockRows:] {
		tileNEON(codes, &tiles[0], &q.Wide.parts, q.Wide.count, (*[BlockRows]float32)(out), q.Offset, q.Scale, q.Bias)
	}
}

func scanBlocks(q *BlockQuery, blocks []byte, visits []Visit, steps int, bound float32, distances []float32,
	slots []uint32,
) (count int) {
	if active == portable {
		return scanBlocksGo(q, blocks, visits[:steps], bound, distances, slots)
	}
	const blocksAhead = 3
	var all [BlockRows]float32
	stride := q.stride()
	for i, visit := range visits[:steps] {
		if i+blocksAhead < len(visits) {
			prefetch(&blocks[int(visits[i+blocksAhead].Block)*stride], stride)
		}
		near := blockNEON(q.Tables, &blocks[int(visit.Block)*stride], &q.Wide.parts, q.Wide.count, &all,
			q.shift(), q.Scale, visit.Base, bound)
		for near &= visit.Occupied; near != 0; near &= near - 1 {
			row := uint32(bits.TrailingZeros32(near))
			distances[count], slots[count] = all[row], visit.Block*BlockRows+row
			count++
		}
	}
	return count
}
