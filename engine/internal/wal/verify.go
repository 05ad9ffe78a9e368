package wal

import (
	"bytes"
	"context"

	bolt "go.etcd.io/bbolt"

	"github.com/trawl/trawl/engine/internal/position"
)

// Verify checks the pages and every record of the log in dir, if there is one.
func Verify(ctx context.Context, dir string) error {
	u := Unlocked(dir)
	if u.absent() {
		return nil
	}
	reply, err := u.do("Check", service.Check, new(Call))
	if err != nil {
		return err
	}
	for _, table := range reply.Tables {
		var from position.Position
		for more := true; more && ctx.Err() == nil; {
			page, err := u.Read(table, from)
			if err != nil {
				return err
			}
			for _, record := range page.Records {
				from.Log, from.Stamp = page.Log, record.Stamp
			}
			more = page.More
		}
	}
	return ctx.Err()
}

// check looks at the file's pages afresh, and names every table that has bounds or records.
func (f *file) check() (tables []string, err error) {
	f.writing.Lock()
	defer f.writing.Unlock()
	if err := f.guard(func() error { return checkPages(f.path) }); err != nil {
		return nil, err
	}
	err = f.view(func(tx *bolt.Tx) error {
		cursor := tx.Bucket(boundsBucket).Cursor()
		for table, _ := cursor.First(); table != nil; table, _ = cursor.Next() {
			tables = append(tables, string(table))
		}
		return tx.ForEach(func(name []byte, _ *bolt.Bucket) error {
			if table, ok := bytes.CutPrefix(name, recordsBucket("")); ok && tx.Bucket(boundsBucket).Get(table) == nil {
				tables = append(tables, string(table))
			}
			return nil
		})
	})
	return tables, err
}
