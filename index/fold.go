package index

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/table"
)

// FoldOptions describes a fold.
type FoldOptions struct {
	Output
	RefreshWords bool // recount BM25's statistics, as a snapshot does and a checkpoint must not
}

// partChanges is the share of the overlay that belongs to one part.
type partChanges struct {
	any   bool
	added []keyed
	gone  []goneID
}

// Fold writes the parts with their updates as new ones. A part that would not change is returned as it was opened,
// with its old Path.
func (s *Snapshot) Fold(ctx context.Context, o FoldOptions) (_ *Built, err error) {
	defer fault.CatchMapped(&err, debug.SetPanicOnFault(true))
	if len(s.parts) == 0 && s.changedKeys > 0 {
		return nil, errors.New("a table that was opened with no parts cannot be folded")
	}
	changes, numbers := s.changesByPart(), make([]int, len(s.parts))
	for i, p := range s.parts {
		numbers[i] = p.info.Number
	}
	out := newOutput(s.rules, o.Output, s.dim, s.entryCount)
	return out.run(ctx, numbers, func(ctx context.Context, number int) (_ table.Part, err error) {
		defer fault.CatchMapped(&err, debug.SetPanicOnFault(true))
		p := s.byNumber[number]
		_, lost := os.Stat(p.info.Path) // a checkpoint may be removed while it is mapped
		recounts := o.RefreshWords && slices.ContainsFunc(p.texts, func(t textIndex) bool { return t.carried != nil })
		if !changes[p.place].any && lost == nil && !recounts && !p.hasExpired(s.expiryAt(o.Now)) {
			out.reportWritten(int64(p.entries))
			out.reportIndexed(int64(p.entries))
			return p.info, nil
		}
		if err := p.file.Recheck(); err != nil {
			return table.Part{}, fmt.Errorf("%s: %w", p.info.Path, err)
		}
		w := out.newPart(ctx, number)
		defer w.close()
		w.old, w.oldWords = p, !o.RefreshWords
		if err := s.newWalker().rewrite(p, &changes[p.place], w); err != nil {
			return table.Part{}, err
		}
		return w.finish()
	})
}

func (s *Snapshot) changesByPart() []partChanges {
	byPart, w := make([]partChanges, len(s.parts)), s.newWalker()
	for slot, c := range s.changes.All {
		k := w.keyedSlot(slot)
		var changes *partChanges
		if slot < s.partSlots {
			changes = &byPart[s.placeOf[slot/64]]
		} else {
			changes = &byPart[s.home(k.key).place]
			changes.added = append(changes.added, k)
		}
		changes.any = true
		for _, t := range c.gone {
			changes.gone = append(changes.gone, goneID{k.key, t})
		}
	}
	return byPart
}

func (p *part) hasExpired(e expiry) bool {
	for i := 0; e.field >= 0 && i < p.entries; i++ {
		if e.passed(p.columns[e.field].At(nil, uint32(i))) {
			return true
		}
	}
	return false
}

func (w *walker) rewrite(p *part, changes *partChanges, out *partWriter) error {
	if w.Kind == table.KVV && !w.disk && p.entries > w.known.Len()/sparseSpan {
		w.notes = make([]uint32, w.known.Len())
	}
	out.gone = changes.gone
	for i := range p.gone.versions.Len() {
		// A change holds all that is left of its key's tombstones.
		if id := p.gone.at(i); w.rowAt(w.find(&w.known, id.key)).change == nil {
			out.gone = append(out.gone, id)
		}
	}
	return w.inOrder([]*part{p}, changes.added, w.keyedSlot, func(k keyed) error {
		oldRow := int32(-1)
		if k.slot < w.partSlots && w.rowAt(k.slot).indexed() {
			oldRow = int32(k.slot - p.first)
		}
		rows := w.read(k)
		out.add(rows, w.rowNotes, oldRow)
		return out.advance(len(rows))
	})
}
