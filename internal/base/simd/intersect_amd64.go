package simd

//go:noescape
func intersect(few, many, out []uint32) (count, fewRead, manyRead int)
