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
	t := &Tiles{Codes: c, groups: c.tileGroups(), rows: len(rows), tiles: flat.Make[byte](c.TileBytes(len(rows)))}
	size := c.TileBytes(simd.BlockRows)
	for i, row := range rows {
		simd.SetTileRow(t.tiles[i/simd.BlockRows*size:], t.groups, len(c.Wide), i%simd.BlockRows, c.record(int(row)))
	}
	return t
}

// Measure returns the distance from q to each row, in the memory of out if that has room.
func (t *Tiles) Measure(q *Query, out []float32) []float32 {
	out = rank.Resize(out, flat.RoundUp(t.rows, simd.BlockRows))
	simd.TileDistances(&q.CodeQuery, t.groups, t.tiles, out)
	return out[:t.rows]
}
