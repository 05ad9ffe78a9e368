package wal

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"

	bolt "go.etcd.io/bbolt"
)

// A record's data starts with a header: its kind, the time, and the key of its schema.
// One of format version 1 has none, and starts with JSON.
const (
	plainHeader  = 0 // the batch follows
	sharedHeader = 1 // the key of a shared batch follows

	schemaKeyBytes = 8
	headerBytes    = 1 + 8 + schemaKeyBytes
)

var schemasBucket = []byte("schemas")

// putHeader stores a schema unless the log has it, and returns the header of a record.
func (f *file) putHeader(tx *bolt.Tx, kind byte, now int64, schema string) ([]byte, error) {
	schemas, err := f.openBucket(tx, schemasBucket)
	if err != nil {
		return nil, err
	}
	sum := sha256.Sum256([]byte(schema))
	key := sum[:schemaKeyBytes]
	if schemas.Get(key) == nil {
		err = schemas.Put(key, seal(key, 0, []byte(schema)))
	}
	return append(binary.BigEndian.AppendUint64([]byte{kind}, uint64(now)), key...), err
}

// openBucket is for one that an earlier format lacks. The commit that creates it raises the log to the current version.
func (f *file) openBucket(tx *bolt.Tx, name []byte) (*bolt.Bucket, error) {
	if bucket := tx.Bucket(name); bucket != nil {
		return bucket, nil
	}
	if err := tx.Bucket(metaBucket).Put(identityKey, seal(identityKey, formatVersion, []byte(f.name))); err != nil {
		return nil, err
	}
	return tx.CreateBucket(name)
}

// headerReader reads the records of one transaction. Neighbours mostly share their schema.
type headerReader struct {
	tx         *bolt.Tx
	schemas    *bolt.Bucket // nil in a log of version 1
	lastKey    []byte
	lastSchema string
}

// read completes a record with a copy of its data, and reports whether that was sound.
func (h *headerReader) read(record *Record, data []byte) bool {
	if len(data) < headerBytes || data[0] > sharedHeader {
		record.Time, record.Data = record.Stamp, copyOut(data)
		return true
	}
	if key := data[headerBytes-schemaKeyBytes : headerBytes]; !bytes.Equal(key, h.lastKey) {
		if h.schemas == nil {
			return false
		}
		_, schema, ok := unseal(key, h.schemas.Get(key))
		if !ok {
			return false
		}
		h.lastKey, h.lastSchema = key, string(schema)
	}
	record.Time = int64(binary.BigEndian.Uint64(data[1:]))
	record.Schema = h.lastSchema
	batch, ok := data[headerBytes:], true
	if data[0] == sharedHeader {
		batch, ok = sharedData(h.tx, batch)
	}
	record.Data = copyOut(batch)
	return ok
}
