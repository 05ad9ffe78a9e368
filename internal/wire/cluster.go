package wire

import (
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/table"
	"github.com/trawl/trawl/internal/wire/fb"
)

// The slots of a PackedIds.
const (
	packedKeys = iota
	packedText
	packedNumbers
	packedDigest
)

// PutPacked writes a PackedIds.
func (b *Builder) PutPacked(p ids.Packed) Offset {
	keys, text := PutVector(b, p.Keys), PutVector(b, p.Text)
	numbers := PutVector(b, p.Numbers)
	fb.PackedIdsStart(b.Builder)
	fb.PackedIdsAddDigest(b.Builder, p.Digest)
	fb.PackedIdsAddNumbers(b.Builder, numbers)
	fb.PackedIdsAddKeys(b.Builder, keys)
	fb.PackedIdsAddText(b.Builder, text)
	return fb.PackedIdsEnd(b.Builder)
}

// ReadPacked reads a PackedIds.
func ReadPacked(t Table) ids.Packed {
	return ids.Packed{
		Keys: Vector[uint64](t, packedKeys), Text: Vector[byte](t, packedText),
		Numbers: Vector[uint32](t, packedNumbers), Digest: Scalar[uint64](t, packedDigest),
	}
}

// The slots of a WordStats.
const (
	wordStatsRows = iota
	wordStatsLength
	wordStatsWordRows
)

// PutWordStats writes a WordStats, or nothing for nil.
func (b *Builder) PutWordStats(stats *table.WordStats) Offset {
	if stats == nil {
		return 0
	}
	wordRows := PutVector(b, stats.WordRows)
	fb.WordStatsStart(b.Builder)
	fb.WordStatsAddRows(b.Builder, stats.Rows)
	fb.WordStatsAddLength(b.Builder, stats.Length)
	fb.WordStatsAddWordRows(b.Builder, wordRows)
	return fb.WordStatsEnd(b.Builder)
}

// WordStatsOf reads a WordStats.
func WordStatsOf(t Table) table.WordStats {
	return table.WordStats{
		WordTotals: table.WordTotals{Rows: Scalar[int64](t, wordStatsRows), Length: Scalar[int64](t, wordStatsLength)},
		WordRows:   Vector[int64](t, wordStatsWordRows),
	}
}
