package part

import (
	"iter"
	"slices"

	"github.com/trawl/trawl/index/internal/flat"
	"github.com/trawl/trawl/index/internal/partfile"
	"github.com/trawl/trawl/index/internal/spool"
	"github.com/trawl/trawl/index/vector"
	"github.com/trawl/trawl/internal/base/pace"
	"github.com/trawl/trawl/internal/base/parallel"
	"github.com/trawl/trawl/internal/table"
)

// vectorsWriter writes vectors that no part has yet, and builds their index.
type vectorsWriter struct {
	writer   *Writer
	vectors  *spool.Spool
	reported int64 // as indexed
}

func (v *vectorsWriter) add(row *table.Row, _ *uint32) { v.vectors.Append(partfile.Bytes(row.Vector)) }

func (v *vectorsWriter) endKey(int32) {}

func (v *vectorsWriter) write(file *partfile.Writer) error {
	data, err := v.vectors.Whole()
	if err != nil {
		return err
	}
	v.writeSection(file, vectorsSection, slices.Values([][]byte{data}))
	blob, err := vector.Build(v.writer.specOf(v.writer.options.Dim), partfile.View[float32](data), v.pool())
	if err == nil {
		v.writeIndex(file, slices.Values([][]byte{blob}))
	}
	return err
}

// rest goes on though the context has ended. An index cannot be stopped midway, and the writer looks afterwards.
func (v *vectorsWriter) rest() { _ = pace.Step(v.writer.ctx) }

func (v *vectorsWriter) pool() parallel.Pool {
	return parallel.Pool{Size: v.writer.options.Workers, Rest: v.rest, Progress: func(done int) { v.report(int64(done)) }}
}

func (v *vectorsWriter) report(indexed int64) {
	v.writer.options.OnIndexed(indexed - v.reported)
	v.reported = indexed
}

func (v *vectorsWriter) writeSection(file *partfile.Writer, name string, pieces iter.Seq[[]byte]) {
	file.Begin(name)
	for piece := range flat.Paced(pieces, v.rest) {
		file.Append(piece)
	}
}

func (v *vectorsWriter) writeIndex(file *partfile.Writer, pieces iter.Seq[[]byte]) {
	v.writeSection(file, annSection, pieces)
	v.report(v.writer.read) // with the rows that were dropped
}

// vectorsReviser is the writer of a fold. It copies from the old part what has not changed, and borrows the other
// vectors until the part is written.
type vectorsReviser struct {
	*vectorsWriter
	revision *vector.Revision

	// Of the key at hand.
	vector []float32
	coded  vector.Coded
}

func (v *vectorsReviser) add(row *table.Row, _ *uint32) { v.vector = row.Vector }

func (v *vectorsReviser) endKey(oldRow int32) {
	if oldRow >= 0 {
		v.revision.Keep(uint32(oldRow))
	} else {
		v.revision.Add(v.vector, v.coded)
	}
}

// keepUntil keeps the old rows that come before one, in a part that has the same keys.
func (v *vectorsReviser) keepUntil(row int) {
	for next := v.revision.Len(); next < row; next++ {
		v.revision.Keep(uint32(next))
	}
}

func (v *vectorsReviser) write(file *partfile.Writer) error {
	v.keepUntil(int(v.writer.info.Rows))
	v.writeSection(file, vectorsSection, v.revision.Vectors())
	pieces, err := v.revision.Build(v.joined, v.pool())
	if err == nil {
		v.writeIndex(file, pieces)
	}
	return err
}

func (v *vectorsReviser) joined() ([]float32, error) {
	for piece := range flat.Paced(v.revision.Vectors(), v.rest) {
		v.vectors.Append(piece)
	}
	data, err := v.vectors.Whole()
	return partfile.View[float32](data), err
}

// NoteCoded comes before each EndKey of a fold that has no old row. It tells how the old part's index has coded the key's
// vector, or gives nil.
func (w *Writer) NoteCoded(coded vector.Coded) {
	if v, revises := w.body.(*vectorsReviser); revises {
		v.coded = coded
	}
}

// ReviseVector gives a row of the old part another vector. The rows come in order, and before Revise.
func (w *Writer) ReviseVector(row uint32, numbers []float32, coded vector.Coded) {
	v := w.body.(*vectorsReviser)
	v.keepUntil(int(row))
	v.revision.Add(numbers, coded)
}

// revisesVectors reports whether ReviseVector has changed a section.
func (w *Writer) revisesVectors(section string) bool {
	v, dense := w.body.(*vectorsReviser)
	return dense && v.revision.Len() > 0 && (section == vectorsSection || section == annSection)
}
