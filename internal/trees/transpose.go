package trees

import "encoding/binary"

// transpose turns eight planes of 64 bits into 64 bytes: bit 8j+i of plane p becomes bit p of byte 8i+j.
func transpose(out *[64]byte, planes *[8]uint64) {
	const ones, twos, fours = 0x5555555555555555, 0x3333333333333333, 0x0f0f0f0f0f0f0f0f
	p0, p1 := exchange(planes[0], planes[1], 1, ones)
	p2, p3 := exchange(planes[2], planes[3], 1, ones)
	p4, p5 := exchange(planes[4], planes[5], 1, ones)
	p6, p7 := exchange(planes[6], planes[7], 1, ones)
	p0, p2 = exchange(p0, p2, 2, twos)
	p1, p3 = exchange(p1, p3, 2, twos)
	p4, p6 = exchange(p4, p6, 2, twos)
	p5, p7 = exchange(p5, p7, 2, twos)
	p0, p4 = exchange(p0, p4, 4, fours)
	p1, p5 = exchange(p1, p5, 4, fours)
	p2, p6 = exchange(p2, p6, 4, fours)
	p3, p7 = exchange(p3, p7, 4, fours)
	binary.LittleEndian.PutUint64(out[0:], p0)
	binary.LittleEndian.PutUint64(out[8:], p1)
	binary.LittleEndian.PutUint64(out[16:], p2)
	binary.LittleEndian.PutUint64(out[24:], p3)
	binary.LittleEndian.PutUint64(out[32:], p4)
	binary.LittleEndian.PutUint64(out[40:], p5)
	binary.LittleEndian.PutUint64(out[48:], p6)
	binary.LittleEndian.PutUint64(out[56:], p7)
}

// exchange swaps the bits of y under mask with the bits of x that lie shift places higher.
func exchange(x, y uint64, shift uint, mask uint64) (uint64, uint64) {
	differ := (x>>shift ^ y) & mask
	return x ^ differ<<shift, y ^ differ
}
