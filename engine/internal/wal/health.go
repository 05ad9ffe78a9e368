package wal

import bolt "go.etcd.io/bbolt"

var probeKey = []byte("probe")

// failedWrite is a commit that the log could not make.
type failedWrite struct {
	err   error
	bytes int
}

func (o *Owner) noteWrite(group []*pending, err error) {
	if err == nil {
		o.failed.Store(nil)
		return
	}
	failed := &failedWrite{err: err}
	for rest := group; len(rest) > 0; rest = rest[sharing(rest):] {
		failed.bytes += len(rest[0].Data)
	}
	o.failed.Store(failed)
}

// Trouble returns why the last append failed, or nil if the log has been written since.
func (o *Owner) Trouble() error {
	if failed := o.failed.Load(); failed != nil {
		return failed.err
	}
	return nil
}

// Probe ends the Trouble if the log now has room for as much as it refused. Callers that were
// refused may have gone elsewhere, so the next append cannot be waited for.
func (o *Owner) Probe() {
	failed := o.failed.Load()
	if failed == nil {
		return
	}
	fill := func(tx *bolt.Tx) error { return tx.Bucket(metaBucket).Put(probeKey, make([]byte, failed.bytes)) }
	free := func(tx *bolt.Tx) error { return tx.Bucket(metaBucket).Delete(probeKey) }
	if o.file.update(fill) == nil && o.file.update(free) == nil {
		o.failed.CompareAndSwap(failed, nil)
	}
}
