package derive

import (
	"context"
	"math"
	"slices"
)

// An item keeps its largest weights by size, negative ones included. One with few users has less to tell.
const (
	mostWeights    = 200
	weightsPerUser = 25
)

// link is what having one item adds to the score of another.
type link struct {
	item   int32
	weight float32
}

// linearProblem is EASE (Steck, 2019): the weights B with a zero diagonal that minimise |X − XB|² + λ|B|².
// They are B[i][j] = −P[i][j]/P[j][j], where P is the inverse of XᵀX + λI. That costs the cube of the
// items, so it is solved for blocks of items that belong together, each of which gives some rows of B.
type linearProblem struct {
	users   int
	columns [][]cell // of X: for each item, its users
	blocks  []block
	inHead  []bool       // by item: whether the first block owns it
	common  *commonItems // nil with one block

	// Some blocks' XᵀX is kept for the next fit, while there are cells to spare.
	grams      map[int][]float32
	spareCells int
}

// newLinearProblem takes blocks as large as one fit can afford with so many multiplications.
func newLinearProblem(t *training, similar [][]scored, work float64) *linearProblem {
	p := &linearProblem{users: len(t.byUser), columns: make([][]cell, len(t.byItem)), grams: map[int][]float32{}}
	for user, row := range t.byUser {
		for _, e := range row[:min(len(row), mostItemsPerUser)] {
			value := t.strength(e) * math.Sqrt(t.worth[user])
			p.columns[e.item] = append(p.columns[e.item], cell{int32(user), float32(value)})
		}
	}
	p.blocks = planBlocks(t, similar, work)
	p.inHead = make([]bool, len(p.columns))
	for _, item := range p.blocks[0].items {
		p.inHead[item] = true
	}
	if len(p.blocks) > 1 {
		p.common = newCommonItems(p.columns, p.users, min(mostCommonItems, len(p.blocks[0].items)))
	}
	return p
}

// fit returns each item's row of B, in no order.
func (p *linearProblem) fit(ctx context.Context, regularisation float64) [][]link {
	size := 0
	for _, b := range p.blocks {
		size = max(size, len(b.items))
	}
	first, second := make([]float32, size*size), make([]float32, size*size)
	rows, byUser := make([][]link, len(p.columns)), make([][]cell, p.users)
	for i, b := range p.blocks {
		n := len(b.items)
		gram, inverse := square{n, first[:n*n]}, square{n, second[:n*n]}
		if copy(gram.cells, p.grams[i]) == 0 {
			if i == 0 {
				fillGram(gram, pick(p.columns, b.items), byUser)
			} else {
				p.common.fillGram(gram, p.columns, b.items, byUser)
			}
			if n*n <= p.spareCells {
				p.grams[i], p.spareCells = slices.Clone(gram.cells), p.spareCells-n*n
			}
		}
		invert(ctx, gram, inverse, regularisation)
		if ctx.Err() != nil {
			break
		}
		p.keepLargest(rows, b, inverse)
	}
	return rows
}

// keepLargest sets the rows of a block's own items. To the rows of the head, it adds the weights for those items.
func (p *linearProblem) keepLargest(rows [][]link, b block, inverse square) {
	scales := make([]float32, inverse.n)
	for j := range scales {
		scales[j] = -1 / inverse.row(j)[j]
	}
	inParallel(len(b.items), func() func(int) {
		largest := newTopList(mostWeights)
		var links []link
		return func(i int) {
			item, row := b.items[i], inverse.row(i)
			if i >= b.own && !p.inHead[item] {
				return
			}
			if i >= b.own {
				row = row[:b.own]
			}
			links = append(links[:0], rows[item]...)
			for j, x := range row {
				if weight := x * scales[j]; weight != 0 && j != i {
					links = append(links, link{b.items[j], weight})
				}
			}
			largest.size = min(mostWeights, weightsPerUser*len(p.columns[item]))
			for at, l := range links {
				largest.offer(scored{int32(at), math.Abs(float64(l.weight))})
			}
			kept := largest.takeUnsorted()
			rows[item] = slices.Grow(rows[item][:0], len(kept))
			for _, s := range kept {
				rows[item] = append(rows[item], links[s.item])
			}
		}
	})
}
