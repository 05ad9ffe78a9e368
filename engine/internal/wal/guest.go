package wal

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/rpc"
	"os"
	"path/filepath"
	"sync"
	"time"

	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/trawl/trawl/engine/internal/position"
	"github.com/trawl/trawl/internal/base/fault"
)

const (
	retryAfter  = 50 * time.Millisecond
	callTimeout = time.Minute
)

var errLocked = bolterrors.ErrTimeout

// checkedLogs holds the guests whose pages this process has checked, as each call opens the file anew.
var checkedLogs sync.Map

// Guest uses the log of the data_dir that it names without holding it, so a node may
// start or stop between any two calls.
type Guest string

// Read implements Log.
func (g Guest) Read(table string, from position.Position) (Page, error) {
	if g.absent() {
		return Page{}, nil
	}
	reply, err := g.do("Read", service.Read, &Call{Batch: Batch{Table: table, After: from}})
	return reply.Page, err
}

// Append implements Log. A node that is serving has applied the batch when it returns.
func (g Guest) Append(batch Batch) (Record, error) {
	if err := os.MkdirAll(string(g), 0o750); err != nil {
		return Record{}, fmt.Errorf("data_dir: %w", err)
	}
	reply, err := g.do("Append", service.Append, &Call{Batch: batch})
	reply.Record.Data = batch.Data
	return reply.Record, err
}

// DescribeOwner returns what the log's owner says of itself, or nil if none is reached.
func (g Guest) DescribeOwner() ([]byte, error) {
	var reply Reply
	sent, err := g.askOwner("Describe", new(Call), &reply)
	if !sent {
		return nil, nil
	}
	return reply.Text, err
}

// Close implements Log.
func (Guest) Close() error { return nil }

// Trim drops, from the log in dir, the records of each table in keep that every one of
// its places holds, and counts them. The file does not shrink: their space is reused.
func Trim(ctx context.Context, dir string, keep map[string][]position.Position) (records int, err error) {
	g := Guest(dir)
	if g.absent() {
		return 0, nil
	}
	for table, places := range keep {
		for more := len(places) > 0; more && ctx.Err() == nil; {
			reply, err := g.do("Trim", service.Trim, &Call{Batch: Batch{Table: table}, Places: places})
			if err != nil {
				return records, err
			}
			records, more = records+reply.Dropped, reply.Dropped > 0
		}
	}
	return records, ctx.Err()
}

func (g Guest) absent() bool {
	_, err := os.Stat(filepath.Join(string(g), fileName))
	return errors.Is(err, fs.ErrNotExist)
}

// do makes a call on the owner, or else on the file.
func (g Guest) do(method string, direct func(service, *Call, *Reply) error, call *Call) (*Reply, error) {
	ctx, cancel := context.WithTimeout(context.Background(), lockTimeout)
	defer cancel()
	for {
		reply := new(Reply)
		sent, ownerErr := g.askOwner(method, call, reply)
		if _, answered := errors.AsType[rpc.ServerError](ownerErr); ownerErr == nil || answered {
			return reply, ownerErr
		}
		if sent && method == "Append" {
			return reply, fault.New(fault.Unavailable, "the node on %s did not answer, and may or may not have the batch: %v", g, ownerErr)
		}
		reply = new(Reply)
		err := g.useFile(method == "Read" || method == "Check", func(s service) error { return direct(s, call, reply) })
		if !errors.Is(err, errLocked) {
			return reply, err
		}
		if pause(ctx); ctx.Err() != nil {
			return reply, fault.New(fault.Unavailable, "another process holds the update log in %s and cannot be reached: %v", g, ownerErr)
		}
	}
}

func (g Guest) askOwner(method string, call *Call, reply *Reply) (sent bool, err error) {
	conn, err := atSocket(string(g), func(network string, address *net.UnixAddr) (*net.UnixConn, error) {
		return net.DialUnix(network, nil, address)
	})
	if err != nil {
		return false, err
	}
	client := rpc.NewClient(conn)
	defer client.Close()
	if err := conn.SetDeadline(time.Now().Add(callTimeout)); err != nil {
		return false, err
	}
	return true, client.Call("Log."+method, call, reply)
}

func (g Guest) useFile(readOnly bool, use func(service) error) error {
	_, checked := checkedLogs.Load(g)
	f, err := openFile(string(g), opening{readOnly: readOnly, checked: checked, timeout: time.Nanosecond})
	if err != nil {
		return err
	}
	checkedLogs.Store(g, true)
	err = use(service{file: f, append: func(batch Batch) (Record, error) {
		one := &pending{Batch: batch}
		err := f.write([]*pending{one})
		return one.record, err
	}})
	return errors.Join(err, f.close())
}

func pause(ctx context.Context) {
	select {
	case <-time.After(retryAfter):
	case <-ctx.Done():
	}
}
