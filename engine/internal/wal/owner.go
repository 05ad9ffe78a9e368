package wal

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/trawl/trawl/engine/internal/position"
	"github.com/trawl/trawl/internal/base/fault"
)

const (
	lockName = "LOCK"

	// lockTimeout bounds the wait for a process that has the file open for a moment.
	lockTimeout = 15 * time.Second
)

// Log is the update log of a data_dir, as its owner or another process sees it.
type Log interface {
	// Append returns once the batch is on disk.
	Append(batch Batch) (Record, error)

	// AppendAll is Append for several batches, of which the log gets all or none.
	AppendAll(batches []Batch) ([]Record, error)

	// Read returns the first records of a table that a position does not hold.
	Read(table string, from position.Position) (Page, error)

	Close() error
}

// Batch is a record to be.
type Batch struct {
	Table  string
	Schema string // describes the schema that accepted it. The log keeps each description once
	Data   []byte
	After  position.Position // the record must not fall within this position
}

type pending struct {
	Batch
	record Record
	done   bool
	err    error
}

// Owner holds a data_dir, and its log open.
type Owner struct {
	dir    string
	lock   *os.File
	file   *file
	socket *socket

	queueMu  sync.Mutex
	queue    []*pending
	commitMu sync.Mutex

	failed atomic.Pointer[failedWrite]
}

// Own takes a data_dir for this process, creating it and the log if need be.
func Own(dir string) (*Owner, error) {
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return nil, fmt.Errorf("data_dir: %w", err)
	}
	lock, err := os.OpenFile(filepath.Join(dir, lockName), os.O_RDWR|os.O_CREATE, 0o640)
	if err != nil {
		return nil, fmt.Errorf("data_dir: %w", err)
	}
	o := &Owner{dir: dir, lock: lock}
	err = unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		err = fault.New(fault.Unavailable, "another node is using the data_dir %s: "+
			"stop it, or give this one a data_dir of its own", dir)
	} else if err == nil {
		o.file, err = openFile(dir, opening{timeout: lockTimeout})
	}
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return o, nil
}

// Append implements Log. Batches that arrive during one commit share the next.
func (o *Owner) Append(batch Batch) (Record, error) {
	mine := &pending{Batch: batch}
	err := o.commit(mine)
	return mine.record, err
}

// AppendAll implements Log.
func (o *Owner) AppendAll(batches []Batch) ([]Record, error) { return appendAll(batches, o.commit) }

func appendAll(batches []Batch, commit func(...*pending) error) ([]Record, error) {
	group := make([]*pending, len(batches))
	for i, batch := range batches {
		group[i] = &pending{Batch: batch}
	}
	if err := commit(group...); err != nil {
		return nil, err
	}
	records := make([]Record, len(batches))
	for i, p := range group {
		records[i] = p.record
	}
	return records, nil
}

// commit writes one or more batches in the same transaction.
func (o *Owner) commit(batches ...*pending) error {
	mine := batches[0]
	o.queueMu.Lock()
	o.queue = append(o.queue, batches...)
	o.queueMu.Unlock()

	o.commitMu.Lock()
	defer o.commitMu.Unlock()
	if !mine.done {
		o.queueMu.Lock()
		group := o.queue
		o.queue = nil
		o.queueMu.Unlock()
		err := o.file.write(group)
		o.noteWrite(group, err)
		for _, p := range group {
			p.done, p.err = true, err
		}
	}
	return mine.err
}

// Read implements Log.
func (o *Owner) Read(table string, from position.Position) (Page, error) {
	return o.file.read(table, from)
}

// Close gives up the data_dir.
func (o *Owner) Close() error {
	if o.socket != nil {
		o.socket.close()
	}
	// A child process may have a copy of the descriptor, so closing is not enough.
	return errors.Join(o.file.close(), unix.Flock(int(o.lock.Fd()), unix.LOCK_UN), o.lock.Close())
}
