package table

import (
	"time"

	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
)

// Hit is an id with its score.
type Hit struct {
	ID    ids.Handle
	Score float64
}

// Rows reads a kv table.
type Rows interface {
	// Fetch tells which keys have a row, and gives a column for each of fields,
	// null where there is no row.
	Fetch(c *Call, keys []ids.Handle, fields []int) (found []bool, columns []value.Column, err error)

	// Match returns exactly the ids that pass p, those with no row included. It
	// returns nil when the caller, who is about to test so many ids, does better to
	// fetch their fields.
	Match(c *Call, p *Predicate, tests int) (*ids.Set, error)

	// Search returns the best rows in rank order.
	Search(c *Call, s *Search) ([]Hit, error)

	// KeptFrom returns the time before which rows are past partition.keep, or zero if none is.
	KeptFrom() time.Time
}

// Search asks a kv table for its best K rows.
type Search struct {
	K     int
	Where *Predicate // nil passes all
	After *Position  // keeps only the rows that sort after it

	// With HasText, rows must match Text in Fields, and score the weighted sum of those fields' BM25, not 1.
	HasText  bool
	Text     string
	Match    Match
	Fields   []SearchField
	Words    []WordStats // of the whole table, for each of Fields; nil if all its parts are held here
	Unscored bool        // no score is wanted, so Words is not needed

	// Judge, unless nil, sees the rows that passed so far, a block at a time. It
	// drops a row by setting its score to NaN, and may change scores if Rescores.
	Judge    func(block Block, scores []float64) error
	Rescores bool

	// With Visits, which needs Rescores, there are no hits: the rows go to Judge or Counter alone. None is held,
	// so they do not count as entries read.
	Visits  bool
	Counter *Counter

	// ByCount says that Judge gives each row the count in CountField, so that most rows need not be read.
	ByCount    bool
	CountField int
}

// Counter counts the rows of a search, in place of a Judge.
type Counter struct {
	By int // a field, or -1 to count all rows under null

	// Add is told of some rows that have a value, which is valid during the call. It may hear of a value many times.
	Add func(v value.Value, rows int) error
}

// Position is a point in rank order: by descending score, and then by id.
type Position struct {
	Score float64
	ID    string
}

// Block is some rows of a search. It is valid during one call of Judge.
type Block interface {
	Handles(c *Call) []ids.Handle
	Key(row int) Key
	Field(c *Call, field int) value.Column
}

// Key names a row as its table does, so that nothing is looked up: by its ID, which is valid until the request
// ends, or if that is empty by its Handle.
type Key struct {
	ID     string
	Handle ids.Handle
}

// Lists reads a kvv table.
type Lists interface {
	// Fetch returns, for each key, the first entries of its list with the given fields.
	Fetch(c *Call, keys []ids.Handle, first int, fields []int) ([]List, error)
}

// List is the start of a key's entries, best first. Scores are in Narrow where
// float32 loses nothing, or else in Wide; with neither they are all 1.
type List struct {
	Values []ids.Handle
	Narrow []float32
	Wide   []float64
	Fields []value.Column
	Total  int // the length of the whole list
}

// Score returns the score of entry i.
func (l *List) Score(i int) float64 {
	switch {
	case l.Narrow != nil:
		return float64(l.Narrow[i])
	case l.Wide != nil:
		return l.Wide[i]
	}
	return 1
}

// Vectors reads a dense table.
type Vectors interface {
	// Dim is the length of the vectors, or 0 if the table has never held one.
	Dim() int

	// Fetch returns each key's vector, or nil.
	Fetch(c *Call, keys []ids.Handle) ([][]float32, error)

	// Nearest returns each query's hits in rank order: K of them, unless fewer
	// rows pass.
	Nearest(c *Call, n *Nearest) ([][]Hit, error)
}

// Nearest asks a dense table for the rows most like some vectors.
type Nearest struct {
	Queries    [][]float32 // of length Dim, finite, and not all zeros under cosine
	K          int
	Exact      bool
	Ef, Nprobe int // 0 leaves the choice to the index
	Whole      Whole

	// A row must pass all three. Keep, unless nil, is what no index can decide; its
	// result is valid until its next call.
	Where   []Condition
	Exclude []ids.Handle
	Keep    func(rows []ids.Handle) ([]bool, error)
}

// Probe is what the node that runs a request settles for a search or a Nearest, so that
// every shard looks for the same thing.
type Probe struct {
	K       int
	Queries [][]float32
	Exact   bool
	Whole   Whole
	Words   []WordStats // for each searched field
	Only    string      // unless empty, the one id to score, whatever the node's conditions
}

// Condition is a predicate on the row of a kv table that has the same key.
type Condition struct {
	Table     Rows
	Predicate *Predicate
}

// Arena kinds for the results of table calls.
var (
	ListKind   = arena.NewKind[List]()
	VectorKind = arena.NewKind[[]float32]()
	HitsKind   = arena.NewKind[[]Hit]()
)
