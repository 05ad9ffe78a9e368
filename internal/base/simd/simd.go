// Package simd holds the inner loops of vector search, of ranking and of intersecting postings. Each has a portable Go
// version, which is the reference, and assembly versions for amd64 and, if it is hot in vector search, for arm64. The
// fastest that the CPU supports is chosen at start.
package simd

//go:generate go run -C gen . -out ../kernels_amd64.s -stubs ../kernels_amd64.go -pkg simd

// level is a set of kernels. A CPU that runs one level runs those below it that are of its architecture.
type level int

const (
	portable level = iota
	neon
	avx2
	avx512
	avx512VNNI
)

var active = detect()

func (l level) String() string {
	return [...]string{"portable", "neon", "avx2", "avx512bw", "avx512vnni"}[l]
}

// Kernels names the instruction set in use.
func Kernels() string { return active.String() }
