package node

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"

	"github.com/trawl/trawl/engine/internal/datadir"
	"github.com/trawl/trawl/engine/internal/invariants"
	"github.com/trawl/trawl/engine/internal/position"
	"github.com/trawl/trawl/engine/store"
	"github.com/trawl/trawl/internal/table"
)

const (
	checkpointFormat = 3
	scratchFolder    = ".scratch" // no table can have this name
)

// checkpoint says that some parts are a release's table with its updates up to a position.
type checkpoint struct {
	Format   int               `json:"format"`
	Base     string            `json:"base"`
	Position position.Position `json:"place"`
	Dim      int               `json:"dim,omitempty"`
	Parts    []table.Part      `json:"parts"`
	Delta    *table.Part       `json:"delta,omitempty"` // the rows that differ from those of the parts
	Order    orderNotes        `json:"order,omitzero"`
}

// files returns the parts, their bases and the delta.
func (c *checkpoint) files() (all []*table.Part) {
	for i := range c.Parts {
		all = append(all, &c.Parts[i], c.Parts[i].Base)
	}
	return slices.DeleteFunc(append(all, c.Delta), func(file *table.Part) bool { return file == nil })
}

// checkpointBase names all that a checkpoint of the table is derived from, but for its updates.
func checkpointBase(e *store.Table, held []table.Part) string {
	inputs := []any{e.Schema, e.Options, e.Topic, e.Position, len(e.Parts), held}
	if e.Topic != "" && len(e.History) > 0 { // messages that name no schema are read by it
		inputs = append(inputs, e.History)
	}
	if e.Envelope != "" {
		inputs = append(inputs, e.Envelope, e.Changes)
	}
	text, _ := json.Marshal(inputs) // as a manifest holds them
	return fmt.Sprintf("%.16x", sha256.Sum256(text))
}

// checkpoints is a folder for each table, with BASE.json and parts named by checksum.
// It is only a cache, checked whenever it is read, so no folder is synced.
type checkpoints struct {
	dir     string
	writing invariants.Mutex
}

func newCheckpoints(dataDir string) *checkpoints {
	return &checkpoints{dir: filepath.Join(dataDir, "checkpoints")}
}

func (cs *checkpoints) partPath(name string, part table.Part) string {
	return filepath.Join(cs.dir, name, part.Checksum+".trawl")
}

func (cs *checkpoints) path(name, base string) string {
	return filepath.Join(cs.dir, name, base+".json")
}

func (cs *checkpoints) scratch() (string, error) {
	parent := filepath.Join(cs.dir, scratchFolder)
	if err := os.MkdirAll(parent, 0o750); err != nil {
		return "", err
	}
	return os.MkdirTemp(parent, "trawl-fold-")
}

// read returns nil, and no error, if there is no such checkpoint.
func (cs *checkpoints) read(name, base string) (*checkpoint, error) {
	path := cs.path(name, base)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	c := new(checkpoint)
	text, _, _ := bytes.Cut(data, []byte("\n"))
	switch {
	case !bytes.Equal(data, datadir.Seal(text)) || json.Unmarshal(text, c) != nil || c.Base != base:
		return nil, fmt.Errorf("%s is damaged", path)
	case c.Format > checkpointFormat:
		return nil, fmt.Errorf("%s has format version %d, and this trawl reads up to version %d",
			path, c.Format, checkpointFormat)
	}
	return c, nil
}

// write moves the checkpoint's new parts out of scratch, and makes it the table's.
func (cs *checkpoints) write(name string, c *checkpoint, scratch string) error {
	cs.writing.Lock()
	defer cs.writing.Unlock()
	if err := os.MkdirAll(filepath.Join(cs.dir, name), 0o750); err != nil {
		return err
	}
	for _, part := range c.files() {
		if filepath.Dir(part.Path) == scratch {
			from := part.Path
			part.Path = cs.partPath(name, *part)
			if err := os.Rename(from, part.Path); err != nil {
				return err
			}
		}
	}
	c.Format = checkpointFormat
	text, err := json.Marshal(c)
	if err != nil {
		return err
	}
	if err := renameio.WriteFile(cs.path(name, c.Base), datadir.Seal(text), 0o640); err != nil {
		return err
	}
	return cs.sweep(name, c)
}
