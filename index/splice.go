package index

import (
	"slices"

	"github.com/trawl/trawl/index/internal/column"
	"github.com/trawl/trawl/index/internal/part"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

// entriesPerAdded is how many entries a part must have for each new one, which a splice holds in memory.
var entriesPerAdded = 2

// spliced is how a fold has made the lists of a part from those of the old one.
type spliced struct {
	pieces []column.Piece
	added  []ids.Handle
}

// unchangedLists returns how a part is made from itself.
func unchangedLists(p *heldPart) *spliced {
	return &spliced{pieces: []column.Piece{{Count: uint32(p.Entries)}}}
}

// listFold folds a part of a kvv table by copying the entries that it still has.
type listFold struct {
	*iterator
	writer  *part.Writer
	splicer *part.ListSplicer
	added   []ids.Handle
}

// canSplice is false for a table with counts, whose states a fold trims, and where most entries are new.
func canSplice(s *Snapshot, p *heldPart, changes *partChanges, o *Output) bool {
	return s.schema.ManyPerKey && s.counting == nil && len(o.Spared) == 0 && p.Entries > 0 &&
		changes.entries*entriesPerAdded <= p.Entries
}

// ownEntries counts those of a change that are not in runs of its part's.
func (c *change) ownEntries() int {
	if long := c.box().long; long != nil {
		return long.entries
	}
	var flat flatList
	c.readList(&flat)
	return len(flat.values)
}

func spliceLists(it *iterator, p *heldPart, changes *partChanges, out *part.Writer) (*spliced, error) {
	f := listFold{iterator: it, writer: out, splicer: out.SpliceLists(), added: make([]ids.Handle, 0, changes.entries)}
	added, slots, starts := changes.added, changes.slots, &p.Lists().Starts
	slices.SortFunc(added, func(a, b keyed) int { return ids.Compare(a.key, b.key) })
	slices.Sort(slots)
	for row := range uint32(p.Rows) {
		k := keyed{p.Keys.At(row), p.first + row}
		for ; len(added) > 0 && ids.Compare(added[0].key, k.key) < 0; added = added[1:] {
			if err := f.addChanged(added[0]); err != nil {
				return nil, err
			}
		}
		var err error
		if len(slots) > 0 && slots[0] == k.slot {
			slots, err = slots[1:], f.addChanged(k)
		} else {
			from, to := starts.Span(row)
			f.splicer.KeepEntries(uint32(from), uint32(to-from))
			out.EndKey(k.key, -1)
			err = out.Advance(int(to - from))
		}
		if err != nil {
			return nil, err
		}
	}
	for _, k := range added {
		if err := f.addChanged(k); err != nil {
			return nil, err
		}
	}
	return &spliced{f.splicer.Pieces, f.added}, nil
}

func (f *listFold) addChanged(k keyed) error {
	defer f.writer.EndKey(k.key, -1)
	r := f.rowAt(k.slot)
	if !r.exists() {
		return nil
	}
	if r.change.box().long != nil {
		return f.addLong(k)
	}
	var flat flatList
	r.change.readList(&flat)
	own := 0
	addOwn := func(end int) {
		for ; own < end; own++ {
			f.scratch.Reset()
			entry := table.Row{
				Key: k.key, Value: f.known.ID(flat.values[own]), Score: flat.score(own),
				Fields: value.Values.Make(&f.scratch, len(f.schema.Fields)),
			}
			flat.record(own).Read(&f.scratch, entry.Fields)
			f.add(&entry, flat.values[own])
		}
	}
	for _, run := range flat.runs {
		addOwn(int(run.after))
		f.splicer.KeepEntries(run.from, run.count)
	}
	addOwn(len(flat.values))
	return f.writer.Advance(flat.len())
}

// addLong takes all entries of a list in levels for new ones.
func (f *listFold) addLong(k keyed) error {
	for rows := f.read(k); len(rows) > 0; rows = f.readMore(k) {
		for i, h := range f.list.values[f.listed-len(rows) : f.listed] {
			f.add(&rows[i], h)
		}
		if err := f.writer.Advance(len(rows)); err != nil {
			return err
		}
	}
	return nil
}

func (f *listFold) add(entry *table.Row, h ids.Handle) {
	if f.splicer.AddEntry(entry) {
		f.added = append(f.added, h)
	}
}
