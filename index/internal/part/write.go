package part

import (
	"context"
	"fmt"
	"math"
	"path/filepath"

	"github.com/trawl/trawl/index/internal/column"
	"github.com/trawl/trawl/index/internal/partfile"
	"github.com/trawl/trawl/index/internal/spool"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/pace"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

const reportEvery = 1 << 10

// WriterOptions describes a new part.
type WriterOptions struct {
	Number    int
	Partition string // empty for the part's own file
	Dir       string // takes the part, and scratch files meanwhile
	Expiry    Expiry
	Dim       int
	Workers   int // that build a vector index; 0 uses all cores

	// Each is told how many more rows or entries have been written, or have had their vectors indexed.
	OnWritten, OnIndexed func(n int64)

	// In a fold: the part that is rewritten, whether its word statistics are carried over, and the tombstones to keep.
	Old        *Part
	CarryWords bool
	Tombstones []KeyedTombstone

	ChangedKeys int  // in a fold, at most
	SharesOld   bool // after Revise, the file may leave sections in that of Old
}

// Writer takes a part's keys in order, spools each section, and then writes the file.
type Writer struct {
	*ResolvedSchema
	options WriterOptions
	ctx     context.Context
	spools  *spool.Group
	info    table.Part

	keys      *column.StringWriter
	hashes    *column.IntWriter
	columns   []*column.Writer
	indexes   []fieldIndexer // by field; nil for none
	body      bodyWriter
	revised   []bool               // by field, after Revise
	spliced   *ListSplicer         // after SpliceLists
	deleted   *column.StringWriter // after AddDeleted
	inherited []string             // the sections that stay in the base
	kept      int                  // rows or entries of the key at hand

	read, unreported, expired int64
}

// NewWriter starts a part. The caller must close it.
func NewWriter(ctx context.Context, r *ResolvedSchema, o WriterOptions) *Writer {
	g := &spool.Group{Dir: o.Dir, Rest: func() { _ = pace.Step(ctx) }} // a section cannot be stopped midway
	w := &Writer{
		ResolvedSchema: r, options: o, ctx: ctx, spools: g,
		info: table.Part{
			Number: o.Number, Partition: o.Partition, Path: filepath.Join(o.Dir, fileName(o.Number, o.Partition)),
		},
		keys: column.NewStringWriter(g, 0), hashes: column.NewIntWriter(g),
	}
	w.body = r.layout.newWriter(w)
	for i, f := range r.Fields {
		w.columns = append(w.columns, column.NewWriter(g, f.Type))
		w.indexes = append(w.indexes, newFieldIndexer(r, i))
	}
	return w
}

// Close frees the scratch files.
func (w *Writer) Close() { w.spools.Close() }

// Add writes a key's row, or its entries in order, less what ttl and keep drop.
func (w *Writer) Add(rows []table.Row) {
	if len(rows) > 0 {
		w.AddSome(rows, nil)
		w.EndKey(rows[0].Key, -1)
	}
}

// AddSome is Add for the next rows of a key, until EndKey. A fold may have a note of each entry's value, and then has
// one in every call.
func (w *Writer) AddSome(rows []table.Row, notes []*uint32) {
	for i := range rows {
		if w.options.Expiry.Drops(&rows[i]) {
			w.expired++
		} else if w.Keep == 0 || w.kept < w.Keep {
			var note *uint32
			if i < len(notes) {
				note = notes[i]
			}
			w.addRow(&rows[i], note)
			w.kept++
		}
	}
}

// EndKey takes where the old part has this very vector, or else -1.
func (w *Writer) EndKey(key string, oldRow int32) {
	if w.kept == 0 {
		return
	}
	w.kept = 0
	w.keys.Add(key)
	w.hashes.Add(int64(keyHash(ids.Hash(key))))
	w.info.Rows++
	w.body.endKey(oldRow)
}

func (w *Writer) addRow(row *table.Row, note *uint32) {
	w.body.add(row, note)
	for i, v := range row.Fields {
		w.addField(i, v)
	}
	w.info.Entries++
}

func (w *Writer) addField(field int, v value.Value) {
	w.columns[field].Add(v)
	if w.indexes[field] != nil {
		w.indexes[field].add(uint32(w.info.Entries), v)
	}
}

// AddTombstone adds one to those of the options.
func (w *Writer) AddTombstone(t KeyedTombstone) {
	w.options.Tombstones = append(w.options.Tombstones, t)
}

// Advance counts rows read, and now and then looks for a reason to stop.
func (w *Writer) Advance(rows int) error {
	w.read += int64(rows)
	w.unreported += int64(rows)
	if w.unreported < reportEvery {
		return nil
	}
	return w.poll()
}

func (w *Writer) poll() error {
	w.options.OnWritten(w.unreported)
	w.unreported = 0
	if w.info.Entries > math.MaxInt32 {
		return fault.New(fault.TooLarge, "a part is past the limit of %d rows or entries; raise parts", math.MaxInt32)
	}
	if err := pace.Step(w.ctx); err != nil {
		return err
	}
	return w.spools.Err()
}

// Finish writes and syncs the file.
func (w *Writer) Finish() (table.Part, error) {
	if err := w.poll(); err != nil {
		return w.info, err
	}
	file, err := w.create()
	if err != nil {
		return w.info, err
	}
	defer file.Discard()
	head := w.describe(w.info)
	head.Dim = w.options.Dim
	if err := w.writeSections(file, &head); err != nil {
		return w.info, err
	}
	w.info.Bytes, w.info.Checksum, err = file.Finish(head)
	return w.info, err
}

// Expired counts the rows and entries that ttl has dropped.
func (w *Writer) Expired() int64 { return w.expired }

func (w *Writer) writeSections(file *partfile.Writer, head *description) error {
	write := w.writeAdded
	if w.revised != nil {
		write = w.writeRevised
	} else if w.spliced != nil {
		write = w.spliced.write
	}
	if err := write(file, head); err != nil {
		return err
	}
	if len(w.options.Tombstones) > 0 {
		writeTombstones(file, w.spools, w.options.Tombstones)
	}
	if w.deleted != nil {
		w.deleted.Write(file, deletedSection)
	}
	return w.spools.Err()
}

// writeAdded writes all sections but the tombstones.
func (w *Writer) writeAdded(file *partfile.Writer, head *description) error {
	w.writeKeys(file)
	if err := w.body.write(file); err != nil {
		return err
	}
	for i, f := range w.Fields {
		if err := w.writeField(file, i, head); err != nil {
			return fmt.Errorf("field %s: %w", f.Name, err)
		}
	}
	return nil
}

func (w *Writer) writeKeys(file *partfile.Writer) {
	w.keys.Write(file, keysSection)
	file.Section(hashSection, partfile.Bytes(buildHash(w.hashes.All, int(w.info.Rows))))
}

func (w *Writer) writeField(file *partfile.Writer, field int, head *description) error {
	if err := pace.Step(w.ctx); err != nil {
		return err
	}
	w.columns[field].Write(file, fieldSection(w.Fields[field]))
	return w.writeIndex(file, field, head)
}
