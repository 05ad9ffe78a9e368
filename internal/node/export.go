package node

import (
	"bufio"
	"context"
	"io"

	"github.com/trawl/trawl/internal/source"
	"github.com/trawl/trawl/internal/table"
)

// Export writes a table, as it is at one moment, as JSON Lines that a build reads back.
func (n *Node) Export(ctx context.Context, name string, w io.Writer) error {
	view, i, err := n.pinTable(name)
	if err != nil {
		return err
	}
	defer view.Unpin()
	entry := &view.release.tables[i].entry
	encoder, out := source.NewEncoder(&entry.Schema, entry.Options), bufio.NewWriterSize(w, 64<<10)
	err = view.states[i].Each(ctx, func(row *table.Row) error {
		_, err := out.Write(append(encoder.AppendRow(out.AvailableBuffer(), row), '\n'))
		return err
	})
	if err != nil {
		return err
	}
	return out.Flush()
}
