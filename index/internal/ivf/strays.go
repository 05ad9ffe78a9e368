package ivf

import "github.com/trawl/trawl/internal/base/simd"

// Stray is a row that lies far from the centroid of its list.
type Stray struct{ Row, List uint32 }

// Strays returns the rows that do not fit their lists. It takes a row's scale for its distance, which is a little less.
func (l *Lists) Strays(pause func()) (strays []Stray) {
	for list := range l.sizes {
		rows, slot := l.members(list)
		centroid := l.centroid(list)
		for i, row := range rows {
			block, lane := l.block((slot+i)/simd.BlockRows), i%simd.BlockRows
			scale := simd.Column(block, l.book.subspaces, simd.ScaleColumn)[lane]
			squaredError := scale * scale
			for w := range l.space.Wide {
				apart := simd.Column(block, l.book.subspaces, simd.FirstWideColumn+w)[lane] - centroid.Wide[w]
				squaredError += apart * apart
			}
			if squaredError > fitting*l.quantizationError {
				strays = append(strays, Stray{row, uint32(list)})
			}
		}
		pause()
	}
	return strays
}
