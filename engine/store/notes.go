package store

import (
	"encoding/json"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// Notes are what commands leave among the scratch files for their next run. A note may be
// lost at any time, and gc removes it after a day.
type Notes struct{ dir string }

// Notes returns those of this machine.
func (s *Store) Notes() Notes { return Notes{s.local.path(scratchDir)} }

func (n Notes) path(name string) string { return filepath.Join(n.dir, name+".json") }

// Put replaces a note, whole or not at all.
func (n Notes) Put(name string, content any) error {
	data, err := json.Marshal(content)
	if err != nil {
		return err
	}
	if err := makeDir(n.dir); err != nil {
		return err
	}
	return renameio.WriteFile(n.path(name), seal(Format, data), 0o666, renameio.WithTempDir(n.dir))
}

// Get reads a note, and reports whether there is a sound one.
func (n Notes) Get(name string, into any) bool {
	data, err := os.ReadFile(n.path(name))
	if err == nil {
		data, err = unseal(data)
	}
	return err == nil && json.Unmarshal(data, into) == nil
}

// Drop removes a note, if it can.
func (n Notes) Drop(name string) { os.Remove(n.path(name)) }
