package table

import (
	"context"
	"time"

	"github.com/trawl/trawl/internal/base/ids"
)

// Part describes the file of one part. Manifests store it as JSON.
type Part struct {
	Number   int    `json:"number"`
	Path     string `json:"-"`
	Bytes    int64  `json:"bytes"`
	Checksum string `json:"sha256"`  // of the whole file, in hex
	Rows     int64  `json:"rows"`    // keys that have a row or a list
	Entries  int64  `json:"entries"` // of all lists; in the other kinds, Rows

	Words map[string]WordTotals `json:"words,omitempty"` // by inverted text field
}

// WordTotals is the size of a text field, as BM25 sees it.
type WordTotals struct {
	Rows   int64 `json:"rows"`   // rows that have words
	Length int64 `json:"length"` // their words, with repeats
}

// WordStats is what BM25 needs to know for one query. Shards' shares add up.
type WordStats struct {
	WordTotals
	WordRows []int64 // for each word of the query, the rows that hold it
}

// Output says where and how parts are written.
type Output struct {
	Dir     string    // must exist; it takes the parts, and scratch files meanwhile
	Now     time.Time // what ttl counts back from; zero expires nothing
	Workers int       // 0 uses all cores

	// Progress, unless nil, hears how far the stages "write" (rows or entries) and
	// "index" (vectors) have come. PartDone, unless nil, hears of each part that is
	// written, when its file is whole and synced. The calls of each never overlap.
	Progress func(stage string, done, total int64)
	PartDone func(Written) error
}

// Written is a new part, and the rows that did not get into it.
type Written struct {
	Part
	Duplicates int64 `json:"duplicates"`
	Expired    int64 `json:"expired"`
}

// BuildOptions describes a build.
type BuildOptions struct {
	Output
	Schema      *Schema
	Parts       int   // of the whole table
	Only        []int // the parts to write, rows of others being passed over; nil is all
	MemoryBytes int   // of rows held before they spill to Dir; 0 is 256 MiB
}

// Origin is where a source row stands.
type Origin struct {
	File string
	Line int64
}

// Builder turns rows into parts. It is for one goroutine.
type Builder interface {
	// Add copies a row. The order of calls is the order of the source.
	Add(row *Row, at Origin) error

	// Finish writes a file for each part, empty ones too.
	Finish(ctx context.Context) (*Built, error)

	// Close frees the scratch files, whether or not Finish was called.
	Close()
}

// Built is the outcome of a build or a fold.
type Built struct {
	Parts      []Part // by ascending number
	Duplicates int64
	Expired    int64
	Dim        int
}

// CacheOptions sizes the cache of filter bitsets.
type CacheOptions struct {
	Bytes int64 // 0 is 256 MiB
}

// FilterCache keeps the results of filters for all the tables of a node.
type FilterCache interface {
	// Bytes is how much it holds now.
	Bytes() int64
}

// OpenOptions describes the parts to serve.
type OpenOptions struct {
	Schema     *Schema
	Parts      int    // of the whole table
	Files      []Part // those held here, each with its Path; none gives an empty table that cannot fold
	Disk       bool
	Dictionary *ids.Dictionary
	Cache      FilterCache // from index.NewCache; nil makes one for this table
}

// FoldOptions describes a fold.
type FoldOptions struct {
	Output
	RefreshWords bool // recount BM25's statistics, as a snapshot does and a checkpoint must not
}

// Snapshot is a table's parts with some updates on top. It never changes, and is
// safe for concurrent use. Whatever returns one gives the caller one reference.
// The ids.Snapshot of a request must be taken after the table snapshots it reads.
type Snapshot interface {
	Retain()
	// Release drops a reference. The last one on a set of parts unmaps them.
	Release()

	// The one that suits the table's kind is not nil.
	Rows() Rows
	Lists() Lists
	Vectors() Vectors

	// Check returns the place of the first update that Apply would refuse, and why.
	Check(batch []Update) (int, error)

	// Apply returns the snapshot after the whole batch, which it copies. Updates of
	// keys in parts that are not held here are passed over.
	Apply(batch []Update) (Snapshot, error)

	// Fold writes the parts with their updates as new ones. A part that would not
	// change is returned as it was opened, with its old Path.
	Fold(ctx context.Context, o FoldOptions) (*Built, error)

	// Rewarm returns the same contents under the handles of another dictionary.
	Rewarm(ctx context.Context, d *ids.Dictionary) (Snapshot, error)

	// MarkHandles sets the bit of each handle that the table uses, as far as used reaches.
	MarkHandles(used []uint64)

	// Each visits every row in the order of keys, and a list's entries best first.
	// The row is valid during the call.
	Each(ctx context.Context, visit func(*Row) error) error

	// WordStats is the share of the parts held here, for the distinct words of a text.
	WordStats(field int, text string) WordStats

	Stats() Stats
}

// Stats is the size of a snapshot.
type Stats struct {
	Rows, Entries int64 // as in Part, with updates counted
	Dim           int
	FileBytes     int64
	WarmBytes     int64 // of the arrays that a memory table builds beside its files
	ChangedKeys   int64 // keys in the overlay of updates
	OverlayBytes  int64
	ShouldFold    bool // the overlay has begun to cost more than a fold would
}
