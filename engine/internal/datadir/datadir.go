// Package datadir ties a data_dir to one store, so that no config or command uses the update log of another.
package datadir

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/trawl/trawl/engine/internal/position"
	"github.com/trawl/trawl/engine/internal/wal"
	"github.com/trawl/trawl/engine/store"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/config"
)

const markerName = "store.id"

// marker says whose a data_dir is.
type marker struct {
	Store    store.Identity `json:"store"`
	Location string         `json:"location"` // of the store; a copy of it has the same ids
	Served   bool           `json:"served"`   // by a node, and not just written by a command
}

// Dir is a data_dir, beside the store that a config names.
type Dir struct {
	config   *config.Config
	store    *store.Store
	release  *store.Manifest
	identity store.Identity
	marker   *marker // nil in a new data_dir, and in one of format 1
}

// Inspect reads whose the config's data_dir is, given a release of the config's store.
func Inspect(ctx context.Context, cfg *config.Config, s *store.Store, release *store.Manifest) (*Dir, error) {
	d := &Dir{config: cfg, store: s, release: release}
	var err error
	d.identity, err = s.Identity(ctx, release)
	if err != nil {
		return nil, err
	}
	d.marker, err = readMarker(d.path())
	return d, err
}

// Identity returns that of the store.
func (d *Dir) Identity() store.Identity { return d.identity }

func (d *Dir) path() string { return filepath.Join(d.config.DataDir, markerName) }

// Seal follows a line of JSON with its checksum, as the marker and the checkpoints are stored.
func Seal(text []byte) []byte { return fmt.Appendf(nil, "%s\n\"%x\"\n", text, sha256.Sum256(text)) }

func readMarker(path string) (*marker, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	m := new(marker)
	text, _, _ := bytes.Cut(data, []byte("\n"))
	if !bytes.Equal(data, Seal(text)) || json.Unmarshal(text, m) != nil {
		return nil, fmt.Errorf("%s is damaged; remove it, and the next node that starts there writes it again", path)
	}
	return m, nil
}

// Claim makes the data_dir the store's, for a node that serves there or else for a command.
func (d *Dir) Claim(served bool) error {
	next := &marker{Store: d.identity, Location: location(d.config.Store), Served: served}
	if m := d.marker; m != nil && m.Served == served && m.Location == next.Location &&
		m.Store.String() == next.Store.String() {
		return nil
	}
	text, err := json.Marshal(next)
	if err != nil {
		return err
	}
	dir := d.config.DataDir
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	return renameio.WriteFile(d.path(), Seal(text), 0o640, renameio.WithTempDir(dir))
}

// location leaves out a bucket's settings, which differ among machines.
func location(address string) string {
	if store.IsS3(address) {
		address, _, _ = strings.Cut(address, "?")
		return strings.TrimRight(address, "/")
	}
	if absolute, err := filepath.Abs(address); err == nil {
		return absolute
	}
	return address
}

// CheckStore refuses a data_dir that belongs to another store.
func (d *Dir) CheckStore() error {
	if d.marker == nil || len(d.identity) == 0 || d.marker.Store.Matches(d.identity) {
		return nil
	}
	return fault.Bad("the data_dir %s belongs to another store (%s, then at %s) than the one at %s (%s): "+
		"give this store a data_dir of its own or, to apply the updates there to it, stop the node and remove %s",
		d.config.DataDir, d.marker.Store, d.marker.Location, location(d.config.Store), d.identity, d.path())
}

// CheckNotCopy refuses a store that is a copy of the data_dir's, while that is still there.
func (d *Dir) CheckNotCopy() error {
	if d.marker == nil || store.IsS3(d.marker.Location) && d.marker.Location == location(d.config.Store) {
		return nil
	}
	if !store.IsS3(d.marker.Location) {
		theirs, _ := os.Stat(d.marker.Location)
		ours, _ := os.Stat(d.config.Store)
		if moved := theirs == nil; moved || os.SameFile(theirs, ours) {
			return nil
		}
	}
	// A data_dir that was copied along with its store has no node, and is nobody else's.
	if owner, err := wal.Unlocked(d.config.DataDir).DescribeOwner(); owner == nil || err != nil {
		return err
	}
	return fault.Bad("the node on the data_dir %s serves the store at %s, of which the one at %s is a copy: "+
		"give the copy a data_dir of its own", d.config.DataDir, d.marker.Location, location(d.config.Store))
}

// logName names the data_dir's update log, or is empty if there is none.
func (d *Dir) logName() (string, error) {
	page, err := wal.Unlocked(d.config.DataDir).Read("", position.Position{})
	return page.Log, err
}

// Unproven reports whether the data_dir has an update log that nothing shows to be the store's.
func (d *Dir) Unproven() (bool, error) {
	if d.marker != nil {
		return false, nil
	}
	name, err := d.logName()
	return name != "" && !slices.Contains(d.logsOfRelease(), name), err
}

// logsOfRelease names the update logs that the release's tables were made from.
func (d *Dir) logsOfRelease() (names []string) {
	for _, t := range d.release.Tables {
		if t.Position.Log != "" {
			names = append(names, t.Position.Log)
		}
	}
	return names
}

// CheckUsed refuses a data_dir that no node has used, if the store's updates are kept in another.
// With byRelease, a release that was made from an update log counts as a sign of that.
func (d *Dir) CheckUsed(ctx context.Context, byRelease bool) error {
	if d.marker != nil && d.marker.Served {
		return nil
	}
	name, err := d.logName()
	if err != nil || d.marker == nil && name != "" { // of format 1, or restored from a backup
		return err
	}
	elsewhere, err := d.store.Served(ctx)
	if err != nil {
		return err
	}
	if logs := d.logsOfRelease(); byRelease && len(logs) > 0 && !slices.Contains(logs, name) {
		elsewhere = true
	}
	if elsewhere {
		return d.ErrUnused()
	}
	return nil
}

// ErrUnused is the refusal of a data_dir that no node has used.
func (d *Dir) ErrUnused() error {
	return fault.Bad("no node has used the data_dir %s, so it lacks the store's updates: name the node's own with "+
		"--data-dir or, after a restore, start the node first", d.config.DataDir)
}

// ClaimToWrite readies the data_dir for a command that adds to its log, or publishes what that holds.
func (d *Dir) ClaimToWrite() error {
	if d.marker != nil {
		return d.CheckNotCopy()
	}
	unproven, err := d.Unproven()
	switch {
	case err != nil:
		return err
	case !unproven:
		return d.Claim(false)
	case d.identity.Derived(): // the log and the store are both of format 1, so only a node can tell
		return nil
	}
	return fault.Bad("the update log in %s may be another store's: give this store a data_dir of its own or, "+
		"after a restore, start the node first", d.config.DataDir)
}
