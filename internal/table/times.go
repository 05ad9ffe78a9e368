package table

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
)

// mostTimeSpans bounds what a manifest holds for each part.
const mostTimeSpans = 32

// Times covers some times, in microseconds since 1970, with ascending spans: the first and last in each cell of the
// finest grid that has few enough cells with any. So it does not depend on the order in which they came.
type Times [][2]int64

// AllTimes stands for times that were not noted.
func AllTimes() Times { return Times{{math.MinInt64 / 2, math.MaxInt64 / 2}} }

// Covers reports whether adding a time would change nothing.
func (t Times) Covers(at int64) bool {
	i := t.search(at)
	return i < len(t) && t[i][0] <= at
}

// search returns the first span that does not end before a time.
func (t Times) search(at int64) int {
	i, _ := slices.BinarySearchFunc(t, at, func(span [2]int64, at int64) int { return cmp.Compare(span[1], at) })
	return i
}

// Add reuses t.
func (t Times) Add(at int64) Times {
	i := t.search(at)
	if i < len(t) && t[i][0] <= at {
		return t
	}
	return slices.Insert(t, i, [2]int64{at, at}).coarsen()
}

// With returns the times of both, and changes neither.
func (t Times) With(other Times) Times {
	both := append(append(Times{}, t...), other...)
	slices.SortFunc(both, func(a, b [2]int64) int { return cmp.Compare(a[0], b[0]) })
	return both.coarsen()
}

// coarsen joins the spans that share a cell, on the finest grid in which none is cut and few enough are left.
func (t Times) coarsen() Times {
	var differing uint64
	for _, span := range t {
		differing |= uint64(span[0] ^ span[1])
	}
	for shift := bits.Len64(differing); ; shift++ {
		joined := t[:min(1, len(t))]
		for _, span := range t[len(joined):] {
			if last := &joined[len(joined)-1]; uint64(last[0]^span[0])>>shift == 0 {
				last[1] = max(last[1], span[1])
			} else {
				joined = append(joined, span)
			}
		}
		if t = joined; len(t) <= mostTimeSpans {
			return t
		}
	}
}

// TimesOf returns the Times of all of a table's files, or nil if it has no ttl.
func TimesOf(s *Schema, files []Part) Times {
	if s.TTL == nil {
		return nil
	}
	all := Times{}
	for _, file := range files {
		if file.Times == nil && file.Partition == "" {
			return AllTimes()
		}
		all = all.With(file.Times)
	}
	return all
}

// WithTimes returns a table's files with some more times, which the first then has.
func WithTimes(s *Schema, files []Part, more Times) []Part {
	had := TimesOf(s, files)
	all := had.With(more)
	if had == nil || len(files) == 0 || slices.Equal(all, had) {
		return files
	}
	files = slices.Clone(files)
	files[0].Times = all
	return files
}
