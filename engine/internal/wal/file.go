package wal

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"os"
	"time"
	"unsafe"

	bolt "go.etcd.io/bbolt"
	"golang.org/x/sys/unix"

	"github.com/trawl/trawl/engine/internal/position"
)

const pageBytes = 1 << 20

var (
	metaBucket   = []byte("meta")
	boundsBucket = []byte("bounds")
	identityKey  = []byte("identity")
)

func recordsBucket(table string) []byte { return []byte("table/" + table) }

// openTable returns a table's bounds and records, which are nil if it never had any.
func openTable(tx *bolt.Tx, table string) (bounds, *bolt.Bucket, error) {
	value, records := tx.Bucket(boundsBucket).Get([]byte(table)), tx.Bucket(recordsBucket(table))
	if value == nil && records == nil {
		return bounds{}, nil, nil
	}
	last, trimmed, ok := unseal([]byte(table), value)
	if !ok || len(trimmed) != 8 || records == nil {
		return bounds{}, nil, fmt.Errorf("the bounds of table %s are damaged", table)
	}
	return bounds{last, int64(binary.BigEndian.Uint64(trimmed))}, records, nil
}

func (b bounds) save(tx *bolt.Tx, table string) error {
	return tx.Bucket(boundsBucket).Put([]byte(table), seal([]byte(table), b.last, stampKey(b.trimmed)))
}

// write stores batches in one synced transaction, and fills in their records.
func (f *file) write(batches []*pending) error {
	return f.update(func(tx *bolt.Tx) error {
		now := time.Now().UnixMicro() // one for all, so that an event arrives in each of its tables at the same time
		for rest := batches; len(rest) > 0; {
			n := sharing(rest)
			if err := f.putEqual(tx, rest[:n], now); err != nil {
				return err
			}
			rest = rest[n:]
		}
		return nil
	})
}

// putEqual takes one or more batches that have the same data.
func (f *file) putEqual(tx *bolt.Tx, batches []*pending, now int64) error {
	if len(batches) == 1 {
		return f.put(tx, batches[0], now, plainHeader, batches[0].Data)
	}
	key, err := f.putShared(tx, batches[0].Data, len(batches))
	for i := 0; i < len(batches) && err == nil; i++ {
		err = f.put(tx, batches[i], now, sharedHeader, key)
	}
	return err
}

// put stores a record that has a kind of header, and then a body.
func (f *file) put(tx *bolt.Tx, batch *pending, now int64, kind byte, body []byte) error {
	b, records, err := openTable(tx, batch.Table)
	if err == nil && records == nil {
		records, err = tx.CreateBucket(recordsBucket(batch.Table))
	}
	if err != nil {
		return err
	}
	header, err := f.putHeader(tx, kind, now, batch.Schema)
	if err != nil {
		return err
	}
	// Whatever the clock says, a record comes after all that its table holds.
	stamp := max(now, b.last+1, batch.After.After(f.name)+1)
	batch.record = Record{Stamp: stamp, Previous: b.last, Time: now, Schema: batch.Schema, Data: batch.Data}
	records.FillPercent = 1 // keys only rise
	key := stampKey(stamp)
	if err := records.Put(key, seal(key, b.last, header, body)); err != nil {
		return err
	}
	return bounds{stamp, b.trimmed}.save(tx, batch.Table)
}

func (f *file) read(table string, from position.Position) (Page, error) {
	page := Page{Log: f.name}
	err := f.view(func(tx *bolt.Tx) error {
		b, records, err := openTable(tx, table)
		if err != nil {
			return err
		}
		page.Trimmed = b.trimmed
		page.Missing = from.Log == f.name && from.Stamp > b.trimmed &&
			(records == nil || records.Get(stampKey(from.Stamp)) == nil)
		if records == nil {
			return nil
		}
		return page.fill(table, records.Cursor(), max(from.After(f.name), b.trimmed), b.last)
	})
	return page, err
}

// fill copies the records after a stamp, checking that none is damaged or absent.
func (p *Page) fill(table string, cursor *bolt.Cursor, after, last int64) error {
	size := 0
	tx := cursor.Bucket().Tx()
	headers := headerReader{tx: tx, schemas: tx.Bucket(schemasBucket)}
	for key, value := cursor.Seek(stampKey(after + 1)); key != nil && size < pageBytes; key, value = cursor.Next() {
		previous, data, ok := unseal(key, value)
		if !ok || len(key) != 8 || previous > after || int64(binary.BigEndian.Uint64(key)) <= after {
			break
		}
		record := Record{Stamp: int64(binary.BigEndian.Uint64(key)), Previous: previous}
		if !headers.read(&record, data) {
			break
		}
		after = record.Stamp
		p.Records = append(p.Records, record)
		size += sealBytes + headerBytes + len(record.Data)
	}
	p.More = after < last
	if p.More && size < pageBytes {
		return fmt.Errorf("the record of table %s that follows %s is damaged",
			table, time.UnixMicro(after).UTC().Format(time.RFC3339Nano))
	}
	return nil
}

// copyOut copies a batch from bbolt's mapping, and takes the pages of a large one out of this process's resident memory.
func copyOut(mapped []byte) []byte {
	own := bytes.Clone(mapped)
	if len(mapped) < pageBytes {
		return own
	}
	page := uintptr(os.Getpagesize())
	whole := mapped[-uintptr(unsafe.Pointer(&mapped[0]))%page:]
	_ = unix.Madvise(whole[:uintptr(len(whole))/page*page], unix.MADV_DONTNEED) // they come back if they are read
	return own
}

// trim drops a page's worth of the records that all the positions hold, so that no append
// waits long, and returns how many.
func (f *file) trim(table string, positions []position.Position) (dropped int, err error) {
	const mostRecords = 4096
	through := positions[0].After(f.name)
	for _, p := range positions {
		through = min(through, p.After(f.name))
	}
	err = f.update(func(tx *bolt.Tx) error {
		b, records, err := openTable(tx, table)
		if err != nil || records == nil {
			return err
		}
		var keys [][]byte
		cursor, end := records.Cursor(), stampKey(through)
		for key, _ := cursor.First(); len(key) == 8 && len(keys) < mostRecords; key, _ = cursor.Next() {
			if bytes.Compare(key, end) > 0 {
				break
			}
			keys = append(keys, key)
		}
		for _, key := range keys {
			if err := cmp.Or(dropUse(tx, key, records.Get(key)), records.Delete(key)); err != nil {
				return err
			}
			b.trimmed = int64(binary.BigEndian.Uint64(key))
		}
		dropped = len(keys)
		return b.save(tx, table)
	})
	return dropped, err
}
