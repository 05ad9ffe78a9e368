// Package features reads external feature stores: Redis hashes, one for each id.
package features

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/redis/go-redis/v9"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/config"
	"github.com/trawl/trawl/internal/source/cell"
	"github.com/trawl/trawl/internal/table"
)

// Stores is the feature stores of a config.
type Stores struct {
	ByName  map[string]table.FeatureStore
	clients []client
}

// Open readies the stores, each of which connects when it is first read.
func Open(cfg *config.Config) (*Stores, error) {
	all := &Stores{ByName: map[string]table.FeatureStore{}}
	for name, settings := range cfg.FeatureStores {
		client, connections, err := newClient(settings)
		if err != nil {
			return nil, errors.Join(err, all.Close())
		}
		s := &store{FeatureStore: settings, name: name, client: client, dimensions: cfg.Limits.Dimensions}
		s.calls = make(chan struct{}, connections)
		s.prefix, s.suffix, _ = strings.Cut(settings.Key, config.IDMark)
		all.ByName[name] = table.FeatureStore{Schema: &settings.Schema, Fetch: s.fetch}
		all.clients = append(all.clients, s.client)
	}
	return all, nil
}

// Close ends the connections.
func (s *Stores) Close() (err error) {
	for _, client := range s.clients {
		err = errors.Join(err, client.Close())
	}
	return err
}

type store struct {
	*config.FeatureStore
	name           string
	client         client
	calls          chan struct{} // one for each under way, so that an outage piles up none
	prefix, suffix string        // of a key, around its id
	dimensions     int
}

func (s *store) fetch(c *table.Call, keys []ids.Handle, fields []int) ([]value.Column, error) {
	if len(fields) == 0 {
		return nil, nil
	}
	if err := c.Meter.Spend(len(keys)); err != nil {
		return nil, err
	}
	hashes, err := s.ask(c, keys, fields)
	if err != nil {
		return nil, err
	}
	parser := cell.Parser{Decimal: s.Decimal, DateOrder: s.DateOrder, TimeUnit: s.TimeUnit, Dimensions: s.dimensions}
	columns := value.Columns.Make(c.Arena, len(fields))
	for i, index := range fields {
		field := &s.Schema.Fields[index]
		columns[i] = value.NewColumn(c.Arena, field.Type, len(keys))
		for row, key := range keys {
			v, err := read(&parser, hashes[key], i, field)
			if err != nil {
				return nil, s.failure(fmt.Errorf("key %s, field %s: %w", cell.Quote(s.key(c, key)), field.Column, err))
			}
			columns[i].Set(row, v)
		}
	}
	return columns, nil
}

// read returns the value at an index of a reply, which is nil if nothing was asked.
func read(parser *cell.Parser, hash *redis.SliceCmd, i int, field *table.Field) (value.Value, error) {
	if hash == nil || i >= len(hash.Val()) {
		return value.Value{}, nil
	}
	text, present := hash.Val()[i].(string)
	if !present {
		return value.Value{}, nil
	}
	defer parser.Reset()
	held := cell.Cell{Kind: cell.String, Text: text}
	if field.Type.IsList() && !held.IsEmpty() && utf8.ValidString(text) {
		held.Kind = cell.Typed // a hash has no arrays, so a list is spelled as in CSV
	}
	v, err := parser.Value(&held, field.Type, field.Split)
	return v.Clone(), err
}

// ask reads each distinct key once, all in one pipeline.
func (s *store) ask(c *table.Call, keys []ids.Handle, fields []int) (map[ids.Handle]*redis.SliceCmd, error) {
	ctx, cancel := context.WithDeadline(context.Background(), c.Meter.(table.Clock).Due())
	defer cancel()
	names := make([]string, len(fields))
	for i, field := range fields {
		names[i] = s.Schema.Fields[field].Column
	}
	pipeline, hashes := s.client.Pipeline(), make(map[ids.Handle]*redis.SliceCmd, len(keys))
	for _, key := range keys {
		if hashes[key] == nil && c.IDs.ID(key) != "" {
			hashes[key] = pipeline.HMGet(ctx, s.key(c, key), names...)
		}
	}
	c.Rest()
	if commands, err := s.exec(ctx, pipeline); err != nil {
		if late := c.Meter.Spend(0); late != nil {
			return nil, late
		}
		if i := slices.IndexFunc(commands, holdsNoHash); i >= 0 {
			err = fmt.Errorf("key %s is not a hash", cell.Quote(fmt.Sprint(commands[i].Args()[1])))
		}
		if _, moved := redis.IsMovedError(err); moved && !s.Cluster {
			err = errors.New("its server is part of a Redis Cluster, so set cluster: true")
		}
		return nil, s.failure(err)
	}
	return hashes, nil
}

// lateGrace is how long a call goes on after its caller has left.
const lateGrace = 2 * time.Second

// exec stops waiting when ctx ends, but lets the call finish. The client drops a connection whose
// call is cut short, so under a timeout with no room for a handshake it would never keep one.
func (s *store) exec(ctx context.Context, pipeline redis.Pipeliner) ([]redis.Cmder, error) {
	select {
	case s.calls <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	var commands []redis.Cmder
	done := make(chan error, 1)
	go func() {
		due, _ := ctx.Deadline()
		longer, cancel := context.WithDeadline(context.Background(), due.Add(lateGrace))
		defer cancel()
		var err error
		commands, err = pipeline.Exec(longer)
		<-s.calls
		done <- err
	}()
	select {
	case err := <-done:
		return commands, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func holdsNoHash(command redis.Cmder) bool { return redis.HasErrorPrefix(command.Err(), "WRONGTYPE") }

// key borrows nothing from the request, which a call may outlive.
func (s *store) key(c *table.Call, id ids.Handle) string {
	if s.prefix == "" && s.suffix == "" {
		return strings.Clone(c.IDs.ID(id))
	}
	return s.prefix + c.IDs.ID(id) + s.suffix
}

// failure drops the arguments that a server repeats of a command that it lacks, such as AUTH.
func (s *store) failure(cause error) error {
	message, _, _ := strings.Cut(cause.Error(), ", with args beginning with")
	return fault.New(fault.Unavailable, "feature store %s: %s", s.name, message)
}
