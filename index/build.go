package index

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/trawl/trawl/index/internal/part"
	"github.com/trawl/trawl/index/internal/sorter"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/table"
)

// BuildOptions describes a build.
type BuildOptions struct {
	Output
	Schema      *table.Schema
	Parts       int   // of the whole table
	Only        []int // the parts to write, rows of others being passed over; nil is all
	MemoryBytes int   // of rows held before they spill to Dir; 0 is 256 MiB

	// Reuse, unless nil, finds a stored partition by its Digest, which is then not written again. Calls overlap.
	Reuse func(digest string) (table.Part, bool)
}

// Builder sorts a source's rows by part and key, and then writes each part. It is for one goroutine.
type Builder struct {
	schema *part.ResolvedSchema
	layout part.Layout
	output Output
	wanted []bool // by part
	sorter *sorter.Sorter
	dim    int
	added  int64
	files  []string // that origins name

	lifetimes []lifetimes // by part

	// In a table with counts.
	events      *eventReader
	arrival     int64 // of every event
	newestEvent int64

	eventIDs []Tombstone // see KeepEventIDs

	// In a table by date.
	newest int
	reuse  func(string) (table.Part, bool)

	record   []byte
	lastKey  []byte // with its part, as sources often bring a list's entries together
	lastPart int
}

// NewBuilder starts the build of a table.
func NewBuilder(o BuildOptions) (*Builder, error) {
	k, r, err := resolve(o.Schema, o.Parts)
	if err != nil {
		return nil, err
	}
	b := &Builder{schema: r, layout: k.layout(), output: o.Output, dim: r.Dim, lifetimes: newPartLifetimes(r)}
	if c := newCounting(o.Schema); c != nil {
		if b.events, err = c.newEventReader(); err != nil {
			return nil, err
		}
		b.arrival, b.newestEvent = cmp.Or(o.Now, time.Now()).UnixMicro(), math.MinInt64
	}
	b.newest, b.reuse = table.NoPartition, o.Reuse
	b.wanted = slices.Repeat([]bool{o.Only == nil}, o.Parts)
	for _, number := range o.Only {
		if number < 0 || number >= o.Parts {
			return nil, fault.Bad("there is no part %d among %d", number, o.Parts)
		}
		b.wanted[number] = true
	}
	b.sorter = sorter.New(o.Dir, o.Parts, cmp.Or(o.MemoryBytes, defaultBuildBytes), workers(o.Workers))
	return b, nil
}

// Add copies a row. The order of calls is the order of the source.
func (b *Builder) Add(row *table.Row, at table.Origin) error {
	if err := b.check(row); err != nil {
		return fmt.Errorf("%s: %w", formatOrigin(at), err)
	}
	if b.events != nil {
		if row = b.events.read(row, b.arrival); row == nil {
			return nil
		}
		b.newestEvent = max(b.newestEvent, row.Fields[b.events.Time].Int())
	}
	if dates := b.schema.Partition; dates != nil {
		b.newest = dates.Advance(b.newest, row.Fields[b.schema.DateField], b.output.Now)
	}
	if string(b.lastKey) != row.Key {
		b.lastKey = append(b.lastKey[:0], row.Key...)
		b.lastPart = ids.Part(row.Key, b.schema.PartCount)
	}
	if !b.wanted[b.lastPart] {
		return nil
	}
	if b.lifetimes != nil {
		b.lifetimes[b.lastPart].addFields(row.Fields, b.arrival)
	}
	b.record = part.AppendRow(b.record[:0], b.schema.Schema, b.layout, row)
	if b.schema.Duplicates == refuseRepeats {
		if len(b.files) == 0 || b.files[len(b.files)-1] != at.File {
			b.files = append(b.files, strings.Clone(at.File))
		}
		b.record = binary.AppendVarint(binary.AppendUvarint(b.record, uint64(len(b.files)-1)), at.Line)
	} else if b.keepsLatest() {
		timed := byte(0)
		if at.Timed {
			timed = 1
		}
		b.record = append(b.record, timed)
	}
	b.added++
	return b.sorter.Add(b.lastPart, row.Key, b.record)
}

// keepsLatest reports whether a repeated entry whose score is a time is decided by it.
func (b *Builder) keepsLatest() bool { return b.schema.ManyPerKey && b.schema.Duplicates == keepLast }

func (b *Builder) check(row *table.Row) (err error) {
	if err := part.CheckID("key", row.Key); err != nil {
		return err
	}
	b.dim, err = b.schema.CheckRow(row, b.dim)
	return err
}

func formatOrigin(at table.Origin) string { return fmt.Sprintf("%s:%d", at.File, at.Line) }

// Finish writes a file for each part, empty ones too.
func (b *Builder) Finish(ctx context.Context) (*Built, error) {
	defer b.Close()
	if err := b.sorter.Seal(); err != nil {
		return nil, err
	}
	var numbers []int
	for number, wanted := range b.wanted {
		if wanted {
			numbers = append(numbers, number)
		}
	}
	if b.events != nil {
		b.output.Now = forgetTime(b.newestEvent)
	}
	if b.schema.Partition != nil {
		return b.finishPartitioned(ctx, numbers)
	}
	out := newOutput(b.schema, b.output, b.dim, b.added)
	out.lifetimes = b.lifetimes
	return out.run(ctx, numbers, func(ctx context.Context, number int) (table.Part, error) {
		w := part.NewWriter(ctx, b.schema, out.writerOptions(number))
		defer w.Close()
		b.addEventIDs(w, number)
		r := resolver{Builder: b, writer: w, expiry: b.output.expiry(b.schema)}
		addKey := r.addKey
		if b.events != nil {
			addKey = r.addEvents
		}
		if err := b.sorter.Each(number, addKey); err != nil {
			return table.Part{}, err
		}
		return out.finish(w, r.duplicates, r.expired)
	})
}

// Close frees the scratch files, whether or not Finish was called.
func (b *Builder) Close() { b.sorter.Close() }
