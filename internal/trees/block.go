package trees

import (
	"math"
	"math/bits"
)

// Rows are scored a block at a time, bit-sliced: one bit stands for one row. Each distinct split is decided
// once for the whole block, and a tree then costs two logical operations per node and 64 rows, with no branch
// that depends on the data. Trees are added in their file's order, so sums round as the libraries' do.
const blockRows = 256

// rowSet has a bit for each row of a block. Unlike an array, a struct is kept in registers.
type rowSet struct{ a, b, c, d uint64 }

var allRows = rowSet{}.not()

func (s rowSet) not() rowSet         { return rowSet{^s.a, ^s.b, ^s.c, ^s.d} }
func (s rowSet) and(t rowSet) rowSet { return rowSet{s.a & t.a, s.b & t.b, s.c & t.c, s.d & t.d} }
func (s rowSet) or(t rowSet) rowSet  { return rowSet{s.a | t.a, s.b | t.b, s.c | t.c, s.d | t.d} }
func (s rowSet) xor(t rowSet) rowSet { return rowSet{s.a ^ t.a, s.b ^ t.b, s.c ^ t.c, s.d ^ t.d} }

// singleRows holds the set of each row alone. Within a word, row 8i+j has bit 8j+i, which transpose undoes.
var singleRows = func() (sets [blockRows]rowSet) {
	for row := range sets {
		var words [4]uint64
		words[row/64] = 1 << (row%8*8 + row/8%8)
		sets[row] = rowSet{words[0], words[1], words[2], words[3]}
	}
	return sets
}()

// block is the memory that one Predict works in.
type block struct {
	model  *Model
	rows   int
	values [][blockRows]float64 // per column
	sums   [blockRows]float64

	positions  [blockRows]int32 // of one column's values among its cuts
	bins       []rowSet         // that column's rows by position
	goesRight  []rowSet         // per condition
	boundaries [maxSlicedLeaves + 1]rowSet
	leaves     [blockRows]byte // the leaf of each row in one tree
}

func newBlock(m *Model) *block {
	cuts := 0
	for _, c := range m.columns {
		cuts = max(cuts, c.usedCuts)
	}
	return &block{
		model:     m,
		values:    make([][blockRows]float64, len(m.columns)),
		bins:      make([]rowSet, cuts+1),
		goesRight: make([]rowSet, m.conditions),
	}
}

// load copies rows from the caller's columns, changing them as the model's library does.
func (b *block) load(features [][]float64, start, rows int) {
	b.rows = rows
	for i, c := range b.model.columns {
		values := b.values[i][:rows]
		copy(values, features[c.feature][start:start+rows])
		if b.model.xgboost {
			readAsXGBoost(values, c.categorical)
		} else {
			readAsLightGBM(values, c.categorical)
		}
	}
}

// sum adds up the trees for the loaded rows.
func (b *block) sum(sliced bool) {
	m := b.model
	for row := range b.sums {
		b.sums[row] = m.base
	}
	if sliced {
		for i := range m.columns {
			b.decide(&m.columns[i], b.values[i][:b.rows])
		}
	}
	for i := range m.trees {
		if t := &m.trees[i]; sliced && t.instructions != nil {
			b.findBoundaries(t)
			b.numberLeaves(len(t.leaves))
			b.addLeaves((*[maxSlicedLeaves]float64)(t.leaves[:maxSlicedLeaves]))
		} else {
			b.addWalked(t)
		}
	}
}

func (b *block) addWalked(t *tree) {
	for row := range b.rows {
		b.sums[row] += t.walk(b.values, row)
		if b.model.xgboost {
			b.sums[row] = round32(b.sums[row])
		}
	}
}

// decide finds the rows that go right at each of a column's conditions.
func (b *block) decide(c *column, values []float64) {
	if len(c.conditions) == 0 {
		return
	}
	bins := b.bins[:c.usedCuts+1]
	missing, zero := b.fillBins(bins, c, values)
	if !c.categorical {
		var above rowSet
		for i := len(bins) - 1; i >= 0; i-- {
			bins[i], above = above, above.or(bins[i])
		}
	}
	for i := range c.conditions {
		cond := &c.conditions[i]
		right, exempt := bins[cond.cut], missing
		if c.categorical {
			right = allRows
			if cond.membersRight {
				right = rowSet{}
			}
			for _, member := range cond.members {
				right = right.xor(bins[member])
			}
		}
		if cond.zeroIsMissing {
			exempt = exempt.or(zero)
		}
		if cond.missingRight {
			b.goesRight[cond.number] = right.or(exempt)
		} else {
			b.goesRight[cond.number] = right.and(exempt.not())
		}
	}
}

// fillBins puts each row in the bin of the first cut that is not below its value; a category only in its own.
func (b *block) fillBins(bins []rowSet, c *column, values []float64) (missing, zero rowSet) {
	positions := b.positions[:len(values)]
	locate(positions, values, c.cuts)
	clear(bins)
	for row, v := range values {
		if at := positions[row]; !c.categorical || c.cuts[at] == v {
			bins[at] = bins[at].or(singleRows[row])
		}
		if math.IsNaN(v) {
			missing = missing.or(singleRows[row])
		} else if v == 0 {
			zero = zero.or(singleRows[row])
		}
	}
	return missing, zero
}

// locate counts the cuts below each value. The binary searches advance together, so that none waits for a load.
func locate(positions []int32, values, cuts []float64) {
	clear(positions)
	values = values[:len(positions)]
	for stride := int32(len(cuts) / 2); stride > 0; stride /= 2 {
		probes := cuts[stride-1:]
		for row, at := range positions {
			var below int32
			if probes[at] < values[row] {
				below = 1
			}
			positions[row] = at + stride&-below
		}
	}
}

func (b *block) findBoundaries(t *tree) {
	boundaries, goesRight := &b.boundaries, b.goesRight
	boundaries[0], boundaries[len(t.leaves)] = allRows, rowSet{}
	for _, in := range t.instructions {
		boundaries[in.own] = boundaries[in.left].and(goesRight[in.condition]).or(boundaries[in.right])
	}
}

// numberLeaves turns boundaries into leaf numbers. Bit i of a row's number flips at every multiple of 2^i,
// so it is the parity of those boundaries that the row has passed.
func (b *block) numberLeaves(leaves int) {
	var planes [4][8]uint64
	var parity rowSet
	boundaries := b.boundaries[:leaves]
	for bit := bits.Len(uint(leaves-1)) - 1; bit >= 0; bit-- {
		for k, stride := uint(1)<<bit, uint(2)<<bit; k < uint(len(boundaries)); k += stride {
			parity = parity.xor(boundaries[k])
		}
		planes[0][bit], planes[1][bit], planes[2][bit], planes[3][bit] = parity.a, parity.b, parity.c, parity.d
	}
	for word := range (b.rows + 63) / 64 {
		transpose((*[64]byte)(b.leaves[64*word:]), &planes[word])
	}
}

func (b *block) addLeaves(values *[maxSlicedLeaves]float64) {
	leaves, sums := b.leaves[:b.rows], b.sums[:b.rows]
	if b.model.xgboost {
		for row, leaf := range leaves {
			sums[row] = round32(sums[row] + values[leaf])
		}
		return
	}
	for row, leaf := range leaves {
		sums[row] += values[leaf]
	}
}
