package wal

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"

	bolt "go.etcd.io/bbolt"
)

// A record's data starts with a header: a zero byte, the time, and the key of its schema.
// One of format version 1 has none, and starts with JSON.
const (
	schemaKeyBytes = 8
	headerBytes    = 1 + 8 + schemaKeyBytes
)

var schemasBucket = []byte("schemas")

// putHeader stores a schema unless the log has it, and returns the header of a record.
func (f *file) putHeader(tx *bolt.Tx, now int64, schema string) ([]byte, error) {
	schemas, err := f.openSchemas(tx)
	if err != nil {
		return nil, err
	}
	sum := sha256.Sum256([]byte(schema))
	key := sum[:schemaKeyBytes]
	if schemas.Get(key) == nil {
		err = schemas.Put(key, seal(key, 0, []byte(schema)))
	}
	return append(binary.BigEndian.AppendUint64([]byte{0}, uint64(now)), key...), err
}

// openSchemas raises a log of version 1 to the current one, in the commit of its first header.
func (f *file) openSchemas(tx *bolt.Tx) (*bolt.Bucket, error) {
	if schemas := tx.Bucket(schemasBucket); schemas != nil {
		return schemas, nil
	}
	if err := tx.Bucket(metaBucket).Put(identityKey, seal(identityKey, formatVersion, []byte(f.name))); err != nil {
		return nil, err
	}
	return tx.CreateBucket(schemasBucket)
}

// headerReader reads the records of one transaction. Neighbours mostly share their schema.
type headerReader struct {
	schemas    *bolt.Bucket // nil in a log of version 1
	lastKey    []byte
	lastSchema string
}

// read completes a record with a copy of its data, and reports whether that was sound.
func (h *headerReader) read(record *Record, data []byte) bool {
	if len(data) < headerBytes || data[0] != 0 {
		record.Time, record.Data = record.Stamp, bytes.Clone(data)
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
	record.Data = bytes.Clone(data[headerBytes:])
	return true
}
