package simd

import (
	"unsafe"

	"github.com/trawl/trawl/internal/base/bit"
)

// A block holds 4-bit product codes for 32 rows: for each subspace 16 bytes, with two rows to a byte, and then columns
// of 32 float32 values: scales, biases, and one for each wide dimension.
const (
	// BlockRows is the number of rows in a block.
	BlockRows = 32
	// Words is the number of codewords in a subspace, and the size in bytes of its table and of its codes in a block.
	Words = 16
	// MaxSubspaces keeps a row's sum within 16 bits. The number of subspaces is a multiple of 4.
	MaxSubspaces = 256
	// TableZero is the table entry that stands for 0.
	TableZero = 128
)

// Column numbers of a block.
const (
	ScaleColumn = iota
	BiasColumn
	FirstWideColumn
)

// BlockSize returns the size of a block in bytes.
func BlockSize(subspaces, wide int) int { return subspaces*Words + (FirstWideColumn+wide)*BlockRows*4 }

// Column returns a column of a block.
func Column(block []byte, subspaces, column int) *[BlockRows]float32 {
	return (*[BlockRows]float32)(unsafe.Pointer(&block[subspaces*Words+column*BlockRows*4]))
}

// nibble says where a row's code is among the 16 bytes of a subspace. The order is that in which the kernels'
// sums come out: even bytes, then odd bytes, first of the low nibbles and then of the high ones.
func nibble(row int) (index, shift int) { return row%8*2 + row/8%2, row / 16 * 4 }

// Code returns a row's code in a subspace.
func Code(block []byte, subspace, row int) byte {
	index, shift := nibble(row)
	return block[subspace*Words+index] >> shift & 15
}

// SetCode sets a row's code in a subspace, where it must be 0 so far.
func SetCode(block []byte, subspace, row int, code byte) {
	index, shift := nibble(row)
	block[subspace*Words+index] |= code << shift
}

// CopyRow copies a row's codes and columns to a place in another block, where they must be 0 so far.
func CopyRow(to []byte, toRow int, from []byte, fromRow, subspaces, wide int) {
	for s := range subspaces {
		SetCode(to, s, toRow, Code(from, s, fromRow))
	}
	for column := range FirstWideColumn + wide {
		Column(to, subspaces, column)[toRow] = Column(from, subspaces, column)[fromRow]
	}
}

// ClearRow sets a row's codes and columns to 0.
func ClearRow(block []byte, row, subspaces, wide int) {
	index, shift := nibble(row)
	for s := range subspaces {
		block[s*Words+index] &^= 15 << shift
	}
	for column := range FirstWideColumn + wide {
		Column(block, subspaces, column)[row] = 0
	}
}

// FillTables sets entry w of each subspace's table to TableZero + scale × query·word w, rounded and kept within a
// byte. A subspace has span dimensions; words has, for each dimension, its value in each of the 16 words.
func FillTables(query, words []float32, span int, scale float32, tables []byte) {
	dim := len(tables) / Words * span
	if dim > 0 {
		fillTables(query[:dim], words[:dim*Words], span, scale, tables[:dim/span*Words])
	}
}

func fillTablesGo(query, words []float32, span int, scale float32, tables []byte) {
	for i := range tables {
		var sum float32
		for d := i / Words * span; d < (i/Words+1)*span; d++ {
			sum += query[d] * words[d*Words+i%Words]
		}
		tables[i] = byte(max(0, min(255, int32(sum*scale+(TableZero+0.5)))))
	}
}

// BlockQuery is a vector prepared for ScanBlocks. Its distance to a row of a visited block is
//
//	Scale × the row's scale × the sum of (its table entries - TableZero) + its bias + the visit's Base + the wide term
type BlockQuery struct {
	Tables []byte
	Scale  float32
	Wide   WideTerm
}

func (q *BlockQuery) subspaces() int { return len(q.Tables) / Words }

func (q *BlockQuery) stride() int { return BlockSize(q.subspaces(), q.Wide.count) }

func (q *BlockQuery) shift() float32 { return float32(q.subspaces() * TableZero) }

// Visit is a block to scan.
type Visit struct {
	Block    uint32
	Base     float32
	Occupied uint32 // a bit for each place that holds a row
}

// ScanBlocks scans the first steps visits, and prefetches those that follow. It writes the distances that are below
// bound and their slots, which are Block × BlockRows + place, and returns how many. The outputs need room for steps
// whole blocks. The assembly does not check that the blocks exist: the caller must have.
func ScanBlocks(q *BlockQuery, blocks []byte, visits []Visit, steps int, bound float32, distances []float32, slots []uint32) int {
	if len(visits[:steps:len(visits)]) == 0 {
		return 0
	}
	return scanBlocks(q, blocks, visits, steps, bound, distances[:steps*BlockRows], slots[:steps*BlockRows])
}

func scanBlocksGo(q *BlockQuery, blocks []byte, visits []Visit, bound float32, distances []float32, slots []uint32) (count int) {
	subspaces := q.subspaces()
	for _, visit := range visits {
		block := blocks[int(visit.Block)*q.stride():][:q.stride()]
		var sums [2][Words]uint16
		for s := range subspaces {
			table := (*[Words]byte)(q.Tables[s*Words:])
			for index, pair := range (*[Words]byte)(block[s*Words:]) {
				sums[0][index] += uint16(table[pair&15])
				sums[1][index] += uint16(table[pair>>4])
			}
		}
		scales, biases := Column(block, subspaces, ScaleColumn), Column(block, subspaces, BiasColumn)
		for row := range BlockRows {
			index, shift := nibble(row)
			d := (float32(sums[shift/4][index])-q.shift())*q.Scale*scales[row] + biases[row] + visit.Base
			for w := range q.Wide.count {
				d += q.Wide.at(w, Column(block, subspaces, FirstWideColumn+w)[row])
			}
			distances[count], slots[count] = d, visit.Block*BlockRows+uint32(row)
			count += bit.Of(d < bound) & int(visit.Occupied>>row)
		}
	}
	return count
}
