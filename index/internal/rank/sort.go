package rank

import (
	"math"
	"slices"

	"github.com/trawl/trawl/internal/base/simd"
)

const (
	// fewKeys are sorted by comparing every pair, with no branch.
	fewKeys = 16
	// maxBucket is the most keys of one bucket that are put in order by insertion.
	maxBucket = 48
	// mostInNetwork is the most keys that a sorting network is faster for.
	mostInNetwork = 1 << 10
)

// Sorter is the reusable memory of Sort.
type Sorter struct {
	buckets, starts []uint32
	dealt           []Key
	short           []uint64
}

// Sort sorts keys in SIMD registers, or else deals them into buckets by distance, which leaves few out of order. Both
// are several times faster than comparing, where every other branch is mispredicted.
func (s *Sorter) Sort(keys []Key) {
	if len(keys) <= fewKeys {
		for i, carried := range keys {
			for j, key := range keys[:i] {
				keys[j], carried = min(carried, key), max(carried, key)
			}
			keys[i] = carried
		}
		return
	}
	if len(keys) <= mostInNetwork && simd.Sorts() && s.sortByNetwork(keys) {
		return
	}
	if !s.deal(keys) {
		slices.Sort(keys)
		return
	}
	// Carrying the greatest key along settles a bucket of two without a branch.
	carried := s.dealt[0]
	for i, key := range s.dealt[1:] {
		keys[i], carried = min(carried, key), max(carried, key)
	}
	keys[len(keys)-1] = carried
	for i, key := range keys {
		for ; i > 0 && keys[i-1] > key; i-- {
			keys[i], keys[i-1] = keys[i-1], key
		}
	}
}

// sortByNetwork reports false, and sorts nothing, if a row is too high for the network's keys.
func (s *Sorter) sortByNetwork(keys []Key) bool {
	const lowBits = simd.KeyBits - 32
	room := simd.SortRoom(len(keys))
	s.short = Resize(s.short, 2*room)
	short := s.short[:len(keys)]
	var all uint32
	for i, key := range keys {
		short[i] = simd.KeyFlag | uint64(key>>32)<<lowBits | uint64(uint32(key))
		all |= uint32(key)
	}
	if all>>lowBits != 0 {
		return false
	}
	for i, key := range simd.Sort(short, s.short[room:]) {
		keys[i] = Key(key>>lowBits<<32 | key&(1<<lowBits-1))
	}
	return true
}

// deal fills s.dealt, unless the distances are too uneven.
func (s *Sorter) deal(keys []Key) bool {
	least, most := keys[0], keys[0]
	for _, key := range keys {
		least, most = min(least, key), max(most, key)
	}
	last := 2 * len(keys)
	low := least.Distance()
	scale := float32(last) / (most.Distance() - low)
	if spread := scale > 0 && scale <= math.MaxFloat32; !spread {
		return false
	}
	s.buckets = Resize(s.buckets, len(keys))
	s.starts = Resize(s.starts, last+1)
	s.dealt = Resize(s.dealt, len(keys))
	buckets := s.buckets[:len(keys)]
	starts := s.starts
	dealt := s.dealt
	clear(starts)
	for i, key := range keys {
		bucket := min(last, int((key.Distance()-low)*scale))
		buckets[i] = uint32(bucket)
		starts[bucket]++
	}
	var total, fullest uint32
	for i, count := range starts {
		starts[i] = total
		total += count
		fullest = max(fullest, count)
	}
	if fullest > maxBucket {
		return false
	}
	for i, bucket := range buckets {
		at := starts[bucket]
		dealt[at], starts[bucket] = keys[i], at+1
	}
	return true
}
