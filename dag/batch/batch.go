// Package batch holds what flows along a DAG's edges: candidates as handles and
// scores, with references to the rows that they came from. Columns and channels
// stay where they were made, and are fetched through those references.
// Not a stable API.
package batch

import (
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
)

// Batch is an ordered list of candidates with distinct ids. It does not change
// once the node that made it has ended, so batches share slices freely.
type Batch struct {
	IDs     []ids.Handle
	Scores  []float64
	Columns []Column // those made here

	// Candidate i is from's row rows[i], or its row skip+i when rows is nil.
	from *Batch
	rows []int32
	skip int32

	channel int32 // one more than the recall node whose scores these are
	union   *union
}

// Column is a named column, a value for each candidate.
type Column struct {
	Name   string
	Values value.Column
}

// Arena kinds for this package's types.
var (
	Batches = arena.NewKind[*Batch]()
	Columns = arena.NewKind[Column]()
	batches = arena.NewKind[Batch]()
	unions  = arena.NewKind[union]()
)

// None has no candidates.
var None = &Batch{}

// New starts candidates that have no history.
func New(a *arena.Arena, handles []ids.Handle, scores []float64) *Batch {
	b := batches.New(a)
	b.IDs, b.Scores = handles, scores
	return b
}

// Len counts the candidates.
func (b *Batch) Len() int { return len(b.IDs) }

// SetChannel records that the given recall node made this new batch.
func (b *Batch) SetChannel(node int) { b.channel = int32(node) + 1 }

// AddColumn gives a new batch a column. For several, fill Columns at once.
func (b *Batch) AddColumn(a *arena.Arena, name string, values value.Column) {
	b.Columns = append(append(Columns.Make(a, len(b.Columns)+1)[:0], b.Columns...), Column{name, values})
}

// Slice returns a new batch of the candidates from one index up to another.
func (b *Batch) Slice(a *arena.Arena, from, to int) *Batch {
	out := New(a, b.IDs[from:to], b.Scores[from:to])
	out.from, out.skip = b, int32(from)
	return out
}

// Head returns the first n candidates, or all if there are fewer.
func (b *Batch) Head(a *arena.Arena, n int) *Batch {
	if n >= b.Len() {
		return b
	}
	return b.Slice(a, 0, n)
}

// Pick returns a new batch of the given rows, each with its score in scores.
func (b *Batch) Pick(a *arena.Arena, rows []int32, scores []float64) *Batch {
	out := New(a, Gather(a, b.IDs, rows), Gather(a, scores, rows))
	out.from, out.rows = b, arena.Clone(a, rows)
	return out
}
