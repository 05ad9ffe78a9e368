package proxy

import (
	"strings"

	"github.com/maypok86/otter/v2"

	"github.com/trawl/trawl/internal/table"
	"github.com/trawl/trawl/internal/wire"
)

// wordsKey names statistics, which no update changes within a release.
type wordsKey struct {
	stamp        int64
	table, field int
	text         string
}

func newWordsCache() *otter.Cache[wordsKey, *table.WordStats] {
	const cacheBytes, bytesPerEntry = 16 << 20, 200
	return otter.Must(&otter.Options[wordsKey, *table.WordStats]{
		MaximumWeight: cacheBytes,
		Weigher: func(key wordsKey, stats *table.WordStats) uint32 {
			return uint32(bytesPerEntry + len(key.text) + 8*len(stats.WordRows))
		},
	})
}

// countedWords is the slot of the reply to countWords.
const countedWords = 1

func (v *view) WordStats(c *table.Call, t, field int, text string) (*table.WordStats, error) {
	key := wordsKey{v.Stamp(), t, field, text}
	if stats, ok := v.proxy.words.GetIfPresent(key); ok {
		return stats, nil
	}
	s, stats, heard := v.newStep(c, countWords), v.View.WordStats(t, field, text), 1
	for shard := range v.shards() {
		if shard != v.shard {
			b := wire.NewBuilder()
			s.send(b, shard, t, field, [callSlots]wire.Offset{callText: b.PutString(text)})
		}
	}
	err := s.take(nil, func(_ int, reply wire.Table) {
		share := readWordStats(reply, countedWords)
		if heard++; !reply.Require(share != nil && len(share.WordRows) == len(stats.WordRows)) {
			return
		}
		stats.Rows, stats.Length = stats.Rows+share.Rows, stats.Length+share.Length
		for i, rows := range share.WordRows {
			stats.WordRows[i] += rows
		}
	})
	if key.text = strings.Clone(text); err == nil && heard == v.shards() {
		v.proxy.words.Set(key, &stats)
	}
	return &stats, err
}

func putWordStats(b *wire.Builder, stats *table.WordStats) wire.Offset {
	if stats == nil {
		return 0
	}
	return numbers(b, append([]int64{stats.Rows, stats.Length}, stats.WordRows...)...)
}

func readWordStats(t wire.Table, slot int) *table.WordStats {
	if !t.Has(slot) {
		return nil
	}
	n := t.Numbers(slot, 2)
	return &table.WordStats{WordTotals: table.WordTotals{Rows: n[0], Length: n[1]}, WordRows: n[2:]}
}
