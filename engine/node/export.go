package node

import (
	"bufio"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/source"
	"github.com/trawl/trawl/internal/table"
)

// Export writes a table, as it is at one moment, as JSON Lines that a build reads back.
func (n *Node) Export(ctx context.Context, name string, w io.Writer) error {
	view, err := n.Pin()
	if err != nil {
		return err
	}
	defer view.Unpin()
	return view.Export(ctx, name, w)
}

// ExportShard writes what this node holds of a table in a release.
func (n *Node) ExportShard(ctx context.Context, release, name string, w io.Writer) error {
	view := n.PinRelease(release)
	if view == nil {
		return fault.New(fault.Unavailable, "this node does not hold release %.20q", release)
	}
	defer view.Unpin()
	return view.Export(ctx, name, w)
}

// Export writes what the view holds of a table.
func (v *View) Export(ctx context.Context, name string, w io.Writer) error {
	i, err := v.Find(name)
	if err != nil {
		return err
	}
	entry := &v.release.tables[i].entry
	encoder, out := source.NewEncoder(&entry.Schema, entry.Options), bufio.NewWriterSize(w, 64<<10)
	expired := v.states[i].ExpiredAt(time.Now())
	err = v.states[i].Each(ctx, func(row *table.Row) error {
		if expired(row) {
			return nil
		}
		_, err := out.Write(append(encoder.AppendRow(out.AvailableBuffer(), row), '\n'))
		return err
	})
	if err != nil {
		return err
	}
	return out.Flush()
}

var errEnough = errors.New("enough keys")

// FirstKeys returns up to n of the keys that the view holds of a table.
func (v *View) FirstKeys(ctx context.Context, name string, n int) ([]string, error) {
	i, err := v.Find(name)
	if err != nil {
		return nil, err
	}
	keys, expired := []string{}, v.states[i].ExpiredAt(time.Now())
	err = v.states[i].Each(ctx, func(row *table.Row) error {
		if !expired(row) && !slices.Contains(keys, row.Key) {
			keys = append(keys, strings.Clone(row.Key))
		}
		if len(keys) == n {
			return errEnough
		}
		return nil
	})
	if err != nil && !errors.Is(err, errEnough) {
		return nil, err
	}
	return keys, nil
}
