package store

import (
	"encoding/json"
	"os"
)

// A note is what a command leaves among the scratch files for its next run. It may be
// lost at any time, and gc removes it after a day.

func (s *Store) notePath(name string) string { return s.local.path(scratchDir + "/" + name + ".json") }

// PutNote replaces a note, whole or not at all.
func (s *Store) PutNote(name string, content any) error {
	data, err := json.Marshal(content)
	if err != nil {
		return err
	}
	path, err := s.local.stage(writing(seal(data)))
	if err != nil {
		return err
	}
	defer os.Remove(path)
	return os.Rename(path, s.notePath(name))
}

// Note reads a note, and reports whether there is a sound one.
func (s *Store) Note(name string, into any) bool {
	data, err := os.ReadFile(s.notePath(name))
	if err == nil {
		data, err = unseal(data)
	}
	return err == nil && json.Unmarshal(data, into) == nil
}

// DropNote removes a note, if it can.
func (s *Store) DropNote(name string) { os.Remove(s.notePath(name)) }
