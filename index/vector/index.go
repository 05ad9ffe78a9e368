package vector

import (
	"fmt"
	"slices"

	"github.com/trawl/trawl/index/internal/flat"
	"github.com/trawl/trawl/index/internal/hnsw"
	"github.com/trawl/trawl/index/internal/ivf"
	"github.com/trawl/trawl/index/internal/quant"
	"github.com/trawl/trawl/index/internal/rank"
	"github.com/trawl/trawl/internal/base/parallel"
)

const (
	magic         = 0x43455654 // "TVEC"
	formatVersion = 2
	// exactRows is the most rows that are always searched exactly. A table of no more gets no index.
	exactRows = 1024
	// maxRows leaves room in a rank.Key for the empty slots of IVF blocks.
	maxRows = rank.MaxRows / 2
)

// Index searches a set of vectors. It borrows them and its block of bytes, and is safe for concurrent use.
type Index struct {
	spec    Spec
	vectors []float32
	rows    int
	codes   *quant.Codes // nil if every search is exact
	graph   *hnsw.Graph
	lists   *ivf.Lists // beside a graph too, unless that is of format 1

	projection *quant.Projection // nil unless a few directions hold most of the rows' length
	sparse     bool              // see querySampler.sparse

	walking, probing tuning // of the graph, and of the lists

	pool parallel.Pool // while it is built
}

// Empty returns an index of no rows, for vectors to be appended to.
func Empty(m Metric) *Index { return &Index{spec: Spec{Metric: m}} }

// Len returns the number of rows.
func (x *Index) Len() int { return x.rows }

func (x *Index) vector(row int) []float32 { return x.vectors[row*x.spec.Dim:][:x.spec.Dim] }

func newIndex(spec Spec, vectors []float32) (*Index, error) {
	if err := spec.Check(); err != nil {
		return nil, err
	}
	rows := len(vectors) / max(spec.Dim, 1)
	if rows*spec.Dim != len(vectors) {
		return nil, fmt.Errorf("%d numbers do not make vectors of %d", len(vectors), spec.Dim)
	}
	return &Index{spec: spec.withDefaults(), vectors: vectors, rows: rows}, checkRows(rows)
}

func checkRows(rows int) error {
	if rows > maxRows {
		return fmt.Errorf("%d vectors in one part; the limit is %d", rows, maxRows)
	}
	return nil
}

// Indexed reports whether searches may be other than exact.
func (x *Index) Indexed() bool { return x.spec.Kind != None && x.rows > exactRows }

// Build indexes finite vectors, which lie end to end. The result does not depend on the pool.
func Build(spec Spec, vectors []float32, pool parallel.Pool) ([]byte, error) {
	x, err := newIndex(spec, vectors)
	if err != nil {
		return nil, err
	}
	x.pool = pool
	if x.Indexed() {
		x.train(nil, nil)
	}
	pool.Report(x.rows)
	return x.encode(), nil
}

// train makes the codes, the lists and the calibration anew. A graph keeps the links of old, unless that is nil.
func (x *Index) train(old *hnsw.Graph, oldRow []int32) {
	pool := x.pool
	if x.spec.Kind == HNSW { // whose links take far longer
		pool.Progress = nil
	}
	x.codes = x.encodeAfresh(x.spec.geometry())
	x.lists = ivf.Build(x.codes, x.vectors, x.spec.Lists, pool)
	if x.spec.Kind == HNSW {
		x.buildGraph(old, oldRow)
	}
	x.calibrate()
}

func (x *Index) encodeAfresh(g quant.Geometry) *quant.Codes {
	return quant.Encode(quant.Train(g, x.vectors), x.rows, x.vector, x.pool)
}

func (x *Index) buildGraph(old *hnsw.Graph, oldRow []int32) {
	linking := x.codes
	if x.spec.Metric == Dot {
		// Linking by dot product would lead only to the longest rows. Euclidean neighbours after inversion in the
		// unit sphere lead to them too, and also reach the rest.
		linking = x.encodeAfresh(quant.Geometry{Dim: x.spec.Dim, Invert: true})
	}
	if old == nil {
		x.graph = hnsw.Build(linking, x.spec.M, x.spec.EfConstruction, x.pool)
	} else {
		x.graph = hnsw.Rebuild(old, linking, oldRow, x.spec.EfConstruction, x.pool)
	}
	x.graph.Use(x.codes)
}

// tuning returns that of the index's own kind.
func (x *Index) tuning() *tuning {
	if x.spec.Kind == HNSW {
		return &x.walking
	}
	return &x.probing
}

func (x *Index) header() [6]uint32 {
	s := x.spec
	return [...]uint32{magic, formatVersion, uint32(s.Metric), uint32(s.Kind), uint32(s.Dim), uint32(x.rows)}
}

func (x *Index) encode() []byte { return x.layOut(x.codes.Write).Bytes(x.pool.Pause) }

// layOut takes what writes the records, which a fold does not hold together.
func (x *Index) layOut(writeRecords func(*flat.Writer)) *flat.Writer {
	var w flat.Writer
	header := x.header()
	flat.Put(&w, header[:])
	if x.Indexed() {
		x.tuning().write(&w)
		x.codes.Space.Write(&w)
		writeRecords(&w)
		if x.spec.Kind == HNSW {
			x.graph.Write(&w)
			x.probing.write(&w)
		}
		x.lists.Write(&w)
	}
	return &w
}

// Open reads in place what Build made from the same spec and vectors. blob should start on a 64-byte boundary.
// Damaged bytes give an error or worse answers, but never a read out of bounds.
func Open(spec Spec, vectors []float32, blob []byte) (*Index, error) {
	x, err := newIndex(spec, vectors)
	if err != nil {
		return nil, err
	}
	r, err := flat.NewReader(blob)
	if err != nil {
		return nil, err
	}
	want := x.header()
	header := flat.Take[uint32](r, len(want))
	switch {
	case r.Failed() || header[0] != magic:
		return nil, flat.ErrDamaged
	case header[1] < 1 || header[1] > formatVersion:
		return nil, fmt.Errorf("the vector index has format %d; this program reads formats 1 to %d",
			header[1], formatVersion)
	case !slices.Equal(header[2:], want[2:]):
		return nil, fmt.Errorf("the vector index was not built as %s under %s for %d vectors of %d",
			spec.Kind, spec.Metric, x.rows, spec.Dim)
	}
	if x.Indexed() {
		if err := x.read(r, header[1]); err != nil {
			return nil, err
		}
		x.projection = x.codes.Project()
		x.sparse = x.sampler().sparse()
	}
	return x, nil
}

func (x *Index) read(r *flat.Reader, format uint32) error {
	if format > 1 {
		return x.readFormat2(r)
	}
	stored := flat.Take[uint32](r, 3)
	if err := x.readCodesAndIndex(r); err != nil {
		return err
	}
	*x.tuning() = x.tuningOfFormat1(stored)
	return nil
}

func (x *Index) readFormat2(r *flat.Reader) (err error) {
	if *x.tuning(), err = readTuning(r); err != nil {
		return err
	}
	if err := x.readCodesAndIndex(r); err != nil || x.graph == nil {
		return err
	}
	if x.probing, err = readTuning(r); err != nil {
		return err
	}
	x.lists, err = ivf.Read(r, x.codes)
	return err
}

func (x *Index) readCodesAndIndex(r *flat.Reader) error {
	space, err := quant.ReadSpace(r, x.spec.geometry())
	if err != nil {
		return err
	}
	if x.codes, err = quant.ReadCodes(r, space, x.rows); err != nil {
		return err
	}
	if x.spec.Kind == HNSW {
		x.graph, err = hnsw.Read(r, x.codes)
	} else {
		x.lists, err = ivf.Read(r, x.codes)
	}
	return err
}
