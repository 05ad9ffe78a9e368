package frame

import (
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"unsafe"
)

// rawConn reads and writes without telling the runtime of its system calls, which never block. Between requests the
// runtime's monitor thread sleeps. Each call that it heard of would wake it, to poll every 20 µs for a millisecond.
type rawConn struct {
	net.Conn
	fd      syscall.RawConn
	in, out transfer
}

// transfer is a read or write under way. step is made once, as a closure for each would be garbage.
type transfer struct {
	mu    sync.Mutex
	data  []byte
	done  int
	errno syscall.Errno
	step  func(fd uintptr) (ended bool)
}

// Raw returns a connection whose reads and writes cost less.
func Raw(conn *net.TCPConn) (net.Conn, error) {
	fd, err := conn.SyscallConn()
	c := &rawConn{Conn: conn, fd: fd}
	c.in.step = func(fd uintptr) bool {
		c.in.call(syscall.SYS_READ, fd)
		return c.in.errno != syscall.EAGAIN
	}
	c.out.step = func(fd uintptr) bool {
		for c.out.errno = 0; c.out.errno == 0 && c.out.done < len(c.out.data); {
			c.out.call(syscall.SYS_WRITE, fd)
		}
		return c.out.errno != syscall.EAGAIN
	}
	return c, err
}

func (t *transfer) call(trap, fd uintptr) {
	left := t.data[t.done:]
	var n uintptr
	if keepMonitored() {
		n, _, t.errno = syscall.RawSyscall(trap, fd, uintptr(unsafe.Pointer(&left[0])), uintptr(len(left)))
	} else {
		n, _, t.errno = syscall.Syscall(trap, fd, uintptr(unsafe.Pointer(&left[0])), uintptr(len(left)))
	}
	if t.errno == 0 {
		t.done += int(n)
	}
}

func (t *transfer) run(name string, data []byte, until func(func(uintptr) bool) error) (int, error) {
	if len(data) == 0 {
		return 0, nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.data, t.done = data, 0
	err := until(t.step)
	t.data = nil
	switch {
	case err != nil:
	case t.errno != 0:
		err = os.NewSyscallError(name, t.errno)
	case t.done == 0:
		err = io.EOF
	}
	return t.done, err
}

func (c *rawConn) Read(data []byte) (int, error) { return c.in.run("read", data, c.fd.Read) }

func (c *rawConn) Write(data []byte) (int, error) { return c.out.run("write", data, c.fd.Write) }
