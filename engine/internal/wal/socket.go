package wal

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"net/rpc"
	"os"
	"path/filepath"
	"sync"

	"github.com/trawl/trawl/engine/internal/position"
)

const socketName = "updates.sock"

// Call is what another process asks of the log.
type Call struct {
	Batch                       // the table, and for Read the position
	Batches []Batch             // for AppendAll
	Places  []position.Position // for Trim; gob sends this name, which a node of an older version reads
}

// Reply is the answer to any Call.
type Reply struct {
	Page    Page
	Record  Record
	Records []Record
	Dropped int
	Text    []byte
	Tables  []string
	Ends    map[string]position.Position
}

// Host is the node that owns a log.
type Host interface {
	// Appended hears of another process's record, which is acknowledged when it returns.
	Appended(table string, record Record) error

	// AppendAll writes the batches of another process's events to the log, and applies them.
	AppendAll(batches []Batch) ([]Record, error)

	// Describe answers Unlocked.DescribeOwner.
	Describe() ([]byte, error)
}

// service does the calls, in the form that net/rpc needs.
type service struct {
	file   *file
	append func(Batch) (Record, error)
	host   Host // nil when the caller has opened the file itself
}

func (s service) Describe(_ *Call, reply *Reply) (err error) {
	reply.Text, err = s.host.Describe()
	return err
}

func (s service) Read(call *Call, reply *Reply) (err error) {
	reply.Page, err = s.file.read(call.Table, call.After)
	return err
}

func (s service) Append(call *Call, reply *Reply) (err error) {
	reply.Record, err = s.append(call.Batch)
	reply.Record.Data = nil // the caller has it
	return err
}

func (s service) AppendAll(call *Call, reply *Reply) (err error) {
	if s.host != nil {
		reply.Records, err = s.host.AppendAll(call.Batches)
	} else {
		reply.Records, err = appendAll(call.Batches, func(group ...*pending) error { return s.file.write(group) })
	}
	for i := range reply.Records {
		reply.Records[i].Data = nil // the caller has it
	}
	return err
}

func (s service) Trim(call *Call, reply *Reply) (err error) {
	reply.Dropped, err = s.file.trim(call.Table, call.Places)
	return err
}

func (s service) Check(_ *Call, reply *Reply) (err error) {
	reply.Tables, err = s.file.check()
	return err
}

type socket struct {
	path    string
	cancel  context.CancelFunc
	serving sync.WaitGroup
}

// Share lets other processes use the log, through a socket beside it.
func (o *Owner) Share(host Host) error {
	server := rpc.NewServer()
	err := server.RegisterName("Log", service{file: o.file, host: host, append: func(batch Batch) (Record, error) {
		record, err := o.Append(batch)
		if err != nil {
			return Record{}, err
		}
		return record, host.Appended(batch.Table, record)
	}})
	if err != nil {
		return err
	}
	s := &socket{path: filepath.Join(o.dir, socketName)}
	if err := os.Remove(s.path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	listener, err := atSocket(o.dir, net.ListenUnix)
	if err != nil {
		return err
	}
	listener.SetUnlinkOnClose(false)
	var ctx context.Context
	ctx, s.cancel = context.WithCancel(context.Background())
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	s.serving.Go(func() { s.accept(ctx, listener, server) })
	o.socket = s
	return nil
}

func (s *socket) accept(ctx context.Context, listener net.Listener, server *rpc.Server) {
	for ctx.Err() == nil {
		conn, err := listener.Accept()
		if err != nil {
			pause(ctx) // out of descriptors, or closed
			continue
		}
		s.serving.Go(func() {
			defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
			server.ServeConn(conn)
		})
	}
}

func (s *socket) close() {
	_ = os.Remove(s.path) // a stale socket only refuses connections
	s.cancel()
	s.serving.Wait()
}

// atSocket listens on or dials the socket of a data_dir. A socket's path may have only
// some hundred bytes, so a deep folder is reached through a short-lived link.
func atSocket[T any](dir string, use func(network string, address *net.UnixAddr) (T, error)) (none T, err error) {
	const longestPath = 100
	if len(filepath.Join(dir, socketName)) > longestPath {
		target, err := filepath.Abs(dir)
		if err != nil {
			return none, err
		}
		short, err := os.MkdirTemp("/tmp", "trawl")
		if err != nil {
			return none, err
		}
		defer os.RemoveAll(short)
		dir = filepath.Join(short, "data")
		if err := os.Symlink(target, dir); err != nil {
			return none, err
		}
	}
	return use("unix", &net.UnixAddr{Net: "unix", Name: filepath.Join(dir, socketName)})
}
