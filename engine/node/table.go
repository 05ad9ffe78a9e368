package node

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/trawl/trawl/engine/internal/invariants"
	"github.com/trawl/trawl/engine/internal/kafka"
	"github.com/trawl/trawl/engine/internal/position"
	"github.com/trawl/trawl/engine/internal/replay"
	"github.com/trawl/trawl/engine/internal/wal"
	"github.com/trawl/trawl/engine/store"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/table"
)

// tableDeps is all that a live table needs of its node.
type tableDeps struct {
	log         wal.Log
	store       *store.Store
	logger      *slog.Logger
	deadLetters *deadLetters     // nil in a one-shot node
	publish     func(*liveTable) // shows readers the state of a table that is locked
}

// liveTable is one table of a release with the updates since. It serves in every later
// release that leaves it unchanged.
type liveTable struct {
	tableDeps
	name    string
	entry   store.Table
	held    []table.Part // those of entry that this node holds
	sharded bool         // other nodes hold the rest

	limits limits.Limits
	chunks chunkPool
	newest func() store.Table // as the store has it now

	schemaText, schemaName string            // as the log and a topic note it with each update
	eventSchemas           map[string]string // by stream, as the log notes it with each batch of events

	topic  *kafka.Topic // nil without a stream, as reader is
	reader *kafka.Reader

	compaction replay.CompactionCheck
	loadedAt   time.Time // zero unless it is a one-shot node's, which never folds it

	acceptsLoss bool     // it loads across gaps in its updates
	losses      warnings // the gaps that it has crossed

	marking     invariants.Mutex
	markedStamp atomic.Int64 // see markLog
	markAgainAt atomic.Int64 // in Unix nanoseconds

	life context.Context
	stop context.CancelFunc

	// firstVector lets batches in one at a time until the length of vectors is settled.
	firstVector invariants.Mutex
	folding     invariants.Mutex

	mu         invariants.Mutex
	state      stateRef
	position   position.Position // what state holds; its Offsets are replaced, never changed
	logName    string            // of the local log, once there is one
	dictionary *ids.Dictionary
	backlogs   []*backlog
	retired    bool
	withheld   bool // its state is about to be published with those of other tables

	newestMillis int64 // of the messages applied; see warnOfLateLocked
	foldedMillis int64 // when a fold last began that may have dropped expired rows
	late         bool
	outrankedAt  time.Time  // when warnOfOutrankedLocked last asked the brokers
	crossings    *crossings // nil unless it looks for them
	order        orderNotes // as they were restored, and any later warning

	// Status reads these without waiting for mu.
	unfolded        atomic.Int64 // updates since the last checkpoint
	deadLetterCount atomic.Int64
	foldedAt        atomic.Int64 // or loaded at, in Unix nanoseconds
	checkpointedAt  atomic.Int64 // likewise, by a fold or a delta
	outdated        atomic.Bool  // it has warned of a renamed column
	misses          misses
	warnings        warnings
	unready         warnings // see setUnready

	restUntil time.Time // no fold starts earlier; for the folding goroutine alone
}

// newLiveTable returns a table that has no state yet.
func newLiveTable(deps tableDeps, name string, entry store.Table, lim limits.Limits) *liveTable {
	t := &liveTable{
		tableDeps:   deps,
		name:        name,
		entry:       entry,
		limits:      lim,
		position:    entry.Position,
		firstVector: invariants.Mutex{Rank: rankFirstVector},
		marking:     invariants.Mutex{Rank: rankMarking},
		folding:     invariants.Mutex{Rank: rankFolding},
		mu:          invariants.Mutex{Rank: rankTable, ManyUnder: rankSeveral},
	}
	t.schemaText, t.schemaName = replay.Describe(entry.UpdateSchema())
	t.eventSchemas = map[string]string{}
	for _, feed := range entry.Feeds {
		schema := entry.UpdateSchema()
		schema.Feed = &feed
		t.eventSchemas[feed.Stream.Name], _ = replay.Describe(schema)
	}
	t.chunks.idle.New = func() any { return t.newChunk() }
	t.foldedAt.Store(time.Now().UnixNano())
	t.checkpointedAt.Store(t.foldedAt.Load())
	return t
}

// among returns a test for the parts that have the contents of one of these.
func among(parts []table.Part) func(table.Part) bool {
	return func(part table.Part) bool {
		return slices.ContainsFunc(parts, func(p table.Part) bool { return p.Checksum == part.Checksum })
	}
}

// close retires the table. Views keep what they have of it.
func (t *liveTable) close() {
	t.stop()
	if t.reader != nil {
		t.reader.Stop()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.retired = true
	t.state.release()
}

func closeTables(tables []*liveTable) {
	for _, t := range tables {
		t.close()
	}
}

func (t *liveTable) warn(subject, format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	if t.warnings.set(subject, text) {
		t.logger.Warn(text, "table", t.name)
	}
}

// retain returns a reference to the table's state, and the position that it stands at.
func (t *liveTable) retain() (stateRef, position.Position, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.retired {
		return stateRef{}, position.Position{}, errRetired
	}
	return t.state.clone(), t.position, nil
}
