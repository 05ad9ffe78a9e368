package wal

import (
	"fmt"

	bolt "go.etcd.io/bbolt"

	"github.com/trawl/trawl/engine/internal/position"
)

// Ends returns, for each table that has ever had a record, the position that holds them all.
func (u Unlocked) Ends() (map[string]position.Position, error) {
	if u.absent() {
		return nil, nil
	}
	reply, err := u.do("Ends", service.Ends, new(Call))
	return reply.Ends, err
}

func (s service) Ends(_ *Call, reply *Reply) error {
	reply.Ends = map[string]position.Position{}
	return s.file.view(func(tx *bolt.Tx) error {
		return tx.Bucket(boundsBucket).ForEach(func(table, value []byte) error {
			last, _, ok := unseal(table, value)
			if !ok {
				return fmt.Errorf("the bounds of table %s are damaged", table)
			}
			reply.Ends[string(table)] = position.Position{Log: s.file.name, Stamp: last}
			return nil
		})
	})
}
