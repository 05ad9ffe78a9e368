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

// checkedLogs holds the logs whose pages this process has checked, as each call opens the file anew.
var checkedLogs sync.Map

// Unlocked uses the log of the data_dir that it names without holding it, so a node may
// start or stop between any two calls.
type Unlocked string

// Read implements Log.
func (u Unlocked) Read(table string, from position.Position) (Page, error) {
	if u.absent() {
		return Page{}, nil
	}
	reply, err := u.do("Read", service.Read, &Call{Batch: Batch{Table: table, After: from}})
	return reply.Page, err
}

// Append implements Log. A node that is serving has applied the batch when it returns.
func (u Unlocked) Append(batch Batch) (Record, error) {
	if err := os.MkdirAll(string(u), 0o750); err != nil {
		return Record{}, fmt.Errorf("data_dir: %w", err)
	}
	reply, err := u.do("Append", service.Append, &Call{Batch: batch})
	reply.Record.Data = batch.Data
	return reply.Record, err
}

// AppendAll implements Log.
func (u Unlocked) AppendAll(batches []Batch) ([]Record, error) {
	if err := os.MkdirAll(string(u), 0o750); err != nil {
		return nil, fmt.Errorf("data_dir: %w", err)
	}
	reply, err := u.do("AppendAll", service.AppendAll, &Call{Batches: batches})
	for i := range reply.Records {
		reply.Records[i].Data = batches[i].Data
	}
	return reply.Records, err
}

// DescribeOwner returns what the log's owner says of itself, or nil if none is reached.
func (u Unlocked) DescribeOwner() ([]byte, error) {
	var reply Reply
	sent, err := u.askOwner("Describe", new(Call), &reply)
	if !sent {
		return nil, nil
	}
	return reply.Text, err
}

// Close implements Log.
func (Unlocked) Close() error { return nil }

// Trim drops, from the log in dir, the records of each table in keep that every one of
// its positions holds, and counts them. The file does not shrink: their space is reused.
func Trim(ctx context.Context, dir string, keep map[string][]position.Position) (records int, err error) {
	u := Unlocked(dir)
	if u.absent() {
		return 0, nil
	}
	for table, positions := range keep {
		for more := len(positions) > 0; more && ctx.Err() == nil; {
			reply, err := u.do("Trim", service.Trim, &Call{Batch: Batch{Table: table}, Places: positions})
			if err != nil {
				return records, err
			}
			records, more = records+reply.Dropped, reply.Dropped > 0
		}
	}
	return records, ctx.Err()
}

func (u Unlocked) absent() bool {
	_, err := os.Stat(filepath.Join(string(u), fileName))
	return errors.Is(err, fs.ErrNotExist)
}

// do makes a call on the owner, or else on the file.
func (u Unlocked) do(method string, direct func(service, *Call, *Reply) error, call *Call) (*Reply, error) {
	ctx, cancel := context.WithTimeout(context.Background(), lockTimeout)
	defer cancel()
	for {
		reply := new(Reply)
		sent, ownerErr := u.askOwner(method, call, reply)
		if _, answered := errors.AsType[rpc.ServerError](ownerErr); ownerErr == nil || answered {
			return reply, ownerErr
		}
		if sent && (method == "Append" || method == "AppendAll") {
			return reply, fault.New(fault.Unavailable,
				"the node on %s did not answer, and may or may not have the batch: %v", u, ownerErr)
		}
		reply = new(Reply)
		readOnly := method == "Read" || method == "Check" || method == "Ends"
		err := u.useFile(readOnly, func(s service) error { return direct(s, call, reply) })
		if !errors.Is(err, errLocked) {
			return reply, err
		}
		if pause(ctx); ctx.Err() != nil {
			return reply, fault.New(fault.Unavailable,
				"another process holds the update log in %s and cannot be reached: %v", u, ownerErr)
		}
	}
}

func (u Unlocked) askOwner(method string, call *Call, reply *Reply) (sent bool, err error) {
	conn, err := atSocket(string(u), func(network string, address *net.UnixAddr) (*net.UnixConn, error) {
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

func (u Unlocked) useFile(readOnly bool, use func(service) error) error {
	_, checked := checkedLogs.Load(u)
	f, err := openFile(string(u), opening{readOnly: readOnly, checked: checked, timeout: time.Nanosecond})
	if err != nil {
		return err
	}
	checkedLogs.Store(u, true)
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
