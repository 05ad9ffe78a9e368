package derive

import (
	"context"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

const (
	dimensions         = 64
	sweeps             = 8
	trialSweeps        = 3 // while the settings are chosen
	gradientSteps      = 3 // for each row in a sweep, starting from its last solution
	fullRegularisation = 20
)

// vectors is one vector after another.
type vectors []float64

func (v vectors) at(row int) []float64 { return v[row*dimensions : (row+1)*dimensions] }

// factorise fits user and item vectors by alternating least squares for implicit
// feedback (Hu, Koren and Volinsky, 2008). A row with no events gets zeros.
func factorise(ctx context.Context, t *training, sweeps int) (users, items vectors) {
	byUser, byItem := t.byUser, t.byItem
	users, items = make(vectors, len(byUser)*dimensions), make(vectors, len(byItem)*dimensions)
	random := rand.New(rand.NewPCG(1, 2))
	for item, row := range byItem {
		if len(row) > 0 {
			for d := range dimensions {
				items.at(item)[d] = 0.1 * random.NormFloat64()
			}
		}
	}
	fit := newFitting(t)
	for sweep := 0; sweep < sweeps && ctx.Err() == nil; sweep++ {
		fit.side(users, items, byUser, itemOf)
		fit.side(items, users, byItem, userOf)
	}
	fit.whiten(users, items)
	return users, items
}

// fitting is the settings that depend on the log. A pair has a confidence of 1 and its gain.
type fitting struct {
	gain           func(event) float64
	regularisation float64 // less for a small log, whose vectors would all shrink to nothing
}

func newFitting(t *training) fitting {
	return fitting{t.gain, min(fullRegularisation, math.Sqrt(float64(t.pairs))/20)}
}

// whiten changes the basis, and no dot product of a user and an item, so that the sum of a user's items
// points about where the user's own vector does. The feed then needs no table of users, and follows each event.
func (f fitting) whiten(users, items vectors) {
	var factor mat.Cholesky
	var upper, inverse mat.TriDense
	if !factor.Factorize(mat.NewSymDense(dimensions, gram(items, f.regularisation))) {
		return // the regularisation rules this out
	}
	factor.UTo(&upper)
	if inverse.InverseTri(&upper) != nil {
		return
	}
	users.transform(mat.DenseCopyOf(&upper))
	items.transform(mat.DenseCopyOf(inverse.T()))
}

// transform replaces each vector x with mx.
func (v vectors) transform(m *mat.Dense) {
	inParallel(len(v)/dimensions, func() func(int) {
		before := make([]float64, dimensions)
		return func(row int) {
			copy(before, v.at(row))
			for d := range dimensions {
				v.at(row)[d] = floats.Dot(m.RawRowView(d), before)
			}
		}
	})
}

// side improves the vectors of one side while those of the other stay fixed.
func (f fitting) side(free, fixed vectors, rows matrix, other func(event) int32) {
	base := gram(fixed, f.regularisation)
	inParallel(len(rows), func() func(int) {
		s := newRowSolver(base)
		return func(row int) {
			s.others, s.gains = s.others[:0], s.gains[:0]
			for _, e := range rows[row] {
				s.others = append(s.others, fixed.at(int(other(e))))
				s.gains = append(s.gains, f.gain(e))
			}
			s.improve(free.at(row))
		}
	})
}

// gram returns VᵀV + λI. The blocks are fixed and added in order, so that the
// result does not depend on the number of cores.
func gram(v vectors, regularisation float64) vectors {
	rows := len(v) / dimensions
	blocks := make([]mat.SymDense, min(rows, 64))
	inParallel(len(blocks), func() func(int) {
		return func(b int) {
			from, to := b*rows/len(blocks), (b+1)*rows/len(blocks)
			blocks[b].SymOuterK(1, mat.NewDense(to-from, dimensions, v[from*dimensions:to*dimensions]).T())
		}
	})
	sum := make(vectors, dimensions*dimensions)
	for i := range dimensions {
		sum.at(i)[i] = regularisation
		for j := range dimensions {
			for b := range blocks {
				sum.at(i)[j] += blocks[b].At(i, j)
			}
		}
	}
	return sum
}

// rowSolver solves one row's normal equations, (base + Σ gain·yyᵀ) x = Σ (1+gain)·y
// over the vectors y that the row met, by conjugate gradients. The matrix is never
// formed, so a step is linear in the row's events.
type rowSolver struct {
	base                         vectors
	others                       [][]float64
	gains                        []float64
	residual, direction, product []float64
}

func newRowSolver(base vectors) *rowSolver {
	scratch := make(vectors, 3*dimensions)
	return &rowSolver{base: base, residual: scratch.at(0), direction: scratch.at(1), product: scratch.at(2)}
}

func (s *rowSolver) improve(x []float64) {
	for d := range s.residual {
		s.residual[d] = -floats.Dot(s.base.at(d), x)
	}
	for i, y := range s.others {
		floats.AddScaled(s.residual, 1+s.gains[i]*(1-floats.Dot(y, x)), y)
	}
	copy(s.direction, s.residual)
	const solved = 1e-20
	remaining := floats.Dot(s.residual, s.residual)
	for step := 0; step < gradientSteps && remaining > solved; step++ {
		s.multiplyDirection()
		length := remaining / floats.Dot(s.direction, s.product)
		floats.AddScaled(x, length, s.direction)
		floats.AddScaled(s.residual, -length, s.product)
		before := remaining
		remaining = floats.Dot(s.residual, s.residual)
		floats.AddScaledTo(s.direction, s.residual, remaining/before, s.direction)
	}
}

func (s *rowSolver) multiplyDirection() {
	for d := range s.product {
		s.product[d] = floats.Dot(s.base.at(d), s.direction)
	}
	for i, y := range s.others {
		floats.AddScaled(s.product, s.gains[i]*floats.Dot(y, s.direction), y)
	}
}
