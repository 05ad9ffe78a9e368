package vector

import (
	"github.com/trawl/trawl/index/internal/quant"
)

// sketchMargin is how many standard deviations of its error a sketch is given before it is ruled out.
const sketchMargin = 6

// Sketches is the codes of vectors that came after an index was built, numbered from 0. They spare a search from
// scoring most of those. A copy does not see what is added to the original.
type Sketches struct {
	codes    quant.Codes
	coarsest uint32
}

// NewSketches returns none yet, in the space of the index. They are not Usable if it has no codes.
func (x *Index) NewSketches() Sketches {
	if x.codes == nil {
		return Sketches{}
	}
	return Sketches{codes: *quant.NewCodes(x.codes.Space, 0)}
}

// Usable reports whether Add keeps anything.
func (s *Sketches) Usable() bool { return s.codes.Space != nil }

// Add appends a vector.
func (s *Sketches) Add(v []float32) {
	if !s.Usable() {
		return
	}
	var point quant.Point
	s.codes.Place(v, &point)
	s.codes.Append(&point)
	if last := uint32(s.codes.Len() - 1); s.codes.Step(last) > s.codes.Step(s.coarsest) {
		s.coarsest = last
	}
}

// Clip makes s safe to add to when a copy of it has been added to.
func (s *Sketches) Clip() { s.codes.Clip() }

// AppendNear appends the numbers of the vectors whose similarity to a query may reach floor. There must be a vector.
func (s *Sketches) AppendNear(dst []uint32, query []float32, floor float64) []uint32 {
	w := searches.Get().(*search)
	defer searches.Put(w)
	reach := s.codes.PlaceQuery(query, &w.point).Distance(floor)
	s.codes.Prepare(&w.point, &w.query)
	mean, deviation := s.codes.MostError(&w.query, s.coarsest, reach)
	reach += mean + sketchMargin*deviation
	for first := 0; first < s.codes.Len(); first += batchRows {
		rows := w.batch[:min(batchRows, s.codes.Len()-first)]
		for i := range rows {
			rows[i] = uint32(first + i)
		}
		s.codes.Distances(&w.query, rows, w.distances[:])
		for i, row := range rows {
			if !(float64(w.distances[i]) > reach) { // an overflow rules nothing out
				dst = append(dst, row)
			}
		}
	}
	return dst
}
