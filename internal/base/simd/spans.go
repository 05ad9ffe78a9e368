package simd

import "unsafe"

// Span is the first and the last address of some memory. It keeps nothing alive, so an arena can hold it.
type Span struct{ first, last uintptr }

// SpanOf returns the span of a slice.
func SpanOf[T any](s []T) Span {
	first := uintptr(unsafe.Pointer(unsafe.SliceData(s)))
	return Span{first, first + max(1, uintptr(len(s))*unsafe.Sizeof(s[0])) - 1}
}

// PrefetchSpans asks the CPU to start loading some cache lines of each span: the first of all, then the second, and
// so on. In so short a loop many page walks overlap, which those of one Prefetch after another do not.
func PrefetchSpans(spans []Span, lines int) {
	for line := 0; line < lines && len(spans) > 0; line++ {
		prefetchSpans(spans, 64*line)
	}
}

// PrefetchWords asks the CPU to start loading the word (number - first) >> shift for each of some numbers. It need
// not exist.
func PrefetchWords[W ~uint64 | ~[8]byte, N ~uint32](words []W, numbers []N, first N, shift int) {
	if len(words) > 0 && len(numbers) > 0 {
		prefetchWords(unsafe.Pointer(&words[0]), uint32(len(words)-1), unsafe.Pointer(&numbers[0]), len(numbers), uint32(first), shift)
	}
}

// PrefetchRows asks the CPU to start loading some rows of so many bytes, each at most a cache line. A row's number is
// the lower half of its pick.
func PrefetchRows(rows []byte, size int, picks []uint64) {
	if len(picks) > 0 {
		prefetchRows(unsafe.SliceData(rows), size, picks)
	}
}
