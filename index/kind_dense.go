package index

import (
	"bytes"
	"context"
	"slices"
	"unsafe"

	"github.com/trawl/trawl/index/internal/part"
	"github.com/trawl/trawl/index/internal/partfile"
	"github.com/trawl/trawl/index/vector"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/simd"
	"github.com/trawl/trawl/internal/table"
)

// A dense table should fold once it has more than foldVectors unindexed vectors, and one for every so many rows.
const (
	foldVectors      = 2048
	foldVectorsShare = 4
	foldIVFShare     = 8   // as ivf is cheap to fold
	foldSegmentShare = 128 // of a part's rows, for the vectors of a single segment
)

// dense is a snapshot as table.Vectors.
type dense struct{ *Snapshot }

// Vectors returns the reader of a dense table, and nil for another kind.
func (s *Snapshot) Vectors() table.Vectors {
	if s.schema.Kind != table.Dense {
		return nil
	}
	return dense{s}
}

func (t dense) Dim() int { return t.dim }

func (t dense) Fetch(c *table.Call, keys []ids.Handle) ([][]float32, error) {
	vectors := table.VectorKind.Make(c.Arena, len(keys))
	for i, slot := range t.liveSlots(c, keys) {
		vectors[i] = t.vectorOf(t.rowAt(slot))
	}
	return vectors, spend(c, 0)
}

// vectorOf returns nil for a row that does not exist. A change only numbers its vector, and so holds no pointer for the
// collector to follow.
func (s *Snapshot) vectorOf(r row) []float32 {
	if !r.exists() {
		return nil
	}
	if n := r.change.unindexed(); n > 0 {
		return s.unindexed[n-1].vector
	}
	p := s.partOf(r.slot)
	return p.Vectors().At(r.slot - p.first)
}

type denseKind struct{}

func (denseKind) layout() part.Layout { return part.Dense{} }

func (denseKind) warm(context.Context, *base) error { return nil }

func (denseKind) start(s *Snapshot) { s.appended = make([]vector.Appended, max(1, len(s.parts))) }

// annOf returns the index of a held part. A table with no parts has an empty one.
func (t dense) annOf(i int) *vector.Index {
	if len(t.parts) == 0 {
		return vector.Empty(t.schema.VectorSpec.Metric)
	}
	return t.parts[i].Vectors().ANN
}

// hasLongSegment reports whether searches have to read too many of the unindexed vectors.
func (t dense) hasLongSegment() bool {
	for i := range t.appended {
		if t.appended[i].Longest() > max(foldVectors, t.annOf(i).Len()/foldSegmentShare) {
			return true
		}
	}
	return false
}

// unindexedNumber returns the number of a slot's vector, if no part has indexed that.
func (t dense) unindexedNumber(slot uint32) (number uint32, ok bool) {
	n := t.changes.Get(slot).unindexed()
	return n - 1, n > 0
}

// isLatest reports whether unindexed row i is still its slot's latest.
func (t dense) isLatest(i int) bool { return t.changes.Get(t.unindexed[i].slot).holdsVector(uint32(i)) }

// holdsVector reports whether a change's vector is the unindexed one with a number.
func (c *change) holdsVector(number uint32) bool { return c.unindexed() == number+1 }

// latestVectors is a snapshot as the vector.Source of its unindexed rows.
type latestVectors struct{ dense }

// Vectors takes each step for all of them in turn, so that their cache misses overlap.
func (s latestVectors) Vectors(numbers []uint32, out [][]float32) {
	var slots [vector.FetchedAtOnce]uint32
	var changes [vector.FetchedAtOnce]*change
	for i, number := range numbers {
		slots[i], out[i] = s.unindexed[number].slot, s.unindexed[number].vector
	}
	s.changes.GetAll(slots[:len(numbers)], changes[:len(numbers)])
	for _, c := range changes[:len(numbers)] {
		if c != nil {
			simd.Prefetch(unsafe.Slice(c, 1))
		}
	}
	for i, number := range numbers {
		if !changes[i].holdsVector(number) {
			out[i] = nil
		}
	}
}

func (denseKind) check(s *part.ResolvedSchema, u *table.Update, dim int) (int, error) {
	switch {
	case u.Op == table.Replace:
		return dim, refuseReplace()
	case u.Op == table.Patch && (u.Vector == nil || dim == 0 && !u.Captured): // with no dim there is no row to patch
		return dim, s.CheckFields(&u.Row)
	}
	return s.CheckRow(&u.Row, dim)
}

func (denseKind) apply(a *applier, batch []table.Update) {
	a.startAppending()
	for i := range batch {
		u := &batch[i]
		if u.Op == table.Upsert || u.Captured && u.Vector != nil {
			a.dim = len(u.Vector) // also from keys held elsewhere, so that shards agree
		}
		if t, c := a.updateRow(batch, i); c != nil {
			a.setVector(&t, c, u.Vector)
			a.putRow(&t, c)
		}
	}
}

func (a *applier) startAppending() {
	a.appended, a.appenders = slices.Clone(a.appended), make([]*vector.Appender, len(a.appended))
}

// setVector gives a change its vector, or the old one for nil.
func (a *applier) setVector(t *target, c *draft, v []float32) {
	if !a.keepsVector(t, c, v) {
		a.appendVector(t, c, a.lineage.vectors.Clone(v), nil)
	}
}

// keepsVector gives a change the target's vector, if v is nil or has the same bits. The index then goes on serving the row.
func (a *applier) keepsVector(t *target, c *draft, v []float32) bool {
	if !t.exists() || v != nil && !bytes.Equal(partfile.Bytes(v), partfile.Bytes(a.vectorOf(t.row))) {
		return false
	}
	c.unindexed = t.change.unindexed()
	return true
}

// homeOf returns the index of a key's part.
func (t dense) homeOf(key string) int {
	if len(t.parts) <= 1 {
		return 0
	}
	return t.partOfKey(key).index
}

// appendVector gives a change a new vector, which it keeps. It may come as its part has coded it.
func (a *applier) appendVector(t *target, c *draft, v []float32, coded vector.Coded) {
	a.addUnindexed(t, c, unindexedRow{vector: v})
	vectors := dense{a.Snapshot}
	home, number := vectors.homeOf(t.key), c.unindexed-1
	if a.appenders[home] == nil {
		a.appenders[home] = a.appended[home].Appender(a.lineage.serial, &a.lineage.coded)
	}
	coded = a.appenders[home].Add(vectors.annOf(home), number, v, coded, latestVectors{vectors})
	a.unindexed[number].coded = coded
	a.heldBytes += 6*int64(len(v)) + 8*int64(len(coded)) + 64 // with its codes, and their room to grow
}

func (denseKind) read(it *iterator, key string, r row) {
	it.rows = append(it.rows, table.Row{Key: key, Vector: it.vectorOf(r), Fields: it.fields(r)})
}

// codedOf returns nil unless a slot has an unindexed vector that its part has coded.
func (t dense) codedOf(slot uint32) vector.Coded {
	if number, ok := t.unindexedNumber(slot); ok {
		return t.unindexed[number].coded
	}
	return nil
}

func (denseKind) mostUnindexed(s *part.ResolvedSchema, rows int64) int64 {
	if s.VectorSpec.Kind == vector.IVF {
		return max(foldVectors, rows/foldIVFShare)
	}
	return max(foldVectors, rows/foldVectorsShare)
}
