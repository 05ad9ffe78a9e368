package node

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/trawl/trawl/engine/internal/kafka"
	"github.com/trawl/trawl/engine/internal/position"
	"github.com/trawl/trawl/engine/store"
	"github.com/trawl/trawl/index"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/source"
	"github.com/trawl/trawl/internal/table"
)

// liveTable is one table of a release with the updates since. It serves in every later
// release that leaves it unchanged.
type liveTable struct {
	node     *Node
	name     string
	entry    store.Table
	held     []table.Part // those of entry that this node holds
	sharded  bool         // other nodes hold the rest
	decoders sync.Pool
	reader   *kafka.Reader // nil without a topic

	life       context.Context
	stop       context.CancelFunc
	background sync.WaitGroup

	// firstVector lets batches in one at a time until the length of vectors is settled.
	firstVector sync.Mutex
	folding     sync.Mutex

	mu         sync.Mutex
	state      *index.Snapshot
	place      position.Position // what state holds; its Offsets are replaced, never changed
	log        string            // the name of the local log, once there is one
	dictionary *ids.Dictionary
	backlogs   []*backlog
	retired    bool

	// Status reads these without waiting for mu.
	unfolded    atomic.Int64 // updates since the last checkpoint
	deadLetters atomic.Int64
	foldedAt    atomic.Int64 // or loaded at, in Unix nanoseconds
	warnings    warnings

	restUntil time.Time // no fold starts earlier; for the folding goroutine alone
}

// loadTable opens a table from its checkpoint or else its release, and starts to follow
// its topic. It has yet to catch up.
func (n *Node) loadTable(ctx context.Context, name string, entry store.Table, dictionary *ids.Dictionary) (*liveTable, error) {
	held, err := n.heldParts(ctx, entry)
	if err != nil {
		return nil, err
	}
	t := &liveTable{node: n, name: name, entry: entry, held: held, sharded: n.splits(entry), dictionary: dictionary, place: entry.Place}
	t.decoders.New = func() any { return source.NewDecoder(&t.entry.Schema, entry.Options, n.Config.Limits) }
	t.foldedAt.Store(time.Now().UnixNano())
	if err := t.checkLog(); err != nil {
		return nil, err
	}
	if err := t.restore(ctx); err != nil {
		n.Logger.Warn("ignoring a checkpoint, and replaying from the release instead", "table", name, "error", err)
	}
	if t.state == nil {
		if err := t.openStored(ctx, t.held, entry.Schema.Dim); err != nil {
			return nil, err
		}
	}
	t.life, t.stop = context.WithCancel(n.life)
	if entry.Topic != "" {
		if err := t.follow(ctx); err != nil {
			t.close()
			return nil, err
		}
	}
	return t, nil
}

// checkLog warns if the local log is not the one that the release's place lies in.
func (t *liveTable) checkLog() error {
	from := t.entry.Place
	page, err := t.node.log.Read(t.name, from)
	if err != nil {
		return err
	}
	t.log = page.Log
	at := func(stamp int64) string { return time.UnixMicro(stamp).UTC().Format(time.RFC3339) }
	switch {
	case from.Log != "" && from.Log != page.Log:
		t.warn("log", "the release holds updates up to %s from an update log that is not in this data_dir; any that log took later are missing here", at(from.Stamp))
	case page.Missing:
		t.warn("log", "the update log lacks the record of %s at which the release stands, as if restored from an older backup; later updates may be missing", at(from.Stamp))
	case page.Trimmed > from.After(page.Log):
		t.warn("log", "the update log has been trimmed up to %s, past the release's place; those updates are missing", at(page.Trimmed))
	}
	return nil
}

// restore opens the table's checkpoint, if it has one.
func (t *liveTable) restore(ctx context.Context) error {
	c, err := t.node.checkpoints.read(t.name, t.base())
	if c == nil {
		return err
	}
	if c.Place.Log != t.entry.Place.Log || c.Place.Stamp != t.entry.Place.Stamp {
		page, err := t.node.log.Read(t.name, c.Place)
		if err != nil {
			return err
		}
		if c.Place.Log != page.Log || page.Missing {
			t.warn("checkpoint", "a checkpoint holds updates that the update log does not: the log has been lost or replaced, and they are missing")
			return nil
		}
	}
	if err := t.openStored(ctx, c.Parts, c.Dim); err != nil {
		return err
	}
	t.place = c.Place
	return nil
}

// openStored opens parts that lie in the store or among the checkpoints. Opening checks
// their sections; a checkpoint's file must also be the one that it names.
func (t *liveTable) openStored(ctx context.Context, parts []table.Part, dim int) error {
	inCheckpoint := func(part table.Part) bool { return !t.inRelease(part) }
	files, err := t.node.store.Fetch(ctx, slices.DeleteFunc(slices.Clone(parts), inCheckpoint))
	if err != nil {
		return err
	}
	for _, part := range slices.DeleteFunc(slices.Clone(parts), t.inRelease) {
		part.Path = t.node.checkpoints.partPath(t.name, part)
		if err := index.Verify(ctx, part); err != nil {
			return err
		}
		files = append(files, part)
	}
	slices.SortFunc(files, func(a, b table.Part) int { return a.Number - b.Number })
	state, err := t.open(ctx, files, dim)
	if err == nil {
		t.state = state
	}
	return err
}

func (t *liveTable) inRelease(part table.Part) bool {
	return slices.ContainsFunc(t.entry.Parts, func(p table.Part) bool { return p.Checksum == part.Checksum })
}

func (t *liveTable) open(ctx context.Context, parts []table.Part, dim int) (*index.Snapshot, error) {
	schema := t.entry.Schema
	schema.Dim = dim
	return index.Open(ctx, index.OpenOptions{
		Schema: &schema, Parts: len(t.entry.Parts), Files: parts, Disk: t.entry.Mode == "disk" || t.node.OnDisk,
		Dictionary: t.dictionary, Cache: t.node.filters,
	})
}

// close retires the table. Views keep what they have of it.
func (t *liveTable) close() {
	t.stop()
	t.background.Wait()
	if t.reader != nil {
		t.reader.Stop()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.retired = true
	t.state.Release()
}

func (t *liveTable) warn(subject, format string, args ...any) {
	if text := fmt.Sprintf(format, args...); t.warnings.set(subject, text) {
		t.node.Logger.Warn(text, "table", t.name)
	}
}

// retain returns a reference to the table's state, and the place that it stands at.
func (t *liveTable) retain() (*index.Snapshot, position.Position, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.retired {
		return nil, position.Position{}, errRetired
	}
	t.state.Retain()
	return t.state, t.place, nil
}
