package store

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Notes are what commands leave among the scratch files for their next run. A note may be
// lost at any time, and gc removes it after a day.
type Notes struct{ local folder }

// Notes returns those of this machine.
func (s *Store) Notes() Notes { return Notes{s.local} }

func (n Notes) path(name string) string {
	return filepath.Join(n.local.path(scratchDir), scratchPrefix+"note-"+name+".json")
}

// Put replaces a note, whole or not at all.
func (n Notes) Put(name string, content any) error {
	data, err := json.Marshal(content)
	if err != nil {
		return err
	}
	staged, err := n.local.stage(writing(seal(Format, data)))
	if err != nil {
		return err
	}
	defer os.Remove(staged)
	return os.Rename(staged, n.path(name))
}

// Get reads a note, and reports whether there is a sound one.
func (n Notes) Get(name string, into any) bool {
	return n.GetAll(name, into, func([]byte) {})
}

// GetAll is Get, and then passes the JSON of each sound entry that was appended.
func (n Notes) GetAll(name string, into any, entry func([]byte)) (found bool) {
	data, _ := os.ReadFile(n.path(name)) // a note may be lost
	for line := range bytes.Lines(data) {
		body, err := unseal(line)
		switch {
		case !found && (err != nil || json.Unmarshal(body, into) != nil):
			return false
		case found && err == nil:
			entry(body)
		}
		found = true
	}
	return found
}

// Append adds an entry to a note, unless that is lost. Unlike Put, it does not wait for the disk.
func (n Notes) Append(name string, entry any) error {
	data, err := json.Marshal(entry)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(n.path(name), os.O_WRONLY|os.O_APPEND, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	_, err = file.Write(seal(Format, data))
	return errors.Join(err, file.Close())
}

// Drop removes a note, if it can.
func (n Notes) Drop(name string) { os.Remove(n.path(name)) }
