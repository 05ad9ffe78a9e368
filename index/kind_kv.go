package index

import (
	"context"
	"math"
	"unsafe"

	"github.com/trawl/trawl/index/internal/part"
	"github.com/trawl/trawl/internal/table"
)

// A kv table should fold once it has both so many unindexed texts, and one for every so many rows.
const foldTexts, foldTextsShare = 16384, 32

// kv is a snapshot as table.Rows.
type kv struct{ *Snapshot }

// Rows returns the reader of a kv table, and nil for another kind.
func (s *Snapshot) Rows() table.Rows {
	if s.schema.Kind != table.KV {
		return nil
	}
	return kv{s}
}

type kvKind struct{}

func (kvKind) layout() part.Layout { return part.KV{} }

func (kvKind) warm(context.Context, *base) error { return nil }

func (kvKind) start(s *Snapshot) {
	if s.counting != nil {
		s.ranks = newRanks(s)
	}
}

func (kvKind) check(s *part.ResolvedSchema, u *table.Update, dim int) (int, error) {
	if u.Op == table.Replace {
		return dim, refuseReplace()
	}
	return s.CheckRow(&u.Row, dim)
}

func (kvKind) apply(a *applier, batch []table.Update) {
	kv{a.Snapshot}.shortenLog()
	if a.counting != nil {
		a.applyEvents(batch)
		return
	}
	if a.schema.Partition != nil {
		datedApplier{a}.apply(batch)
		return
	}
	for i := range batch {
		if t, c := a.updateRow(batch, i); c != nil {
			a.trackTexts(&t, c)
			a.putRow(&t, c)
		}
	}
}

// trackTexts notes a row whose texts are new. Most updates bring none, and the index goes on serving their row.
func (a *applier) trackTexts(t *target, c *draft) {
	if len(a.schema.TextFields) == 0 {
		return
	}
	same := t.exists()
	for _, field := range a.schema.TextFields {
		same = same && c.field(field).Str() == t.field(nil, field).Str()
	}
	if same {
		c.unindexed = t.change.unindexed()
		return
	}
	var words signature
	count := 0
	for _, field := range a.schema.TextFields {
		a.language(field).Terms(c.field(field).Str(), func(word string) {
			words.add(word)
			count++
		})
	}
	if count == 0 {
		c.unindexed = noWords
		return
	}
	a.claim(t)
	c.unindexed = a.addText(t.slot, words, count)
}

// unindexedTexts is the rows whose texts no part has indexed. One is void once its slot has changed them again.
type unindexedTexts struct {
	slots  []uint32
	groups []textGroup
}

// textGroup is the rows from the group before it up to an end. Short texts share one until it has wordsInGroup.
type textGroup struct {
	words signature
	end   uint32
}

const (
	wordsInGroup = 8
	// noWords is the index, plus one, of texts that no search can find.
	noWords = math.MaxInt32
)

// addText returns the row's index plus one.
func (a *applier) addText(slot uint32, words signature, count int) uint32 {
	if a.groupWords == 0 || a.groupWords >= wordsInGroup {
		a.newTexts.groups, a.groupWords = append(a.newTexts.groups, textGroup{}), 0
		a.heldBytes += int64(unsafe.Sizeof(textGroup{}))
	}
	a.groupWords += count
	a.newTexts.slots = append(a.newTexts.slots, slot)
	group := &a.newTexts.groups[len(a.newTexts.groups)-1]
	for i := range words {
		group.words[i] |= words[i]
	}
	group.end = uint32(len(a.newTexts.slots))
	return group.end
}

func (kvKind) read(it *iterator, key string, r row) {
	it.rows = append(it.rows, table.Row{Key: key, Fields: it.fields(r)})
}

func (kvKind) mostUnindexed(_ *part.ResolvedSchema, rows int64) int64 {
	return max(foldTexts, rows/foldTextsShare)
}
