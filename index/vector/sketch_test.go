package vector

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestSketchesRuleOutMostVectorsAndNoneThatReach(t *testing.T) {
	const dim, added = 24, 1500
	for _, metric := range []Metric{Cosine, Dot, L2} {
		rng := rand.New(rand.NewPCG(uint64(metric), 9))
		usual := clustered(rng, dim, 0.5)
		x := mustBuild(t, Spec{Metric: metric, Dim: dim, Kind: IVF}, draw(usual, 1100))
		drifted := altered(usual, func(v []float32) { v[0] += 40; scale(v, rng.ExpFloat64()*30) })
		for name, from := range map[string]source{"usual": usual, "drifted": drifted} {
			sketches, vectors := x.NewSketches(), slices.Collect(slices.Chunk(draw(from, added), dim))
			for _, v := range vectors {
				sketches.Add(v)
			}
			for range 30 {
				query, scores := from(), make([]float64, added)
				for i, v := range vectors {
					scores[i] = Similarity(metric, query, v)
				}
				floor := slices.Sorted(slices.Values(scores))[added-20]
				near := sketches.AppendNear(nil, query, floor)
				for i, score := range scores {
					if score >= floor && !slices.Contains(near, uint32(i)) {
						t.Fatalf("metric %v, %s: vector %d scores %v, above %v, and was ruled out", metric, name, i, score, floor)
					}
				}
				if name == "usual" && len(near) > added/10 {
					t.Fatalf("metric %v: %d vectors are left", metric, len(near))
				}
			}
		}
	}
}
