package vector

import (
	"math"

	"github.com/trawl/trawl/index/internal/flat"
)

// The numbers of hits for which an index is calibrated. Fewer than fewHits are searched for as if they were that many.
const (
	fewHits  = 20
	manyHits = 100
)

// effort is how a search begins, and how sure it must be to end.
type effort struct {
	least     float64 // candidates of a walk, or lists
	tolerance float64 // the share of the nearest rows that may have come from the later half of the work
	depth     float64 // IVF: the candidates to keep, as a multiple of those that are always measured again
}

// tuning is the efforts for fewHits and for manyHits.
type tuning [2]effort

// at returns the effort for the n nearest rows.
func (t *tuning) at(n float64) effort {
	few, many := t[0], t[1]
	switch {
	case n <= fewHits:
		return few
	case n >= manyHits:
		many.least *= math.Sqrt(n / manyHits)
		return many
	}
	along := math.Log(n/fewHits) / math.Log(manyHits/fewHits)
	between := func(a, b float64) float64 { return a + along*(b-a) }
	return effort{between(few.least, many.least), between(few.tolerance, many.tolerance), between(few.depth, many.depth)}
}

func (t *tuning) write(w *flat.Writer) {
	var stored []float64
	for _, e := range t {
		stored = append(stored, e.least, e.tolerance, e.depth)
	}
	flat.Put(w, stored)
}

func readTuning(r *flat.Reader) (t tuning, err error) {
	stored := flat.Take[float64](r, 3*len(t))
	if r.Failed() {
		return t, flat.ErrDamaged
	}
	for _, value := range stored {
		if inRange := value >= 0 && value <= 2*maxRows; !inRange {
			return t, flat.ErrDamaged
		}
	}
	return tuning{{stored[0], stored[1], stored[2]}, {stored[3], stored[4], stored[5]}}, nil
}

// tuningOfFormat1 converts what format 1 stores: the ef or depth and the lists that the hardest queries needed for
// fewHits, and by how much easy ones could divide them. No query was tried with less than twice that share. A search
// that widens itself has not been seen to need over a quarter of those lists to begin with.
func (x *Index) tuningOfFormat1(stored []uint32) tuning {
	const tolerance = 0.03
	depth, lists, ease := float64(stored[0]), float64(stored[1]), float64(max(1, stored[2]))
	few := effort{least: max(2*minProbes, min(lists/4, 2*lists/ease)), tolerance: tolerance, depth: 3}
	if x.graph != nil {
		few = effort{least: min(depth, 2*max(2*fewHits, depth/ease)), tolerance: tolerance}
		if depth*x.candidateWalkCost() > float64(x.rows) { // every query scanned, so the ease means nothing
			few.least = depth
		}
	}
	many := few
	many.least *= math.Sqrt(manyHits / fewHits)
	many.depth /= 1.5
	return tuning{few, many}
}
