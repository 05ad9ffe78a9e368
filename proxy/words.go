package proxy

import (
	"strings"

	"github.com/maypok86/otter/v2"

	"github.com/trawl/trawl/internal/table"
	"github.com/trawl/trawl/internal/wire"
	"github.com/trawl/trawl/internal/wire/fb"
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

// WordStats implements remote.Shards.
func (v *view) WordStats(c *table.Call, t, field int, text string) (*table.WordStats, error) {
	key := wordsKey{v.Stamp(), t, field, text}
	if stats, ok := v.cluster.words.GetIfPresent(key); ok {
		return stats, nil
	}
	r := v.newRound(c, fb.ReadKindWords)
	for shard := range v.Count() {
		if shard != v.shard {
			r.add(shard, read{table: t, textField: field, text: text})
		}
	}
	stats, heard := v.View.WordStats(t, field, text), 1
	err := r.run(nil, func(_ int, reply wire.Table) {
		heard++
		theirs := wire.WordStatsOf(reply)
		if !reply.Require(len(theirs.WordRows) == len(stats.WordRows)) {
			return
		}
		stats.Rows += theirs.Rows
		stats.Length += theirs.Length
		for i, rows := range theirs.WordRows {
			stats.WordRows[i] += rows
		}
	})
	if err == nil && heard == v.Count() {
		key.text = strings.Clone(text)
		v.cluster.words.Set(key, &stats)
	}
	return &stats, err
}
