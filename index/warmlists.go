package index

import (
	"context"
	"unsafe"

	"github.com/trawl/trawl/index/internal/column"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/pace"
	"github.com/trawl/trawl/internal/base/pages"
)

// warmLists is the entries of a memory table's part: the handles of one list after another. Scores that are float32
// follow each list's handles, so that a list is read from one place.
type warmLists struct {
	words  []ids.Handle
	scored bool
}

// at returns the list that has the entries from one up to another. Its scores are nil unless they are held here.
func (w *warmLists) at(from, to int64) ([]ids.Handle, []float32) {
	if !w.scored {
		return w.words[from:to], nil
	}
	scores := w.words[from+to : 2*to]
	return w.words[2*from : from+to], unsafe.Slice((*float32)(unsafe.Pointer(unsafe.SliceData(scores))), len(scores))
}

func (b *base) warmListsOf(ctx context.Context, p *heldPart) (w warmLists, err error) {
	stored, size := p.Lists(), p.Entries
	if w.scored = stored.Scores.Singles != nil; w.scored {
		size *= 2
	}
	if w.words, err = pages.Make[ids.Handle](&b.memory, size); err != nil {
		return w, err
	}
	var scratch pages.Group
	defer scratch.Free()
	fill, err := b.handleSource(ctx, p, &scratch)
	var paced int64
	for row := uint32(0); int(row) < p.Rows && err == nil; row++ {
		from, to := stored.Starts.Span(row)
		handles, scores := w.at(from, to)
		fill(uint32(from), handles)
		if w.scored {
			copy(scores, stored.Scores.Singles[from:])
		}
		if to-paced >= copyBatch {
			paced, err = to, pace.Step(ctx)
		}
	}
	return w, err
}

// handleSource returns what gives the handles of a part's entries, list after list.
func (b *base) handleSource(ctx context.Context, p *heldPart, scratch *pages.Group) (func(from uint32, out []ids.Handle), error) {
	if o := b.origin; o != nil && o.parts[p.index] != nil {
		c := handleCopier{spliced: *o.parts[p.index], old: &o.base.lists[p.index], starts: &o.base.parts[p.index].Lists().Starts}
		return c.fill, nil
	}
	// Terms get their handles once each, which are then copied to the entries.
	values := &p.Lists().Values
	terms, err := pages.Make[ids.Handle](scratch, values.Terms())
	if err == nil {
		err = b.numberValues(ctx, p, terms)
	}
	return func(from uint32, out []ids.Handle) { values.Translate(from, terms, out) }, err
}

// listOrigin is where the parts of a fold have their entries from.
type listOrigin struct {
	base  *base
	parts []*spliced // by index of part; nil for one that was written anew
}

// handleCopier goes through the pieces of a splice, and the old part's lists in step.
type handleCopier struct {
	spliced
	piece column.Piece // what is left of the one at hand

	old      *warmLists
	starts   *column.Ints
	row      uint32 // the next one
	from, to int64  // the entries of the one before
}

func (c *handleCopier) fill(_ uint32, out []ids.Handle) {
	for len(out) > 0 {
		var n int
		switch p := &c.piece; {
		case p.Count > 0:
			for ; c.to <= int64(p.From); c.row++ {
				c.from, c.to = c.to, c.starts.At(c.row+1)
			}
			handles, _ := c.old.at(c.from, c.to)
			n = copy(out[:min(len(out), int(p.Count))], handles[int64(p.From)-c.from:])
			p.From, p.Count = p.From+uint32(n), p.Count-uint32(n)
		case p.Added > 0:
			n = copy(out, c.added[:p.Added])
			c.added, p.Added = c.added[n:], p.Added-uint32(n)
		default:
			c.piece, c.pieces = c.pieces[0], c.pieces[1:]
		}
		out = out[n:]
	}
}
