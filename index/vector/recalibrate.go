package vector

import (
	"math"

	"github.com/trawl/trawl/index/internal/ivf"
	"github.com/trawl/trawl/internal/base/bit"
)

const (
	// mostLoss is the recall that one kind of query may lose before an index is calibrated again.
	mostLoss = 1 - calibrationRecall
	// Strays are sampled if there are more than checkedStrays, and more than one for every checkedShare rows.
	checkedStrays, checkedShare = 1 << 14, 16
)

// needsCalibration reports whether the old calibration is too narrow for x, which has rebuilt lists. It scans no rows
// but the strays, so it costs far less than to calibrate.
func (r *Revision) needsCalibration(x *Index) bool {
	if r.old.graph != nil && r.graphToRepair() == nil {
		return true
	}
	strays := x.lists.Strays(x.pool.Pause)
	lists := *r.old
	lists.graph = nil
	sampler := r.old.sampler()
	for _, draw := range sampler.kinds() {
		var queries [trialQueries][]float32
		for i := range queries {
			queries[i] = draw()
		}
		if len(strays) > 0 && r.strayLoss(&lists, strays, queries[:], x.pool.Pause) > mostLoss ||
			r.old.graph != nil && r.graphLoss(&lists, queries[:], x.pool.Pause) > mostLoss {
			return true
		}
	}
	return false
}

// graphLoss returns the share of the hits that the old graph misses, by a wide search of its lists. Each repair wears a
// graph a little, however alike the rows are.
func (r *Revision) graphLoss(lists *Index, queries [][]float32, pause func()) float64 {
	var walked, nearest []Hit
	missed := 0
	for _, query := range queries {
		walked, _ = r.old.Search(query, fewHits, Options{}, walked[:0])
		nearest, _ = lists.Search(query, manyHits, Options{}, nearest[:0])
		for _, hit := range walked {
			missed += bit.Of(hit.Score < nearest[fewHits-1].Score)
		}
		pause()
	}
	return float64(missed) / float64(fewHits*len(queries))
}

// strayLoss returns the share of the hits that would be strays in lists that a search does not open. Rows that are too
// few to make the model stale may yet be most of some queries' hits.
func (r *Revision) strayLoss(lists *Index, strays []ivf.Stray, queries [][]float32, pause func()) (loss float64) {
	s, checks := &search{Index: lists, k: fewHits}, make([]strayCheck, len(queries))
	for i, query := range queries {
		checks[i] = s.newStrayCheck(query)
		pause()
	}
	every := 1 + (len(strays)-1)/max(checkedStrays, r.Len()/checkedShare)
	for n := 0; n < len(strays); n += every {
		v := r.vector(strays[n].Row)
		for i := range checks {
			checks[i].count(strays[n], v, every)
		}
		if n/every%batchRows == 0 {
			pause()
		}
	}
	for _, c := range checks {
		loss += float64(c.missed) / float64(max(fewHits, c.hits)*len(checks))
	}
	return loss
}

// strayCheck is what a search of the old lists did for one query, and what it would make of the strays.
type strayCheck struct {
	scorer       Scorer
	floor        float64  // the score of the last hit
	opened       []uint64 // a bit for each list
	hits, missed int      // strays that beat the floor, and those of them in lists that were not opened
}

func (s *search) newStrayCheck(query []float32) strayCheck {
	s.scorer = NewScorer(s.spec.Metric, query)
	c := strayCheck{scorer: s.scorer, floor: math.Inf(1)} // a scan misses no list
	if s.run(query, &Options{}) == PlanIVF {
		c.floor, c.opened = s.hits[len(s.hits)-1].Score, make([]uint64, (s.lists.Count()+63)/64)
		for _, list := range s.prober.Opened() {
			c.opened[list.Row()/64] |= 1 << (list.Row() % 64)
		}
	}
	return c
}

// count takes a stray that stands for so many.
func (c *strayCheck) count(stray ivf.Stray, v []float32, times int) {
	if c.scorer.Score(v) <= c.floor {
		return
	}
	if c.hits += times; !hasBit(c.opened, stray.List) {
		c.missed += times
	}
}

// recalibrated returns the index that a block holds, with a new calibration. Rebuilt lists cannot be searched until
// they have been written and read.
func (x *Index) recalibrated(blob []byte) (*Index, error) {
	opened, err := Open(x.spec, x.vectors, blob)
	if err != nil {
		return nil, err
	}
	opened.pool = x.pool
	opened.calibrate()
	return opened, nil
}
