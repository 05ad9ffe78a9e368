package peer

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"net"
	"strconv"
)

// conn is a pipelining connection to Redis. The Go client libraries allocate for every
// element of a reply, which would cost the peer more than a thousand allocations a request;
// here replies are slices of one buffer, valid until the next call of reset.
//
// The first error sticks, and after it every reply is empty.
type conn struct {
	net.Conn
	out, in []byte
	read    int // of in
	err     error
}

func dial(address string) (*conn, error) {
	c, err := net.Dial("tcp", address)
	return &conn{Conn: c, in: make([]byte, 0, 1<<16)}, err
}

func (c *conn) reset() { c.in, c.read = c.in[:0], 0 }

func (c *conn) header(kind byte, n int) {
	c.out = append(strconv.AppendInt(append(c.out, kind), int64(n), 10), '\r', '\n')
}

// begin starts a command that is to have so many arguments.
func (c *conn) begin(name string, arguments int) {
	c.header('*', 1+arguments)
	c.words(name)
}

// command sends a command whose arguments are all text.
func (c *conn) command(name string, arguments ...string) {
	c.begin(name, len(arguments))
	c.words(arguments...)
	c.flush()
}

func (c *conn) words(words ...string) {
	for _, word := range words {
		c.header('$', len(word))
		c.out = append(append(c.out, word...), '\r', '\n')
	}
}

func (c *conn) bytes(data []byte) {
	c.header('$', len(data))
	c.out = append(append(c.out, data...), '\r', '\n')
}

// key adds the argument that names an id's value in a table.
func (c *conn) key(table byte, id uint32) {
	c.out = append(binary.LittleEndian.AppendUint32(append(c.out, '$', '5', '\r', '\n', table), id), '\r', '\n')
}

func (c *conn) flush() {
	if c.err == nil {
		_, c.err = c.Write(c.out)
	}
	c.out = c.out[:0]
}

// fill reads more, and reports whether it could.
func (c *conn) fill() bool {
	if c.err != nil {
		return false
	}
	if len(c.in) == cap(c.in) {
		c.in = append(make([]byte, 0, 2*len(c.in)), c.in...)
	}
	var n int
	n, c.err = c.Read(c.in[len(c.in):cap(c.in)])
	c.in = c.in[:len(c.in)+n]
	return c.err == nil
}

// number reads a line, and returns the length or integer that it holds: -1 for a null.
func (c *conn) number() (n int) {
	end := bytes.IndexByte(c.in[c.read:], '\n')
	for end < 0 && c.fill() {
		end = bytes.IndexByte(c.in[c.read:], '\n')
	}
	if c.err != nil {
		return -1
	}
	line := c.in[c.read : c.read+end-1]
	c.read += end + 1
	switch {
	case line[0] == '-':
		c.err = fmt.Errorf("redis: %s", line[1:])
		return -1
	case line[0] == '+', line[1] == '-':
		return -1
	}
	for _, digit := range line[1:] {
		n = n*10 + int(digit-'0')
	}
	return n
}

// bulk reads a string, or nil.
func (c *conn) bulk() []byte {
	n := c.number()
	if n < 0 {
		return nil
	}
	for len(c.in) < c.read+n+2 {
		if !c.fill() {
			return nil
		}
	}
	c.read += n + 2
	return c.in[c.read-n-2 : c.read-2]
}
