package op

import (
	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/expr"
)

// memo keeps, through the rounds of Briefly, what is the same in all of them. Otherwise a long list would
// cost its length again in each.
type memo struct {
	expr.Memo
	sources *remembered
}

type remembered struct {
	source *Source
	scalar value.Value
	index  batch.Index
	column value.Column
	next   *remembered
}

var rememberedKind = arena.NewKind[remembered]()

// Memo implements expr.Blocks.
func (v *env) Memo() *expr.Memo {
	if v.x.Arena != v.x.brief {
		return nil
	}
	return &v.x.memo.Memo
}

// remember returns what is kept of a source. The first time, fill makes it, in the arena that lasts.
func (v *env) remember(source *Source, fill func(*remembered) error) (*remembered, error) {
	x := v.x
	for m := x.memo.sources; m != nil; m = m.next {
		if m.source == source {
			return m, nil
		}
	}
	x.Arena = x.memo.Arena
	defer func() { x.Arena = x.brief }()
	m := rememberedKind.New(x.Arena)
	if err := fill(m); err != nil {
		return m, err
	}
	m.source, m.next = source, x.memo.sources
	x.memo.sources = m
	return m, nil
}
