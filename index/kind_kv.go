package index

import (
	"context"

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
		s.ranks = newRanks(s.files)
	}
}

func (kvKind) check(s *part.ResolvedSchema, u *table.Update, dim int) (int, error) {
	if u.Op == table.Replace {
		return dim, refuseReplace()
	}
	return s.CheckRow(&u.Row, dim)
}

func (kvKind) apply(a *applier, batch []table.Update) {
	if a.counting != nil {
		a.applyEvents(batch)
		return
	}
	if a.schema.Partition != nil {
		a.applyDated(batch)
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
	var r unindexedRow
	for _, field := range a.schema.TextFields {
		a.language(field).Terms(c.field(field).Str(), r.words.add)
	}
	a.addUnindexed(t, c, r)
}

func (kvKind) read(it *iterator, key string, r row) {
	it.rows = append(it.rows, table.Row{Key: key, Fields: it.fields(r)})
}

func (kvKind) mostUnindexed(rows int64) int64 { return max(foldTexts, rows/foldTextsShare) }
