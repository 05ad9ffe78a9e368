package vector

import "math"

const (
	// Codes pay only if they spare most of the allowed rows from being scored exactly.
	minRowsPerHit = 4
	minScanRows   = 256
	// walkCost is how many rows a scan covers in the time that a walk spends on each row that it keeps in view.
	walkCost = 32
	// maxWalk bounds the rows in view, which a walk keeps in a sorted array.
	maxWalk = 1 << 14
)

// run chooses a plan and leaves its answer in s.hits. Each plan that cannot answer hands over to a surer one.
func (s *search) run(query []float32, o *Options) Plan {
	allowed := s.allowed(o)
	if s.codes != nil && !o.Exact && allowed > max(minScanRows, minRowsPerHit*s.k) {
		s.slope = s.codes.PlaceQuery(query, &s.point)
		s.codes.Prepare(&s.point, &s.query)
		if s.tryGraph(o.Ef, allowed) {
			return PlanHNSW
		}
		if s.tryScan(allowed) {
			return PlanScan
		}
	}
	s.scanExact()
	return PlanExact
}

// scaleEffort turns an effort that suits calibrationK hits into one for s.k. Further hits cost less each.
func (s *search) scaleEffort(effort int) int {
	if s.k <= calibrationK {
		return effort
	}
	return int(float64(effort) * math.Pow(float64(s.k)/calibrationK, 0.75))
}

// tryGraph walks the graph unless a scan would be quicker. A walk passes through rows that the filter refuses until
// it has ef that pass, so it widens by itself, and gives up when it has cost as much as the scan would.
func (s *search) tryGraph(ef, allowed int) bool {
	if ef <= 0 {
		ef = max(s.scaleEffort(s.tuning.effort), s.k+s.k/4)
	}
	ef = min(max(ef, s.k), s.rows)
	s.limits.Budget = min(allowed/walkCost, maxWalk)
	if inView := ef * s.rows / allowed; inView > s.limits.Budget {
		return false
	}
	found := s.graph.Search(&s.walker, &s.query, ef, &s.limits)
	if len(found) < ef {
		return false
	}
	s.rescore(found)
	return true
}

// tryScan scans the codes, keeping more candidates each time that they prove too coarse to settle the answer.
func (s *search) tryScan(allowed int) bool {
	for depth := s.k + s.k/2 + errorSamples; depth < allowed/2; depth *= 8 {
		if s.rescore(s.scanCodes(depth)) {
			return true
		}
	}
	return false
}
