package wal

import (
	"bytes"
	"fmt"

	bolt "go.etcd.io/bbolt"
)

// A batch of events is a record in each table of its stream. From leastSharedBytes on, those records hold only a key,
// and the batch is stored once. The count of its records has a bucket of its own, as bbolt rewrites a whole leaf to
// change one value.
const leastSharedBytes = 4 << 10

var sharedBucket, usesBucket = []byte("shared"), []byte("uses")

// sharing returns how many batches, from the first on, are stored as one. It is at least 1.
func sharing(batches []*pending) int {
	n, data := 1, batches[0].Data
	for n < len(batches) && len(data) >= leastSharedBytes && bytes.Equal(batches[n].Data, data) {
		n++
	}
	return n
}

// putShared stores the data of so many records, and returns its key.
func (f *file) putShared(tx *bolt.Tx, data []byte, records int) ([]byte, error) {
	shared, err := f.openBucket(tx, sharedBucket)
	if err != nil {
		return nil, err
	}
	uses, err := f.openBucket(tx, usesBucket)
	if err != nil {
		return nil, err
	}
	serial, err := shared.NextSequence()
	if err != nil {
		return nil, err
	}
	key := stampKey(int64(serial))
	if shared.Get(key) != nil { // the sequence has no checksum
		return nil, fmt.Errorf("it is damaged: it already has shared batch %d", serial)
	}
	shared.FillPercent, uses.FillPercent = 1, 1 // keys only rise
	if err := shared.Put(key, seal(key, 0, data)); err != nil {
		return nil, err
	}
	return key, uses.Put(key, seal(key, int64(records)))
}

// sharedData reports false if what a key names is damaged or absent. The data is borrowed.
func sharedData(tx *bolt.Tx, key []byte) ([]byte, bool) {
	shared := tx.Bucket(sharedBucket)
	if shared == nil {
		return nil, false
	}
	_, data, ok := unseal(key, shared.Get(key))
	return data, ok
}

// dropUse is for a record that is being trimmed. Its shared data goes with the last record that has it. Where damage
// leaves that in doubt, the data stays.
func dropUse(tx *bolt.Tx, key, value []byte) error {
	shared, uses := tx.Bucket(sharedBucket), tx.Bucket(usesBucket)
	if shared == nil || uses == nil || len(value) != sealBytes+headerBytes+8 {
		return nil
	}
	_, data, ok := unseal(key, value)
	if !ok || data[0] != sharedHeader {
		return nil
	}
	key = bytes.Clone(data[headerBytes:])
	switch left, _, ok := unseal(key, uses.Get(key)); {
	case !ok:
		return nil
	case left > 1:
		return uses.Put(key, seal(key, left-1))
	}
	if err := uses.Delete(key); err != nil {
		return err
	}
	return shared.Delete(key)
}
