package server

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

// hurriedConn is the server's end of a pipe, on which a test can make time pass.
type hurriedConn struct {
	net.Conn
	mu          sync.Mutex
	read, write time.Time // the deadlines
}

func (c *hurriedConn) SetReadDeadline(at time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.read = at
	return c.Conn.SetReadDeadline(at)
}

func (c *hurriedConn) SetWriteDeadline(at time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.write = at
	return c.Conn.SetWriteDeadline(at)
}

// passMinute brings a deadline a minute closer, if there is one, and returns what it was.
func (c *hurriedConn) passMinute(writing bool) time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	at, set := c.read, c.Conn.SetReadDeadline
	if writing {
		at, set = c.write, c.Conn.SetWriteDeadline
	}
	if !at.IsZero() {
		_ = set(at.Add(-time.Minute)) // it fails only on a closed pipe
	}
	return at
}

// oneConn is a listener that accepts one connection.
type oneConn struct {
	net.Listener
	conn net.Conn
}

func (l *oneConn) Accept() (conn net.Conn, err error) {
	if conn, l.conn = l.conn, nil; conn == nil {
		return nil, io.EOF
	}
	return conn, nil
}

func (*oneConn) Close() error { return nil }

func TestACallerThatStallsIsCutOffAfterAMinute(t *testing.T) {
	const rowBytes, rows = 100_000, 50
	source, text := filepath.Join(t.TempDir(), "long.csv"), "id,text\n"
	for i := range rows {
		text += fmt.Sprintf("%d,%s\n", i, strings.Repeat("x", rowBytes))
	}
	if err := os.WriteFile(source, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
	f := start(t, fmt.Sprintf("  long: {kind: kv, key: id, source: %q, fields: {text: string}}", source), Options{}).built()
	const headers = " HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s"
	query := func(limit int) string {
		body := fmt.Sprintf(`{"timeout_ms": 9000, "dag": {"fields": ["long.text"], `+
			`"nodes": [{"id": "out", "op": "search", "table": "long", "limit": %d}]}}`, limit)
		return fmt.Sprintf("POST /v1/query"+headers, len(body), body)
	}
	for name, c := range map[string]struct {
		request string
		writing bool // whether it is the response that stalls
	}{
		"a request":        {fmt.Sprintf("POST /v1/query"+headers, 100, ""), false},
		"an update":        {fmt.Sprintf("POST /v1/tables/t/updates"+headers, 100, ""), false},
		"a response":       {query(1), true},
		"a large response": {query(rows), true},
		"an export":        {fmt.Sprintf("GET /v1/tables/long/rows"+headers, 0, ""), true},
	} {
		began := time.Now()
		caller, served := net.Pipe()
		conn := &hurriedConn{Conn: served}
		_ = f.http.Serve(&oneConn{f.listener, conn}) // it returns at the second Accept
		_ = caller.SetDeadline(began.Add(40 * time.Second))
		must(io.WriteString(caller, c.request))
		// A pipe has no buffer, so the server is in the transfer once one byte of it has moved.
		if c.writing {
			must(caller.Read(make([]byte, 1)))
		} else {
			must(io.WriteString(caller, "{"))
		}
		if deadline := conn.passMinute(c.writing); deadline.Before(began.Add(time.Minute)) {
			t.Errorf("%s was given until %v", name, deadline)
		}
		if rest, err := io.ReadAll(caller); err != nil || len(rest) >= rowBytes {
			t.Errorf("%s was not cut off: %d bytes followed, and %v", name, len(rest), err)
		}
		caller.Close()
	}
}
