// Package spool holds bytes that are written once and then read in order, in memory while they are few
// and in a scratch file after that.
package spool

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// heldBytes is how much a spool gathers before it writes, and reads at a time. It is a multiple of 8.
const heldBytes = 256 << 10

// Scratch creates a file in dir that has no name, so that not even a killed process leaves it behind.
func Scratch(dir string) (*os.File, error) {
	f, err := os.CreateTemp(dir, ".scratch-*")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(f.Name()); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// Group is spools that share a folder and are closed together. It is for one goroutine.
type Group struct {
	Dir    string
	Rest   func() // unless nil, it is called between the chunks that are read
	spools []*Spool
	err    error
}

// New returns an empty spool.
func (g *Group) New() *Spool {
	s := &Spool{group: g}
	g.spools = append(g.spools, s)
	return s
}

// Err returns the first failure of any of the spools.
func (g *Group) Err() error { return g.err }

func (g *Group) fail(err error) {
	if g.err == nil {
		g.err = err
	}
}

// Close frees all the spools.
func (g *Group) Close() {
	for _, s := range g.spools {
		if s.mapped != nil {
			_ = unix.Munmap(s.mapped) // fails only for what is not a mapping
		}
		if s.file != nil {
			_ = s.file.Close() // nothing in it is wanted
		}
	}
	g.spools = nil
}

// Spool is a growing run of bytes. Its failures show in its group's Err.
type Spool struct {
	group   *Group
	held    []byte
	file    *os.File
	written int64
	mapped  []byte
}

// Len counts the bytes appended.
func (s *Spool) Len() int64 { return s.written + int64(len(s.held)) }

// Append adds bytes.
func (s *Spool) Append(data []byte) {
	s.held = append(s.held, data...)
	if len(s.held) >= heldBytes {
		s.flush()
	}
}

func (s *Spool) flush() {
	var err error
	if s.file == nil {
		s.file, err = Scratch(s.group.Dir)
	}
	if err == nil {
		_, err = s.file.Write(s.held)
	}
	s.group.fail(err)
	s.written += int64(len(s.held))
	s.held = s.held[:0]
}

// Chunks yields all the bytes. If they were appended eight at a time, no chunk splits such a word.
func (s *Spool) Chunks(yield func([]byte) bool) {
	buffer := make([]byte, min(s.written, heldBytes))
	for at := int64(0); at < s.written; at += heldBytes {
		chunk := buffer[:min(heldBytes, s.written-at)]
		if _, err := io.ReadFull(io.NewSectionReader(s.file, at, heldBytes), chunk); err != nil {
			s.group.fail(err)
			return
		}
		if !yield(chunk) {
			return
		}
		if s.group.Rest != nil {
			s.group.Rest()
		}
	}
	yield(s.held)
}

// Whole ends the writing and returns all the bytes at once, mapped if they are many, until the group is closed.
func (s *Spool) Whole() ([]byte, error) {
	if s.written == 0 {
		return s.held, nil
	}
	s.flush()
	if s.group.err != nil {
		return nil, s.group.err
	}
	var err error
	s.mapped, err = unix.Mmap(int(s.file.Fd()), 0, int(s.written), unix.PROT_READ, unix.MAP_SHARED)
	return s.mapped, err
}
