package index

import (
	"context"
	"unsafe"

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
	// Terms are looked up once each, and their handles then copied to the entries.
	var scratch pages.Group
	defer scratch.Free()
	terms, err := pages.Make[ids.Handle](&scratch, stored.Values.Terms())
	if err == nil {
		err = b.internTerms(ctx, &stored.Values, terms)
	}
	var paced int64
	for row := uint32(0); int(row) < p.Rows && err == nil; row++ {
		from, to := stored.Starts.Span(row)
		handles, scores := w.at(from, to)
		stored.Values.Translate(uint32(from), terms, handles)
		if w.scored {
			copy(scores, stored.Scores.Singles[from:])
		}
		if to-paced >= copyBatch {
			paced, err = to, pace.Step(ctx)
		}
	}
	return w, err
}
