package part

import (
	"cmp"
	"context"

	"github.com/trawl/trawl/index/internal/partfile"
	"github.com/trawl/trawl/index/vector"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/pace"
	"github.com/trawl/trawl/internal/base/pages"
	"github.com/trawl/trawl/internal/table"
)

// stepBytes keeps each copy or checksum short. One cannot be preempted, so all goroutines would wait for it as soon as a
// collection began.
const stepBytes = 256 << 10

// Dense is the layout of a dense table.
type Dense struct{}

var _ Layout = Dense{}

// Vectors is the body of a dense part.
type Vectors struct {
	ANN *vector.Index

	spec    vector.Spec
	dim     int
	numbers []float32 // vector after vector
}

// Vectors returns the body of a dense part, and panics for another kind.
func (p *Part) Vectors() *Vectors { return p.body.(*Vectors) }

// At returns the vector of a row.
func (v *Vectors) At(row uint32) []float32 { return v.numbers[int(row)*v.dim:][:v.dim:v.dim] }

func (Dense) resolve(s *ResolvedSchema) (err error) {
	spec := vector.Spec{M: s.ANN.M, EfConstruction: s.ANN.EfConstruction, Lists: s.ANN.Lists}
	if spec.Metric, err = vector.ParseMetric(string(cmp.Or(s.Metric, table.Cosine))); err != nil {
		return err
	}
	if spec.Kind, err = vector.ParseKind(cmp.Or(s.ANN.Type, "none")); err != nil {
		return err
	}
	s.VectorSpec = spec
	return s.specOf(s.Dim).Check()
}

func (r *ResolvedSchema) specOf(dim int) vector.Spec {
	spec := r.VectorSpec
	spec.Dim = dim
	return spec
}

// checkRow lets the first vector decide a dim that is still 0.
func (Dense) checkRow(row *table.Row, dim int) (int, error) {
	n := len(row.Vector)
	if n == 0 || n > vector.MaxDim {
		return dim, fault.Bad("a vector has %d numbers; it must have from 1 to %d", n, vector.MaxDim)
	}
	if dim != 0 && n != dim {
		return dim, fault.Bad("a vector has %d numbers, but those of the table have %d", n, dim)
	}
	return n, nil
}

func (Dense) encode(dst []byte, row *table.Row) []byte {
	return append(dst, partfile.Bytes(row.Vector)...)
}

func (Dense) decode(d Decoder, dim int, row *table.Row) []byte {
	row.Vector = arena.Dirty[float32](d.arena, dim)
	copy(partfile.Bytes(row.Vector), d.take(4*dim))
	return d.rest
}

func (Dense) open(p *Part, s *ResolvedSchema, dim int) (err error) {
	v := &Vectors{spec: s.specOf(dim), dim: dim, numbers: partfile.View[float32](p.File.Section(vectorsSection))}
	if v.ANN, err = vector.Open(v.spec, v.numbers, p.File.Section(annSection)); err != nil {
		return err
	}
	if v.ANN.Len() != p.Rows {
		return partfile.Damaged("it has %d vectors for %d keys", v.ANN.Len(), p.Rows)
	}
	p.body = v
	p.Entries, p.Dim = p.Rows, dim
	return nil
}

// pack moves indexed vectors and their index to huge pages, as a search reads hundreds of rows at random.
func (v *Vectors) pack(ctx context.Context, p *Part) error {
	if !v.ANN.Indexed() {
		return nil
	}
	numbers, err := p.move(ctx, vectorsSection)
	if err != nil {
		return err
	}
	blob, err := p.move(ctx, annSection)
	if err != nil {
		return err
	}
	v.numbers = partfile.View[float32](numbers)
	v.ANN, err = vector.Open(v.spec, v.numbers, blob)
	return err
}

// move returns a copy of a section, which takes its place.
func (p *Part) move(ctx context.Context, section string) ([]byte, error) {
	from := p.File.Section(section)
	to, err := pages.Dirty(&p.Packed, len(from))
	for at := 0; at < len(from) && err == nil; at += stepBytes {
		copy(to[at:], from[at:min(len(from), at+stepBytes)])
		err = pace.Step(ctx)
	}
	p.moved = append(p.moved, section)
	return to, err
}

func (Dense) newWriter(w *Writer) bodyWriter {
	v := &vectorsWriter{writer: w, vectors: w.spools.New()}
	if old := w.options.Old; old != nil && old.Rows > 0 {
		return &vectorsReviser{vectorsWriter: v, revision: old.Vectors().ANN.Revise(w.options.ChangedKeys)}
	}
	return v
}
