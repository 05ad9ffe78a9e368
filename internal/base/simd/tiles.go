package simd

// A tile holds the records of 32 rows so that they are measured side by side, with no padding to read. For each group
// of four dimensions it has each row's four codes, and then come the same columns as in a block.
const (
	// GroupDims is the number of dimensions in a group.
	GroupDims = 4

	groupSize = GroupDims * BlockRows
)

// TileSize returns the size of a tile in bytes.
func TileSize(groups, wide int) int { return BlockSize(groups*groupSize/Words, wide) }

func tileColumn(tile []byte, groups, column int) *[BlockRows]float32 {
	return Column(tile, groups*groupSize/Words, column)
}

// SetTileRow copies a record to a row of a tile.
func SetTileRow(tile []byte, groups, wide, row int, record []byte) {
	for g := range groups {
		*(*[GroupDims]byte)(tile[g*groupSize+row*GroupDims:]) = [GroupDims]byte(record[g*GroupDims:])
	}
	t := TrailerOf(record)
	tileColumn(tile, groups, ScaleColumn)[row] = t.Scale
	tileColumn(tile, groups, BiasColumn)[row] = t.Bias
	for w := range wide {
		tileColumn(tile, groups, FirstWideColumn+w)[row] = t.Wide[w]
	}
}

// TileDistances is CodeDistances for every row of some tiles. out needs room for whole tiles.
func TileDistances(q *CodeQuery, groups int, tiles []byte, out []float32) {
	if count := len(tiles) / TileSize(groups, q.Wide.count); count > 0 {
		tileDistances(q, q.Codes[:groups*GroupDims], tiles, out[:count*BlockRows])
	}
}

func tileDistancesGo(q *CodeQuery, codes []int8, tiles []byte, out []float32) {
	groups := len(codes) / GroupDims
	for ; len(out) > 0; tiles, out = tiles[TileSize(groups, q.Wide.count):], out[BlockRows:] {
		var dots [BlockRows]int32
		for g := range groups {
			a, group := [GroupDims]int8(codes[g*GroupDims:]), (*[groupSize]byte)(tiles[g*groupSize:])
			for row := range dots {
				b := (*[GroupDims]byte)(group[row*GroupDims:])
				dots[row] += int32(a[0])*int32(b[0]) + int32(a[1])*int32(b[1]) +
					int32(a[2])*int32(b[2]) + int32(a[3])*int32(b[3])
			}
		}
		scales, biases := tileColumn(tiles, groups, ScaleColumn), tileColumn(tiles, groups, BiasColumn)
		for row, dot := range dots {
			out[row] = q.Bias + biases[row] + q.Scale*scales[row]*float32(dot-q.Offset)
			for w := range q.Wide.count {
				out[row] += q.Wide.at(w, tileColumn(tiles, groups, FirstWideColumn+w)[row])
			}
		}
	}
}
