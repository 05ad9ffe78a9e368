package index

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"

	"github.com/trawl/trawl/index/internal/part"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/table"
)

// FoldOptions describes a fold.
type FoldOptions struct {
	Output
	RefreshWords bool // recount BM25's statistics, as a snapshot does and a checkpoint must not
	SharesFiles  bool // a new part may have a Base, as a checkpoint's may and a store's must not
}

// partChanges is the share of the overlay that belongs to one part.
type partChanges struct {
	any        bool
	vectors    bool     // some of its own rows have new ones
	slots      []uint32 // of its own rows
	added      []keyed
	entries    int // of lists, that the overlay itself holds
	tombstones []part.KeyedTombstone
}

// Fold writes the parts with their updates as new ones. A part that would not change is returned as it was opened,
// with its old Path. One in which only fields and vectors change keeps its other columns and indexes,
// and one of lists copies the entries that it still has.
func (s *Snapshot) Fold(ctx context.Context, o FoldOptions) (built *Built, err error) {
	defer fault.CatchMapped(&err, debug.SetPanicOnFault(true))
	if len(s.parts) == 0 && s.changedKeys > 0 {
		return nil, errors.New("a table that was opened with no parts cannot be folded")
	}
	if s.schema.Partition != nil {
		built, err = foldPartitioned(ctx, s, o)
	} else {
		built, err = foldParts(ctx, s, o)
	}
	if err == nil {
		passTimesOn(s, built)
	}
	return built, err
}

func foldParts(ctx context.Context, s *Snapshot, o FoldOptions) (*Built, error) {
	s.folded.Store(true)
	changes, numbers := newIterator(s).paced(ctx).changesByPart(), make([]int, len(s.parts))
	for i, p := range s.parts {
		numbers[i] = p.Info.Number
	}
	forgets := newForgetting(s, &o.Output)
	out := newOutput(s.schema, o.Output, s.dim, s.entryCount)
	origin := &listOrigin{base: s.base, parts: make([]*spliced, len(s.parts))}
	built, err := out.run(ctx, numbers, func(ctx context.Context, number int) (_ table.Part, err error) {
		defer fault.CatchMapped(&err, debug.SetPanicOnFault(true))
		p := s.byNumber[number]
		reusable := p.findFiles() == nil && (o.SharesFiles || p.Info.Base == nil)
		recounts := o.RefreshWords && slices.ContainsFunc(p.Texts, func(t part.TextIndex) bool { return t.Carried() })
		it, changed := newIterator(s).paced(ctx), &changes[p.index]
		var revised []bool
		same := !changed.any && !p.HasExpired(s.schema.ExpiryAt(o.Now))
		if !same || !reusable {
			revised = it.revisedFields(p, changed, s.schema.ExpiryAt(o.Now))
			same = revised != nil && !slices.Contains(revised, true) && !changed.vectors &&
				len(changed.tombstones)+p.Tombstones.Len() == 0
		}
		if same && reusable && !recounts && !forgets.dropsIDs(p) {
			out.reportWritten(int64(p.Entries))
			out.reportIndexed(int64(p.Entries))
			origin.parts[p.index] = unchangedLists(p)
			return p.Info, nil
		}
		if err := p.File.Recheck(ctx); err != nil {
			return table.Part{}, fmt.Errorf("%s: %w", p.Info.Path, err)
		}
		options := out.writerOptions(number)
		options.Old, options.CarryWords = &p.Part, !o.RefreshWords
		options.SharesOld = o.SharesFiles && reusable
		options.ChangedKeys = len(changed.slots) + len(changed.added)
		options.Tombstones = forgets.recentIDs(it.appendUnchangedTombstones(changed.tombstones, p))
		w := part.NewWriter(ctx, s.schema, options)
		defer w.Close()
		switch {
		case revised != nil:
			err = it.revise(p, changed, revised, recounts, w)
		case canSplice(s, p, changed, &o.Output):
			origin.parts[p.index], err = spliceLists(it, p, changed, w)
		default:
			err = it.rewrite(p, changed, forgets, w)
		}
		if err != nil {
			return table.Part{}, err
		}
		return out.finish(w, 0, 0)
	})
	if err == nil && s.lists != nil {
		built.origin = origin
	}
	return built, err
}

func (it *iterator) changesByPart() []partChanges {
	byPart := make([]partChanges, len(it.parts))
	for slot, c := range it.changes.All {
		it.giveWay()
		k := it.keyedSlot(slot)
		var changes *partChanges
		if slot < it.partSlots {
			changes = &byPart[it.partIndex[slot/64]]
			changes.slots = append(changes.slots, slot)
			changes.vectors = changes.vectors || it.schema.Kind == table.Dense && c.is(isUnindexed)
		} else {
			changes = &byPart[it.partOfKey(k.key).index]
			changes.added = append(changes.added, k)
		}
		changes.any = true
		if it.schema.ManyPerKey {
			changes.entries += c.ownEntries()
		}
		for _, t := range c.tombstones().all() {
			changes.tombstones = append(changes.tombstones, part.KeyedTombstone{Key: k.key, Tombstone: t})
		}
	}
	return byPart
}

func (it *iterator) rewrite(p *heldPart, changes *partChanges, forgets *forgetting, out *part.Writer) error {
	if it.lists != nil && max(p.Entries, int(it.entryCount)/len(it.parts)) > it.known.Len()/sparseSpan {
		it.notes = make([]uint32, it.known.Len())
	}
	return it.inOrder([]*heldPart{p}, changes.added, it.keyedSlot, func(k keyed) error {
		oldRow := int32(-1)
		if k.slot < it.partSlots && it.rowAt(k.slot).indexed() {
			oldRow = int32(k.slot - p.first)
		} else if it.schema.Kind == table.Dense {
			out.NoteCoded(dense{it.Snapshot}.codedOf(k.slot))
		}
		for rows := it.read(k); len(rows) > 0; rows = it.readMore(k) {
			forgets.trim(rows)
			out.AddSome(rows, it.rowNotes)
			if err := out.Advance(len(rows)); err != nil {
				return err
			}
		}
		out.EndKey(k.key, oldRow)
		return nil
	})
}

// appendUnchangedTombstones appends those of a part whose keys have no change. A change holds all that is left of
// its key's tombstones.
func (it *iterator) appendUnchangedTombstones(dst []part.KeyedTombstone, p *heldPart) []part.KeyedTombstone {
	for i := range p.Tombstones.Len() {
		if t := p.Tombstones.At(i); it.rowAt(it.find(&it.known, t.Key)).change == nil {
			dst = append(dst, t)
		}
	}
	return dst
}
