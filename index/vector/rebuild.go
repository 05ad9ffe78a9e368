package vector

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"github.com/trawl/trawl/index/internal/flat"
	"github.com/trawl/trawl/index/internal/hnsw"
	"github.com/trawl/trawl/index/internal/ivf"
	"github.com/trawl/trawl/index/internal/quant"
	"github.com/trawl/trawl/internal/base/parallel"
)

// Revision is a run of rows, most of which an older index has.
type Revision struct {
	old    *Index
	oldRow []int32 // or -1
	added  []ivf.Added
}

// Revise starts a revision with no rows, and room to add so many.
func (x *Index) Revise(room int) *Revision {
	return &Revision{old: x, oldRow: make([]int32, 0, x.rows+room), added: make([]ivf.Added, 0, room)}
}

// Len returns the number of rows.
func (r *Revision) Len() int { return len(r.oldRow) }

// Keep appends a row of the old index.
func (r *Revision) Keep(oldRow uint32) { r.oldRow = append(r.oldRow, int32(oldRow)) }

// Add appends a vector, which it borrows. It may come as the old index has coded it, or else with nil.
func (r *Revision) Add(v []float32, coded Coded) {
	r.added = append(r.added, ivf.Added{Row: uint32(len(r.oldRow)), Vector: v, Coded: coded})
	r.oldRow = append(r.oldRow, -1)
}

func (r *Revision) addedVector(n int) []float32 { return r.added[n].Vector }

func (r *Revision) vector(row uint32) []float32 {
	if was := r.oldRow[row]; was >= 0 {
		return r.old.vector(int(was))
	}
	n, _ := slices.BinarySearchFunc(r.added, row, func(a ivf.Added, row uint32) int { return cmp.Compare(a.Row, row) })
	return r.addedVector(n)
}

// Vectors yields the bytes of the vectors, end to end.
func (r *Revision) Vectors() iter.Seq[[]byte] {
	added := func(n int) []byte { return flat.Cast[byte](r.addedVector(n)) }
	return flat.Merge(flat.Cast[byte](r.old.vectors), 4*r.old.spec.Dim, r.oldRow, added)
}

// newRows returns what has become of each old row, or -1.
func (r *Revision) newRows() ([]int32, error) {
	newRow := slices.Repeat([]int32{-1}, r.old.rows)
	for row, was := range r.oldRow {
		if was < 0 {
			continue
		}
		if int(was) >= len(newRow) || newRow[was] >= 0 {
			return nil, fmt.Errorf("old row %d does not exist or is given twice", was)
		}
		newRow[was] = int32(row)
	}
	return newRow, nil
}

// Build yields the bytes of an index of the rows, which are valid for as long as the old index is. It keeps that one's
// training unless the rows have drifted, and its calibration unless that would miss rows. joined returns Vectors in
// one piece, which only some builds need.
func (r *Revision) Build(joined func() ([]float32, error), pool parallel.Pool) (iter.Seq[[]byte], error) {
	old, x := r.old, &Index{spec: r.old.spec, rows: r.Len(), pool: pool}
	if err := checkRows(x.rows); err != nil {
		return nil, err
	}
	newRow, err := r.newRows()
	if err != nil {
		return nil, err
	}
	defer pool.Report(x.rows)
	if !x.Indexed() {
		return x.layOut(nil).Pieces, nil
	}
	if old.lists != nil {
		x.lists = ivf.Rebuild(old.lists, old.vectors, x.rows, newRow, r.added, pool)
	}
	recalibrates := x.lists != nil && r.needsCalibration(x)
	if x.lists == nil || recalibrates || x.spec.Kind == HNSW && x.spec.Metric == Dot {
		if x.vectors, err = joined(); err != nil {
			return nil, err
		}
	}
	if x.lists == nil {
		x.train(r.graphToRepair(), r.oldRow)
		return x.layOut(x.codes.Write).Pieces, nil
	}
	x.walking, x.probing = old.walking, old.probing
	added := quant.Encode(old.codes.Space, len(r.added), r.addedVector, pool)
	records := quant.Merged{Old: old.codes, Added: added, OldRow: r.oldRow}
	if x.codes = added; x.spec.Kind == HNSW { // the lists need only its space
		x.codes = records.Join(pool.Pause)
		x.buildGraph(r.graphToRepair(), r.oldRow)
	}
	if !recalibrates {
		return x.layOut(records.Write).Pieces, nil
	}
	tuned, err := x.recalibrated(x.layOut(records.Write).Bytes(pool.Pause))
	if err != nil {
		return nil, err
	}
	return tuned.layOut(tuned.codes.Write).Pieces, nil
}

// graphToRepair returns nil if there is none, or too little of it is left.
func (r *Revision) graphToRepair() *hnsw.Graph {
	if kept := r.Len() - len(r.added); 3*kept < 2*r.old.rows {
		return nil
	}
	return r.old.graph
}
