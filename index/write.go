package index

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/trawl/trawl/index/internal/column"
	"github.com/trawl/trawl/index/internal/partfile"
	"github.com/trawl/trawl/index/internal/spool"
	"github.com/trawl/trawl/index/vector"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/pace"
	"github.com/trawl/trawl/internal/base/parallel"
	"github.com/trawl/trawl/internal/table"
)

const (
	// mostValueTerms is how many distinct values the lists of a part may have and still be coded.
	mostValueTerms = 1 << 22
	reportEvery    = 1 << 10
)

// partWriter takes a part's keys in order, spools each section, and then writes the file.
type partWriter struct {
	*output
	ctx    context.Context
	spools *spool.Group
	expiry expiry
	info   table.Part

	keys     *column.StringWriter
	hashes   *column.IntWriter
	columns  []*column.Writer
	indexes  []fieldIndexer // by field; nil for none
	lists    *column.IntWriter
	values   *column.StringWriter
	scores   *column.FloatWriter
	vectors  *spool.Spool
	gone     []goneID
	old      *part // in a fold
	oldRows  []int32
	oldWords bool // carry over the old part's word statistics

	read, unreported, duplicates, expired int64
}

func (o *output) newPart(ctx context.Context, number int) *partWriter {
	g := &spool.Group{Dir: o.Dir}
	w := &partWriter{
		output: o, ctx: ctx, spools: g, expiry: o.expiryAt(o.Now),
		info: table.Part{Number: number, Path: filepath.Join(o.Dir, fmt.Sprintf("part-%05d.trawl", number))},
		keys: column.NewStringWriter(g, 0), hashes: column.NewIntWriter(g), vectors: g.New(),
		lists: column.NewStartsWriter(g), values: column.NewStringWriter(g, mostValueTerms), scores: column.NewFloatWriter(g),
	}
	w.scores.PreferSingles = true // lists are then read without decoding
	for i, f := range o.Fields {
		w.columns = append(w.columns, column.NewWriter(g, f.Type))
		w.indexes = append(w.indexes, newFieldIndexer(o.rules, i))
	}
	return w
}

func (w *partWriter) close() { w.spools.Close() }

// add writes a key's row, or its entries in order, less what ttl and keep drop. A fold may know more: the note of
// each entry's value, and where the old part has this very vector, or else -1.
func (w *partWriter) add(rows []table.Row, notes []*uint32, oldRow int32) {
	kept := 0
	for i := range rows {
		if w.expiry.drops(&rows[i]) {
			w.expired++
		} else if w.Keep == 0 || kept < w.Keep {
			note := new(uint32)
			if i < len(notes) {
				note = notes[i]
			}
			w.addRow(&rows[i], note)
			kept++
		}
	}
	if kept == 0 {
		return
	}
	w.keys.Add(rows[0].Key)
	w.hashes.Add(int64(keyHash(ids.Hash(rows[0].Key))))
	w.info.Rows++
	switch {
	case w.Kind == table.KVV:
		w.lists.Add(w.info.Entries)
	case w.Kind == table.Dense && w.old != nil:
		w.oldRows = append(w.oldRows, oldRow)
	}
}

func (w *partWriter) addRow(row *table.Row, note *uint32) {
	switch w.Kind {
	case table.KVV:
		w.values.AddNoted(row.Value, note)
		w.scores.Add(row.Score)
	case table.Dense:
		w.vectors.Append(partfile.Bytes(row.Vector))
	}
	for i, v := range row.Fields {
		w.columns[i].Add(v)
		if w.indexes[i] != nil {
			w.indexes[i].add(uint32(w.info.Entries), v)
		}
	}
	w.info.Entries++
}

// advance counts rows read, and now and then looks for a reason to stop.
func (w *partWriter) advance(rows int) error {
	w.read += int64(rows)
	if w.unreported += int64(rows); w.unreported < reportEvery {
		return nil
	}
	return w.checkpoint()
}

func (w *partWriter) checkpoint() error {
	w.reportWritten(w.unreported)
	w.unreported = 0
	if w.info.Entries > mostSlots {
		return fault.New(fault.TooLarge, "a part is past the limit of %d rows or entries; raise parts", mostSlots)
	}
	if err := pace.Step(w.ctx); err != nil {
		return err
	}
	return w.spools.Err()
}

func (w *partWriter) finish() (table.Part, error) {
	if err := w.checkpoint(); err != nil {
		return w.info, err
	}
	file, err := partfile.Create(w.info.Path)
	if err != nil {
		return w.info, err
	}
	defer file.Discard()
	head := w.describe(w.info.Number)
	head.Dim = w.dim
	if err := w.writeSections(file, &head); err != nil {
		return w.info, err
	}
	if w.info.Bytes, w.info.Checksum, err = file.Finish(head); err != nil {
		return w.info, err
	}
	return w.info, w.hand(Written{Part: w.info, Duplicates: w.duplicates, Expired: w.expired})
}

func (w *partWriter) writeSections(file *partfile.Writer, head *description) error {
	w.keys.Write(file, keysSection)
	file.Section(hashSection, partfile.Bytes(buildHash(w.hashes.All, int(w.info.Rows))))
	switch w.Kind {
	case table.KVV:
		w.lists.Write(file, listsSection)
		w.values.Write(file, valuesSection)
		w.scores.Write(file, scoresSection)
	case table.Dense:
		if err := w.writeVectors(file); err != nil {
			return err
		}
	}
	for i, f := range w.Fields {
		if err := pace.Step(w.ctx); err != nil {
			return err
		}
		w.columns[i].Write(file, fieldSection(f))
		if err := w.writeIndex(file, i, head); err != nil {
			return fmt.Errorf("field %s: %w", f.Name, err)
		}
	}
	if len(w.gone) > 0 {
		writeGone(file, w.spools, w.gone)
	}
	return w.spools.Err()
}

func (w *partWriter) writeVectors(file *partfile.Writer) error {
	data, err := w.vectors.Whole()
	if err != nil {
		return err
	}
	file.Section(vectorsSection, data)
	var reported int64
	pool := parallel.Pool{
		Size: w.Workers,
		Rest: func() { _ = pace.Step(w.ctx) }, // an index cannot be stopped midway
		Progress: func(done int) {
			w.reportIndexed(int64(done) - reported)
			reported = int64(done)
		},
	}
	var blob []byte
	if vectors := partfile.View[float32](data); w.old != nil && w.old.rows > 0 {
		blob, err = vector.Rebuild(w.old.ann, vectors, w.oldRows, pool)
	} else {
		blob, err = vector.Build(w.specOf(w.dim), vectors, pool)
	}
	file.Section(annSection, blob)
	w.reportIndexed(w.read - reported) // the rows that were dropped
	return err
}
