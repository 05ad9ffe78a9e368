package partfile

import "unsafe"

// Number is what a section can be an array of. Every supported machine is little-endian, as the format is.
type Number interface {
	~uint32 | ~uint64 | ~int64 | ~float32 | ~float64
}

// View reads aligned bytes as numbers, without copying.
func View[T Number](data []byte) []T {
	count := len(data) / int(unsafe.Sizeof(T(0)))
	if count == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(data))), count)
}

// Bytes returns the memory of some numbers.
func Bytes[T Number](numbers []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(numbers))), len(numbers)*int(unsafe.Sizeof(T(0))))
}

// Text returns bytes as a string, without copying.
func Text(data []byte) string { return unsafe.String(unsafe.SliceData(data), len(data)) }
