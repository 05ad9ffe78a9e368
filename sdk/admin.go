package sdk

import (
	"bytes"
	"context"
	"encoding/json"
	"time"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/rpc/client"
	"github.com/trawl/trawl/internal/wire"
)

// Update sends a batch of updates to a table, and needs the admin token. Each is written
// as JSON, so it may be a struct, a map or a [json.RawMessage]: a row with the column
// names of the table's source, and "_op" unless it is an upsert. An error that names
// "line N" is about the Nth.
//
// The batch is applied whole or not at all, and is on disk and visible when Update
// returns; for a table with a stream, it is in the topic. It goes to one node, and is
// never sent twice: after [ErrUnavailable] or [ErrTimeout] it may have been applied.
func (c *Client) Update(ctx context.Context, table string, updates ...any) error {
	_, err := c.Apply(ctx, table, updates...)
	return err
}

// Applied is the reply to a batch of updates.
type Applied struct {
	Updates        int      // how many the batch had
	IgnoredColumns []string // those of its columns that the table does not have
	NotFound       int      // its patches that found no row or entry; always 0 for a table with a stream

	_ struct{}
}

// Apply is [Client.Update], and also tells what the batch named that the table does not have.
func (c *Client) Apply(ctx context.Context, table string, updates ...any) (Applied, error) {
	return c.sendBatch(ctx, wire.UpdateMethod, wire.EncodeUpdate, table, updates)
}

// SendEvents sends a batch of events to all the tables that a stream feeds, and needs the admin token. Each is a row
// of the stream's log, written as JSON. The rest is as for [Client.Update]. If each event has an "_id", a batch that
// failed may be sent again.
func (c *Client) SendEvents(ctx context.Context, stream string, events ...any) (Applied, error) {
	return c.sendBatch(ctx, wire.EventsMethod, wire.EncodeEvents, stream, events)
}

func (c *Client) sendBatch(
	ctx context.Context, method string, encode func(string, []byte) []byte, name string, updates []any,
) (Applied, error) {
	var applied Applied
	var lines bytes.Buffer
	encoder := json.NewEncoder(&lines)
	encoder.SetEscapeHTML(false)
	for i, update := range updates {
		if err := encoder.Encode(update); err != nil {
			return applied, public(ctx, fault.Bad("line %d: %v", i+1, err))
		}
	}
	request := encode(name, lines.Bytes())
	err := c.try(ctx, func(conn *client.Conn) (bool, error) {
		sent, err := conn.CallOnce(ctx, method, request, func(reply []byte) (bool, error) {
			a, err := wire.DecodeApplied(reply)
			applied = Applied{Updates: a.Updates, IgnoredColumns: a.IgnoredColumns, NotFound: a.NotFound}
			return false, err
		})
		return !sent, err
	})
	if err != nil {
		return Applied{}, public(ctx, err)
	}
	return applied, nil
}

// Status is what a node serves.
type Status struct {
	Release string        `json:"release"` // empty until one serves
	Ready   bool          `json:"ready"`
	Tables  []TableStatus `json:"tables"`
	DAGs    []string      `json:"dags"` // the names of the stored ones

	// JSON is the whole body of GET /v1/status, which tells more.
	JSON json.RawMessage `json:"-"`

	_ struct{}
}

// TableStatus is one table of a [Status].
type TableStatus struct {
	Name  string    `json:"name"`
	Kind  string    `json:"kind"`
	Rows  int64     `json:"rows"`
	Built time.Time `json:"built"`

	_ struct{}
}

// Status asks one of the nodes what it serves, and needs the admin token.
func (c *Client) Status(ctx context.Context) (*Status, error) {
	status := new(Status)
	err := c.try(ctx, func(conn *client.Conn) (bool, error) {
		request := wire.EncodeStatusRequest()
		_, err := conn.CallOnce(ctx, wire.StatusMethod, request, func(reply []byte) (_ bool, err error) {
			status.JSON, err = wire.DecodeStatus(reply)
			return false, err
		})
		return true, err
	})
	if err == nil {
		err = json.Unmarshal(status.JSON, status)
	}
	if err != nil {
		return nil, public(ctx, err)
	}
	return status, nil
}
