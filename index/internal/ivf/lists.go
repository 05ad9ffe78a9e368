// Package ivf is an inverted file: rows are grouped around k-means centroids, and each keeps its offset from its
// centroid as 4-bit product codes, which SIMD shuffles scan 32 rows at a time.
package ivf

import (
	"github.com/trawl/trawl/index/internal/flat"
	"github.com/trawl/trawl/index/internal/quant"
	"github.com/trawl/trawl/internal/base/simd"
)

// MaxLists is the most lists that an index may have.
const MaxLists = 1 << 16

// Lists is the index. A list is a run of blocks; a slot holds one row in a block.
type Lists struct {
	*model
	codes   *quant.Codes
	sizes   []uint32 // rows in each list
	first   []uint32 // each list's first block, and then the number of blocks
	rows    []uint32 // the row in each slot
	listOf  []uint16 // by row
	blocks  []byte
	spreads []float32 // see measureSpreads
	strain  float32   // how far the rows have drifted since training, in rows
}

// model is what training learns.
type model struct {
	space             *quant.Space
	centroids         []float32    // for each list, the narrow dimensions and then simd.Wide more
	probes            *quant.Tiles // the centroids, for ranking lists
	euclidean         *quant.Tiles // the same, for assigning rows
	everyList         []uint32     // 0, 1, 2, ...
	book              codebook
	trained           float32 // rows at the time
	quantizationError float32 // their median squared distance from their centroids
}

func (m *model) count() int { return len(m.everyList) }

func (m *model) centroid(list int) quant.Point {
	dim := m.space.Dim
	c := m.centroids[list*(dim+simd.Wide):]
	return quant.Point{Narrow: c[:dim], Wide: [simd.Wide]float32(c[dim:])}
}

// Count returns the number of lists.
func (l *Lists) Count() int { return l.count() }

func (l *Lists) blockSize() int { return simd.BlockSize(l.book.subspaces, len(l.space.Wide)) }

func (l *Lists) block(i int) []byte { return l.blocks[i*l.blockSize():][:l.blockSize()] }

// placeLists sets first from sizes, and returns the number of blocks.
func (l *Lists) placeLists() (blocks int) {
	l.first = make([]uint32, len(l.sizes)+1)
	for list, size := range l.sizes {
		blocks += (int(size) + simd.BlockRows - 1) / simd.BlockRows
		l.first[list+1] = uint32(blocks)
	}
	return blocks
}

func sequence(n int) []uint32 {
	s := make([]uint32, n)
	for i := range s {
		s[i] = uint32(i)
	}
	return s
}

// Write adds the index to w.
func (l *Lists) Write(w *flat.Writer) {
	flat.Put(w, []uint32{uint32(l.count())})
	flat.Put(w, []float32{l.trained, l.quantizationError, l.strain})
	flat.Put(w, l.centroids)
	l.probes.Write(w)
	flat.Put(w, l.book.words)
	flat.Put(w, l.sizes)
	flat.Put(w, l.rows)
	flat.Put(w, l.blocks)
}

// Read reads what Write wrote, and checks that the lists hold each row of codes once.
func Read(r *flat.Reader, codes *quant.Codes) (*Lists, error) {
	head, fit := flat.Take[uint32](r, 1), flat.Take[float32](r, 3)
	if r.Failed() || head[0] == 0 || head[0] > MaxLists {
		return nil, flat.ErrDamaged
	}
	count := int(head[0])
	m := &model{
		space: codes.Space, everyList: sequence(count), book: newCodebook(codes.Dim),
		trained: fit[0], quantizationError: fit[1],
	}
	m.centroids = flat.Take[float32](r, count*(codes.Dim+simd.Wide))
	probes, err := quant.ReadCodes(r, codes.Space, count)
	if err != nil {
		return nil, err
	}
	m.setProbes(probes)
	m.book.setWords(flat.Take[float32](r, m.book.dim()*simd.Words))
	l := &Lists{model: m, codes: codes, sizes: flat.Take[uint32](r, count), strain: fit[2]}
	blocks := l.placeLists()
	l.rows = flat.Take[uint32](r, blocks*simd.BlockRows)
	l.blocks = flat.Take[byte](r, blocks*l.blockSize())
	if r.Failed() || !flat.AllBelow(l.rows, codes.Len()) || !l.noteLists() {
		return nil, flat.ErrDamaged
	}
	l.measureSpreads()
	return l, nil
}

// members returns the rows of a list and the slot of the first.
func (l *Lists) members(list int) (rows []uint32, slot int) {
	slot = int(l.first[list]) * simd.BlockRows
	return l.rows[slot:][:l.sizes[list]], slot
}

// noteLists sets listOf, and reports whether the lists hold each row once.
func (l *Lists) noteLists() bool {
	l.listOf = make([]uint16, l.codes.Len())
	held, count := make([]uint64, (l.codes.Len()+63)/64), 0
	for list := range l.sizes {
		rows, _ := l.members(list)
		for _, row := range rows {
			if held[row/64]>>(row%64)&1 != 0 {
				return false
			}
			held[row/64] |= 1 << (row % 64)
			l.listOf[row] = uint16(list)
		}
		count += len(rows)
	}
	return count == l.codes.Len()
}
