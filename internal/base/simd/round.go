package simd

// Shift sets out[d] to (v[d] × scale - centre[d]) × gain, worked out in float64 and kept within ±limit.
func Shift(v []float32, scale float64, centre []float64, gain, limit float64, out []float32) {
	centre, out = centre[:len(v)], out[:len(v)]
	n := whole(len(v), 4, avx2)
	if n > 0 {
		shift(v[:n], scale, centre, gain, limit, out)
	}
	for d := n; d < len(v); d++ {
		out[d] = float32(max(-limit, min(limit, (float64(v[d])*scale-centre[d])*gain)))
	}
}

// Round sets codes[d] to zero + the whole number nearest to v[d] × scale, which must be within ±127. It returns the sum
// of those numbers and of their squares.
func Round(v []float32, scale float32, zero int32, codes []byte) (sum, squares int32) {
	codes = codes[:len(v)]
	n := whole(len(v), 8, avx2)
	if n > 0 {
		sum, squares = round(v[:n], scale, zero, codes)
	}
	for d := n; d < len(v); d++ {
		code := int32(v[d]*scale+128.5) - 128
		codes[d] = byte(code + zero)
		sum += code
		squares += code * code
	}
	return sum, squares
}
