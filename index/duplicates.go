package index

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"math"
	"math/bits"
	"slices"

	"github.com/trawl/trawl/index/internal/part"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/table"
)

// The values of duplicates.
const (
	keepLast      = "last"
	keepFirst     = "first"
	refuseRepeats = "error"
	sumScores     = "sum"
	maxScore      = "max"
)

var valueSeed = maphash.MakeSeed()

// resolver turns the source rows of each key into its one row, or its list.
type resolver struct {
	*Builder
	writer *part.Writer
	split  func(*table.Row) error // takes the writer's place in a table by date
	expiry part.Expiry

	duplicates, expired int64

	arena   arena.Arena
	decoder part.Decoder
	row     table.Row // being decoded; a local would be allocated each time
	rows    []table.Row
	origins []table.Origin // of rows, under refuseRepeats
	byValue []uint32       // open addressing; an index into rows plus one
}

func (r *resolver) addKey(key string, encoded []byte) error {
	r.arena.Reset()
	r.rows, r.origins = r.rows[:0], r.origins[:0]
	r.growIndex(min(len(encoded)/8, 256))
	// What has expired must not count towards a score; under the other policies it still replaces what it follows.
	combines := r.schema.Duplicates == sumScores || r.schema.Duplicates == maxScore
	read := 0
	for r.decoder = part.NewDecoder(encoded, &r.arena); r.decoder.More(); read++ {
		r.row = table.Row{Key: key}
		var at table.Origin
		r.decoder.Row(r.schema.Schema, r.layout, r.dim, &r.row)
		if r.schema.Duplicates == refuseRepeats {
			at = table.Origin{File: r.files[r.decoder.Uvarint()], Line: r.decoder.Varint()}
		} else if r.keepsLatest() {
			at.Timed = r.decoder.Uvarint() != 0
		}
		if combines && r.expiry.Drops(&r.row) {
			r.expired++
		} else if err := r.addRow(&r.row, at); err != nil {
			return err
		}
	}
	if r.split != nil {
		return r.split(&r.rows[0])
	}
	if len(r.rows) > 1 {
		slices.SortFunc(r.rows, part.ByScore)
	}
	r.writer.Add(r.rows)
	return r.writer.Advance(read)
}

// growIndex makes room for n distinct values.
func (r *resolver) growIndex(n int) {
	if !r.schema.ManyPerKey {
		n = 1
	}
	size := 2 << bits.Len(uint(n))
	r.byValue = slices.Grow(r.byValue[:0], size)[:size]
	clear(r.byValue)
	for i := range r.rows {
		*r.find(r.rows[i].Value) = uint32(i + 1)
	}
}

func (r *resolver) find(id string) *uint32 {
	mask := uint64(len(r.byValue) - 1)
	for i := maphash.String(valueSeed, id) & mask; ; i = (i + 1) & mask {
		if at := &r.byValue[i]; *at == 0 || r.rows[*at-1].Value == id {
			return at
		}
	}
}

func (r *resolver) addRow(row *table.Row, at table.Origin) error {
	known := r.find(row.Value)
	if *known == 0 {
		r.rows = append(r.rows, *row)
		if r.schema.Duplicates == refuseRepeats {
			r.origins = append(r.origins, at)
		}
		*known = uint32(len(r.rows))
		if 2*len(r.rows) > len(r.byValue) {
			r.growIndex(2 * len(r.rows))
		}
		return nil
	}
	r.duplicates++
	if r.schema.Duplicates == refuseRepeats {
		return fault.Bad("%s is at %s and again at %s, and duplicates is error",
			describe(row), formatOrigin(r.origins[*known-1]), formatOrigin(at))
	}
	kept := &r.rows[*known-1]
	sum := kept.Score + row.Score
	if r.replaces(row, kept, at.Timed) {
		*kept = *row
	}
	if r.schema.Duplicates == sumScores {
		kept.Score = sum
		if math.IsInf(sum, 0) {
			return fault.Bad("the scores of %s add up to more than a float holds", describe(row))
		}
	}
	return nil
}

func (r *resolver) replaces(later, earlier *table.Row, timed bool) bool {
	if order := cmp.Compare(r.schema.VersionOf(later.Fields), r.schema.VersionOf(earlier.Fields)); order != 0 {
		return order > 0
	}
	if r.schema.Duplicates == maxScore || timed {
		return later.Score >= earlier.Score
	}
	return r.schema.Duplicates != keepFirst || r.schema.VersionField >= 0
}

func describe(row *table.Row) string {
	if row.Value != "" {
		return fmt.Sprintf("key %q with value %q", row.Key, row.Value)
	}
	return fmt.Sprintf("key %q", row.Key)
}
