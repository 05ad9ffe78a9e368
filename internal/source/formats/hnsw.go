package formats

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/source/cell"
)

// graphReader reads what github.com/coder/hnsw saves. Ints are signed varints, and
// strings and vectors follow their lengths:
//
//	version, M, Ml (8 bytes), EfSearch, distance name, layers
//	a layer: nodes, then for each its key, vector, neighbours and their keys
//
// The first layer holds every node. The rest is read too, because nothing in the
// file tells the type of its keys, and only a clean end confirms it.
type graphReader struct {
	*File
	from *bufio.Reader
	err  error // the first; after it every read gives zero
	keys cell.Texts
	skip []byte
}

// graphKeyHint goes on every fault in a graph, as keys of the wrong type look like damage.
func graphKeyHint(f *File) string {
	if f.IntKeys {
		return " (its keys were read as Go's int, since the key is declared int)"
	}
	return " (its keys were read as strings; if they are Go's int, declare the key int under fields)"
}

// readGraph takes the first two columns for the key and the vector.
func readGraph(f *File, content io.Reader, columns *Columns, visit Visitor) error {
	if err := columns.keyAndVector("a coder-hnsw graph"); err != nil {
		return err
	}
	g := &graphReader{File: f, from: bufio.NewReaderSize(content, bufferBytes)}
	if version := g.varint(); version != 1 {
		return errors.New("it is not a graph saved by coder/hnsw in its format version 1")
	}
	g.varint()
	g.bytes(&g.skip, 8)
	g.varint()
	g.bytes(&g.skip, g.count(ids.MaxBytes))
	row := Row{Cells: make([]cell.Cell, len(columns.Names)), IsRow: true}
	for layer, layers := 0, g.count(math.MaxInt32); layer < layers && g.err == nil; layer++ {
		for nodes := g.count(math.MaxInt32); nodes > 0 && g.err == nil; nodes-- {
			g.node(row.Cells)
			if layer == 0 && g.err == nil {
				row.Line++
				if err := visit(&row); err != nil {
					return err
				}
			}
		}
	}
	return g.finish()
}

func (g *graphReader) node(cells []cell.Cell) {
	cells[0] = g.readKey()
	dim := g.count(math.MaxInt32)
	if dim > g.Limits.Dimensions {
		g.err = limits.Exceeded("the length of a vector", "dimensions", g.Limits.Dimensions)
		return
	}
	cells[1] = floatsCell(cells[1].Items, g.bytes(&g.skip, 4*dim))
	for neighbours := g.count(math.MaxInt32); neighbours > 0 && g.err == nil; neighbours-- {
		g.readKey()
	}
}

// floatsCell reads little-endian float32s into items, which it reuses.
func floatsCell(items []cell.Cell, data []byte) cell.Cell {
	items = items[:0]
	for bytes := range slices.Chunk(data, 4) {
		f := math.Float32frombits(binary.LittleEndian.Uint32(bytes))
		items = append(items, cell.Cell{Kind: cell.Float, Narrow: true, Float: float64(f)})
	}
	return cell.Cell{Kind: cell.List, Items: items}
}

func (g *graphReader) readKey() cell.Cell {
	if g.IntKeys {
		return cell.Cell{Kind: cell.Int, Int: g.varint()}
	}
	return cell.Cell{Kind: cell.String, Text: g.keys.Of(g.bytes(&g.skip, g.count(g.Limits.RowBytes)))}
}

func (g *graphReader) varint() (n int64) {
	if g.err == nil {
		n, g.err = binary.ReadVarint(g.from)
		if g.err != nil {
			return 0
		}
	}
	return n
}

func (g *graphReader) count(most int) int {
	n := g.varint()
	if n < 0 || n > int64(most) {
		g.err = fmt.Errorf("%d is not a possible length", n)
		return 0
	}
	return int(n)
}

func (g *graphReader) bytes(buffer *[]byte, n int) []byte {
	if g.err != nil {
		return nil
	}
	*buffer = slices.Grow((*buffer)[:0], n)[:n]
	_, g.err = io.ReadFull(g.from, *buffer)
	return *buffer
}

func (g *graphReader) finish() error {
	if g.err == nil {
		_, g.err = g.from.ReadByte()
		if errors.Is(g.err, io.EOF) {
			return nil
		} else if g.err == nil {
			g.err = errors.New("bytes follow its end")
		}
	} else if errors.Is(g.err, io.EOF) {
		g.err = io.ErrUnexpectedEOF
	}
	return fmt.Errorf("the graph cannot be read: %w", unreadable(g.err))
}
