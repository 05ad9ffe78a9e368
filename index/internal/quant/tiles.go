package quant

import (
	"github.com/trawl/trawl/index/internal/flat"
	"github.com/trawl/trawl/index/internal/rank"
	"github.com/trawl/trawl/internal/base/simd"
)

// Tiles is a copy of some records, laid out to be measured all at once.
type Tiles struct {
	*Codes       // whose records they are
	tiles        []byte
	groups, rows int
}

func (c *Codes) tileGroups() int { return flat.RoundUp(c.Dim, simd.GroupDims) / simd.GroupDims }

// TileBytes returns the size of the tiles of so many rows.
func (c *Codes) TileBytes(rows int) int {
	return flat.RoundUp(rows, simd.BlockRows) / simd.BlockRows * simd.TileSize(c.tileGroups(), len(c.Wide))
}

// Tile copies some rows.
func (c *Codes) Tile(rows []uint32) *Tiles {
	t := c.newTiles(len(rows))
	for i, row := range rows {
		c.prefetchAfter(rows, i)
		t.set(i, c.record(int(row)))
	}
	return t
}

func (c *Codes) prefetchAfter(rows []uint32, i int) {
	const ahead = 12
	if i+ahead < len(rows) {
		simd.Prefetch(c.record(int(rows[i+ahead])))
	}
}

func (c *Codes) newTiles(rows int) *Tiles {
	return &Tiles{Codes: c, groups: c.tileGroups(), rows: rows, tiles: flat.Make[byte](c.TileBytes(rows))}
}

func (t *Tiles) set(i int, record []byte) {
	tile := t.tiles[i/simd.BlockRows*simd.TileSize(t.groups, len(t.Wide)):]
	simd.SetTileRow(tile, t.groups, len(t.Wide), i%simd.BlockRows, record)
}

// Measure returns the distance from q to each row, in the memory of out if that has room.
func (t *Tiles) Measure(q *Query, out []float32) []float32 {
	out = rank.Resize(out, flat.RoundUp(t.rows, simd.BlockRows))
	simd.TileDistances(&q.CodeQuery, t.groups, t.tiles, out)
	return out[:t.rows]
}
