package simd

// Intersect lists in out the numbers that two ascending lists share, comparing a few of the first with many of the
// second at once. It may stop short of their ends, and returns how many it has listed and how far it has come in
// each. The caller goes on from there, and meets no listed number again.
func Intersect(few, many, out []uint32) (count, fewRead, manyRead int) {
	if active < avx2 {
		return 0, 0, 0
	}
	return intersect(few, many, out)
}
