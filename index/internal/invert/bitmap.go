package invert

import "encoding/binary"

// The roaring library writes our bitmaps, in the portable Roaring format. They are read here because the
// library allocates for each container, and its WriteDenseTo overwrites words where we need them OR-ed.
const (
	cookieWithRuns    = 12347
	cookieWithoutRuns = 12346
	minOffsetsCount   = 4 // a bitmap with runs and fewer containers has no offset table
	maxArrayRows      = 4096
	containerRows     = 1 << 16
)

// reader cuts chunks off a bitmap. Once it runs short, every chunk is empty.
type reader struct {
	rest  []byte
	short bool
}

func (r *reader) take(size int) []byte {
	if size > len(r.rest) {
		r.rest, r.short = nil, true
		return nil
	}
	chunk := r.rest[:size]
	r.rest = r.rest[size:]
	return chunk
}

func (r *reader) uint16() int {
	if chunk := r.take(2); !r.short {
		return uint16At(chunk, 0)
	}
	return 0
}

func uint16At(data []byte, offset int) int { return int(binary.LittleEndian.Uint16(data[offset:])) }

// header returns four bytes per container (its key and its count less one), and which containers hold runs.
func (r *reader) header() (containers, isRun []byte, ok bool) {
	cookie, count := r.uint16(), r.uint16()+1
	switch cookie {
	case cookieWithRuns:
		isRun = r.take((count + 7) / 8)
	case cookieWithoutRuns:
		count = r.uint16() | r.uint16()<<16
	default:
		return nil, nil, false
	}
	containers = r.take(4 * count)
	if cookie == cookieWithoutRuns || count >= minOffsetsCount {
		r.take(4 * count)
	}
	return containers, isRun, !r.short
}

// orBitmap sets in dst the rows of a stored bitmap, and reports whether it was whole and below rows.
func orBitmap(dst []uint64, rows uint32, bitmap []byte) bool {
	r := reader{rest: bitmap}
	containers, isRun, ok := r.header()
	for i := 0; ok && i < len(containers)/4; i++ {
		base, count := uint16At(containers, 4*i)*containerRows, uint16At(containers, 4*i+2)+1
		limit := min(int(rows)-base, containerRows)
		if limit <= 0 {
			return false
		}
		switch part := dst[base/64:]; {
		case isRun != nil && isRun[i/8]>>(i%8)&1 == 1:
			ok = orRuns(part, limit, r.take(4*r.uint16()))
		case count <= maxArrayRows:
			ok = orArray(part, limit, r.take(2*count))
		default:
			ok = orWords(part, limit, r.take(containerRows/8))
		}
	}
	return ok && !r.short
}

// appendBitmap appends the rows of a stored bitmap if they fit dst's capacity, and reports whether it was whole.
func appendBitmap(dst []uint32, bitmap []byte) (_ []uint32, fit, whole bool) {
	r := reader{rest: bitmap}
	containers, isRun, ok := r.header()
	for i := 0; ok && i < len(containers)/4; i++ {
		base, count := uint32(uint16At(containers, 4*i))*containerRows, uint16At(containers, 4*i+2)+1
		if count > cap(dst)-len(dst) {
			return dst, false, true
		}
		switch {
		case isRun != nil && isRun[i/8]>>(i%8)&1 == 1:
			for runs := r.take(4 * r.uint16()); len(runs) > 0; runs = runs[4:] {
				for n := range min(uint16At(runs, 2)+1, cap(dst)-len(dst)) {
					dst = append(dst, base+uint32(uint16At(runs, 0)+n))
				}
			}
		case count <= maxArrayRows:
			for rows := r.take(2 * count); len(rows) > 0; rows = rows[2:] {
				dst = append(dst, base+uint32(uint16At(rows, 0)))
			}
		default: // so dense that a bitset serves better
			return dst, false, true
		}
	}
	return dst, true, ok && !r.short
}

func orArray(dst []uint64, limit int, data []byte) bool {
	for ; len(data) >= 2; data = data[2:] {
		row := uint(binary.LittleEndian.Uint16(data))
		if row >= uint(limit) {
			return false
		}
		dst[row/64] |= 1 << (row % 64)
	}
	return true
}

func orWords(dst []uint64, limit int, data []byte) bool {
	if len(data) < containerRows/8 {
		return false
	}
	stored, whole := (*[containerRows / 8]byte)(data), dst[:limit/64]
	for i := range min(len(whole), containerRows/64) {
		whole[i] |= binary.LittleEndian.Uint64(stored[8*i : 8*i+8])
	}
	if tail := limit % 64; tail > 0 {
		dst[len(whole)] |= binary.LittleEndian.Uint64(stored[8*len(whole):]) & (1<<tail - 1)
	}
	return true
}

func orRuns(dst []uint64, limit int, data []byte) bool {
	const all = ^uint64(0)
	for ; len(data) >= 4; data = data[4:] {
		first := uint16At(data, 0)
		last := first + uint16At(data, 2)
		if last >= limit {
			return false
		}
		mask := all << (first % 64)
		for word := first / 64; word < last/64; word++ {
			dst[word] |= mask
			mask = all
		}
		dst[last/64] |= mask & (all >> (63 - last%64))
	}
	return true
}
