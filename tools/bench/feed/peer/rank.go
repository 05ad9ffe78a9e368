package peer

import "math"

type candidate struct {
	score float64 // above 0
	id    uint32
	row   uint32 // in the worker's fields
}

func (c candidate) before(other candidate) bool {
	return c.score > other.score || c.score == other.score && c.id < other.id
}

const slotBits = 13 // several times the ids of any channel, and of all together

// accumulator sums scores by id.
type accumulator struct {
	slots [1 << slotBits]uint16 // 1 + a position in sums
	sums  []candidate
}

func (t *accumulator) reset() {
	clear(t.slots[:])
	t.sums = t.sums[:0]
}

// slot returns where an id is or would be.
func (t *accumulator) slot(id uint32) *uint16 {
	for i := id * 0x9e3779b1 >> (32 - slotBits); ; i++ {
		if slot := &t.slots[i%(1<<slotBits)]; *slot == 0 || t.sums[*slot-1].id == id {
			return slot
		}
	}
}

func (t *accumulator) has(id uint32) bool { return *t.slot(id) != 0 }

func (t *accumulator) add(id uint32, score float64) {
	if slot := t.slot(id); *slot != 0 {
		t.sums[*slot-1].score += score
	} else {
		t.sums = append(t.sums, candidate{score: score, id: id})
		*slot = uint16(len(t.sums))
	}
}

// best returns the first k of all, in order, in the array of dst. It takes linear time: the
// bits of a positive float rise with it, so their leading ones nearly sort the candidates,
// and insertion settles the few that share them.
func best(dst, all []candidate, k int) []candidate {
	const buckets = 1024
	low, high := uint64(math.MaxUint64), uint64(0)
	for _, c := range all {
		low, high = min(low, math.Float64bits(c.score)), max(high, math.Float64bits(c.score))
	}
	shift := 0
	for (high-low)>>shift >= buckets {
		shift++
	}
	var starts [buckets]uint16
	for _, c := range all {
		starts[(high-math.Float64bits(c.score))>>shift]++
	}
	kept, end := 0, uint64(0)
	for ; end < buckets && kept < k; end++ {
		starts[end], kept = uint16(kept), kept+int(starts[end])
	}
	dst = append(dst[:0], all[:kept]...)
	for _, c := range all {
		if bucket := (high - math.Float64bits(c.score)) >> shift; bucket < end {
			dst[starts[bucket]] = c
			starts[bucket]++
		}
	}
	for i, c := range dst {
		for ; i > 0 && c.before(dst[i-1]); i-- {
			dst[i] = dst[i-1]
		}
		dst[i] = c
	}
	return dst[:min(k, kept)]
}
