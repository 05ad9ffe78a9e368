package expr

import (
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/value"
)

// Blocks is an Env whose candidates may come block after block.
type Blocks interface {
	// Memo returns the same memo for every block, or nil if there is only one. While there is a memo, what
	// Scalar returns lasts as long as its arena.
	Memo() *Memo
}

// Memo keeps the sets of the lists that are the same for every block.
type Memo struct {
	Arena *arena.Arena // that outlasts the blocks
	lists *keptList
}

// keptList is a list in a memo, with its set once that is asked for. A nil one has no sets.
type keptList struct {
	node   *node
	column value.Column
	arena  *arena.Arena
	next   *keptList

	ofStrings set[string]
	ofInts    set[int64]
	ofFloats  set[float64]
}

var keptLists = arena.NewKind[keptList]()

// lists evaluates an operand that is searched in. If it is the same for every block, that is done once.
func (e *evaluator) lists(n *node) (value.Column, *keptList) {
	var memo *Memo
	if blocks, ok := e.env.(Blocks); ok && !n.varies {
		memo = blocks.Memo()
	}
	if memo == nil {
		return e.eval(n), nil
	}
	for kept := memo.lists; kept != nil; kept = kept.next {
		if kept.node == n {
			return kept.column, kept
		}
	}
	own := e.arena
	e.arena = memo.Arena
	column := e.eval(n)
	e.arena = own
	if e.err != nil {
		return column, nil
	}
	kept := keptLists.New(memo.Arena)
	*kept = keptList{node: n, column: column, arena: memo.Arena, next: memo.lists}
	memo.lists = kept
	return column, kept
}

func (k *keptList) strings() *set[string] {
	if k == nil {
		return nil
	}
	return filled(k, &k.ofStrings, stringsOf)
}

func (k *keptList) ints() *set[int64] {
	if k == nil {
		return nil
	}
	return filled(k, &k.ofInts, intsOf)
}

func (k *keptList) floats() *set[float64] {
	if k == nil {
		return nil
	}
	return filled(k, &k.ofFloats, floatsOf)
}

func filled[T comparable](k *keptList, s *set[T], elements func(*arena.Arena, value.Value) []T) *set[T] {
	if s.countedIn == nil {
		*s = newCountingSet(k.arena, elements(k.arena, k.column.Lists[0]))
	}
	return s
}
