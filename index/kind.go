package index

import (
	"context"

	"github.com/trawl/trawl/index/internal/part"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/table"
)

// kind is what an open table does differently for each table.Kind. It is chosen once for a table, and no request goes
// through it: the readers kv, kvv and dense are concrete. docs/adding-a-table-kind.md says how to write one.
type kind interface {
	// layout is how the kind's rows are encoded, written and opened.
	layout() part.Layout

	// warm builds what a memory table keeps beside its files, once its keys have handles.
	warm(ctx context.Context, b *base) error

	// start prepares the first snapshot on a base.
	start(s *Snapshot)

	// check refuses an update, other than a delete, that apply could not take. It returns the table's dim after it.
	check(s *part.ResolvedSchema, u *table.Update, dim int) (int, error)

	// apply lays a checked batch over the table.
	apply(a *applier, batch []table.Update)

	// read appends to it.rows what an existing key holds, or the first entries of its list.
	read(it *iterator, key string, r row)

	// mostUnindexed is how many unindexed rows a table of so many rows may have before it should fold.
	mostUnindexed(s *part.ResolvedSchema, rows int64) int64
}

// kindOf returns nil for a kind that is not known.
func kindOf(k table.Kind) kind {
	switch k {
	case table.KV:
		return kvKind{}
	case table.KVV:
		return kvvKind{}
	case table.Dense:
		return denseKind{}
	}
	return nil
}

// resolve chooses a table's kind, and resolves its schema.
func resolve(s *table.Schema, parts int) (kind, *part.ResolvedSchema, error) {
	k := kindOf(s.Kind)
	if k == nil {
		return nil, nil, fault.Bad("%q is not a kind of table", s.Kind)
	}
	resolved, err := part.Resolve(s, k.layout(), parts)
	return k, resolved, err
}
