//go:build !linux

package frame

import "net"

// Raw returns the connection as it is, since only Linux has stable numbers for its system calls.
func Raw(conn *net.TCPConn) (net.Conn, error) { return conn, nil }
